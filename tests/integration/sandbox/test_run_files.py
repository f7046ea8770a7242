"""What the sandbox sees of the host's files."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support.instance import BIN
from support.network import free_port
from support.sandbox import NOBODY, unconfined


def hand_over(folder):
    subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", folder], check=True)


def succeeding(run, scripts, *flags, **options):
    """Those of the scripts that succeed in one sandbox."""
    batch = "\n".join(f"({script}) >/dev/null 2>&1 && echo {n}" for n, script in enumerate(scripts))
    return [scripts[int(n)] for n in run(batch + "\ntrue", *flags, **options).stdout.split()]


def test_only_the_listed_folders_are_there(run):
    allowed = {"bin", "dev", "etc", "lib", "lib32", "lib64", "libx32", "opt", "proc", "run", "sbin",
               "sys", "tmp", "usr", "var"}
    assert set(run("ls -A /").stdout.split()) <= allowed
    assert run("ls /var /sys/fs/cgroup /sys/fs/bpf").stdout.split() == [
        "/sys/fs/bpf:", "/sys/fs/cgroup:", "/var:", "run", "tmp"]
    assert run("find /dev -type b").stdout == ""


def test_only_the_working_folder_is_a_writable_mount_of_the_host(run, workdir):
    mounts = [line.split() for line in run("cat /proc/self/mounts").stdout.splitlines()]
    writable = {mount[1] for mount in mounts if mount[3].startswith("rw")}
    assert writable == {"/proc", "/dev/pts", "/tmp", "/var/tmp", "/run", "/run/home", "/dev/shm",
                        str(workdir)}
    assert all("nosuid" in mount[3] for mount in mounts)


def test_the_working_folder_is_the_hosts(run, workdir):
    assert run("pwd; mkdir a b; echo made >a/file; ln a/file b/file").stdout == f"{workdir}\n"
    assert (workdir / "b/file").read_text() == "made\n"
    assert (workdir / "b/file").stat().st_uid == NOBODY


def test_home_tmp_and_run_are_private(run, workdir):
    places = f"$HOME/mark /tmp/{workdir.name}.mark /var/tmp/mark /run/mark /dev/shm/mark"
    run(f"touch {places}")
    assert run(f"ls {places}", "--home", "none", check=False).stdout == ""
    assert not Path(f"/tmp/{workdir.name}.mark").exists() and not Path("/run/mark").exists()


def test_the_gateway_has_names(run):
    for name in "gateway", "echo.gateway", "localhost", "$(hostname)":
        assert "127.0.0.1" in run(f"getent ahosts {name} || grep -w {name} /etc/hosts").stdout
    assert "provider.test" not in run("cat /etc/hosts").stdout


def test_flags_add_folders_and_files(run, workdir):
    for name in "work", "work/frozen", "read", "write", "unshared":
        (workdir / name).mkdir()
        (workdir / name / "file").write_text(name)
    (workdir / "link").symlink_to("unshared/file")
    hand_over(workdir)

    allowed = ["cat ../read/file", "touch ../write/new", "cat ../link", "cat frozen/file"]
    denied = ["touch ../read/new", "touch frozen/new", "mv frozen thawed", "echo >../link"]
    flags = "--ro", "../read", "--rw", workdir / "write", "--ro", workdir / "link", "--ro", "frozen"
    assert succeeding(run, allowed + denied, *flags, cwd=workdir / "work") == allowed
    assert succeeding(run, allowed, cwd=workdir / "work") == ["cat frozen/file"]


def test_a_planted_link_does_not_share_its_target(run, workdir, tmp_path):
    run(f"ln -s {tmp_path} output; mkdir hooks; ln -s hooks build")
    (tmp_path / "project").symlink_to(workdir)
    for path in ("output", f"../{workdir.name}/output", tmp_path / "project/output", "output/..",
                 "build"):
        refused = run("true", "--rw", path, check=False)
        assert "a link in the working folder" in refused.stderr, path
        assert refused.returncode == 1


@pytest.mark.parametrize("path, cause", [
    ("/absent", "No such file"), ("/proc/1", "of its own"), ("/sys/fs/cgroup", "of its own"),
    ("/run", "of its own"), ("/dev/null", "only folders and plain files")])
def test_a_bad_share_is_refused(run, path, cause):
    refused = run("echo ran", "--ro", path, check=False)
    assert (refused.returncode, refused.stdout) == (1, "") and cause in refused.stderr


@pytest.mark.parametrize("folder", ["/", "/root", "/home"])
def test_a_home_or_the_root_must_be_named(run, folder):
    refused = run("echo ran", cwd=folder, check=False)
    assert refused.stdout == "" and f"--workdir {folder}" in refused.stderr
    assert run("pwd; ls /sys/fs/cgroup", "--workdir", folder).stdout == f"{folder}\n"


def test_a_working_folder_below_a_closed_one(run, workdir):
    (workdir / "project").mkdir()
    hand_over(workdir / "project")
    (workdir / "neighbour").touch()
    workdir.chmod(0o700)
    result = run("touch $PWD/made; ls ..", cwd=workdir / "project")
    assert (result.stdout, result.stderr) == ("project\n", "")
    assert (workdir / "project/made").exists()


def test_a_closed_working_folder_is_empty_and_says_so(run, workdir):
    (workdir / "private").touch()
    (workdir / "named").write_text("shared\n")
    workdir.chmod(0o700)
    result = run("ls; cat named; ! touch lost 2>/dev/null", "--ro", "named")
    assert result.stdout == "named\nshared\n" and "nobody may not enter" in result.stderr


def test_a_working_folder_that_is_not_writable_is_explained_on_failure(run, workdir):
    workdir.chmod(0o755)
    assert run("ls").stderr == ""
    assert "nobody may not write" in run("touch file", check=False).stderr


@pytest.fixture
def nested(make_instance, provider, workdir):
    """An instance whose folder, root key and trust roots lie in `workdir`, all nobody's own."""
    instance = make_instance(init=False)
    instance.dir, instance.root_file = workdir / "ops/tower", workdir / "keys/root.key"
    for folder in "ops", "keys":
        (workdir / folder).mkdir()
    hand_over(workdir)
    instance("init", "--dev-root-file", instance.root_file)
    config = instance.standard_config(provider)
    config["providers"]["echo"]["ca_file"] = shutil.copy(provider.authority.certificate, workdir)
    instance.configure(config)
    instance.up()
    for path in instance.root_file, instance.dir, instance.dir / "tower.yaml", workdir / "ca.pem":
        os.chown(path, NOBODY, NOBODY)
    yield instance
    instance("down")


def test_towers_state_is_hidden_in_the_working_folder(nested, workdir):
    def run(script, *flags, cwd=workdir, **options):
        return nested("run", *flags, "--", "sh", "-c", script, cwd=cwd, **options)

    reads = ["grep . keys/root.key", "grep . ops/tower/tower.yaml",
             "test -S ops/tower/run/governor/governor.sock", "echo >>ca.pem"]
    moves = [f"mv {path} {path}.old && mv {path}.old {path}"
             for path in ("ops", "ops/tower", "ops/tower/tower.yaml", "keys", "keys/root.key")]
    assert succeeding(run, reads + moves + ["touch ops/notes"]) == ["touch ops/notes"]
    for script in reads + moves:
        assert unconfined(["sh", "-c", script], cwd=workdir).returncode == 0, script

    inside = ["grep . tower.yaml", "ls run/governor", "ls state/governor", "mv run x", "touch new"]
    assert succeeding(run, inside, cwd=nested.dir) == ["touch new"]
    for own in nested.root_file, nested.dir / "run/governor":
        assert "Tower's own" in run("true", "--ro", own, check=False).stderr


def test_files_that_the_configuration_only_names_are_guarded(nested, workdir):
    def run(script):
        return nested("run", "--", "sh", "-c", script, cwd=workdir)

    for name in "agent.yaml", "panel.key":
        (workdir / name).write_text("ab" * 32)
        (workdir / name).chmod(0o600)
        os.chown(workdir / name, NOBODY, NOBODY)
    scripts = ["grep . agent.yaml", "echo >>agent.yaml", "mv agent.yaml a && mv a agent.yaml",
               "grep . panel.key", "mv panel.key a && mv a panel.key"]
    assert succeeding(run, scripts) == scripts

    nested.config["stack"] = {"override": str(workdir / "agent.yaml")}
    nested.config["governor"] = {"listen": f"127.0.0.1:{free_port()}",
                                 "key_files": {"panel": str(workdir / "panel.key")}}
    nested("down")
    nested.configure()
    nested.up()
    assert succeeding(run, scripts) == scripts[:1]


def test_a_missing_log_folder_cannot_be_planted(nested, workdir):
    shutil.rmtree(nested.dir / "log")
    nested("run", "--", "sh", "-c", "! ln -s /etc log", cwd=nested.dir)


def test_towers_programs_cannot_be_replaced(shared, workdir):
    shutil.copytree(BIN, workdir / "bin")
    hand_over(workdir)
    script = "mv bin old; rm bin/tower-gateway; echo >>bin/tower-agent; touch bin/other"
    result = subprocess.run([workdir / "bin/tower", *shared.command("run", "sh", "-c", script)[1:]],
                            cwd=workdir, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0 and len(result.stderr.splitlines()) == 3
    for program in "tower-gateway", "tower-agent":
        assert (workdir / "bin" / program).read_bytes() == (BIN / program).read_bytes()
