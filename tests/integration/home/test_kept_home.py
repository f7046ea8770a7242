"""The home that runs keep, and `tower homes`."""

import json
import shutil

import pytest

from support.desk import IDENTITY


def homes(dev):
    return json.loads(dev.tower(dev.instance, "homes", "--json").stdout)


def test_a_home_lasts_for_one_project_and_operator(dev):
    dev.sh("git init -q project; mkdir project/sub other")
    assert dev.boxed("mkdir ~/.cache; echo kept >~/.cache/x").stderr == ""

    look = "cat ~/.cache/x || echo absent"
    assert dev.boxed(look).stdout == "kept\n"
    assert dev.boxed(look, cwd=dev.project / "sub").stdout == "kept\n"
    assert dev.boxed(look, cwd=dev.home / "other").stdout == "absent\n"
    assert dev.boxed(look, "--operator", "newcomer").stdout == "absent\n"
    assert dev.boxed(look, "--home", "none").stdout == "absent\n"
    assert not (dev.home / ".cache").exists()
    assert (dev.home / ".local/state/tower").stat().st_mode & 0o777 == 0o700


def test_no_login_of_the_real_home_enters(dev):
    for name in (".ssh/id_ed25519", ".claude/.credentials.json", ".codex/auth.json", ".netrc",
                 ".git-credentials", ".cargo/credentials.toml", ".local/share/opencode/auth.json"):
        dev.write(name, "canary")
    dev.write(".cargo/bin/cargo", "#!/bin/sh\n", 0o755)
    dev.write(".npmrc", "\ufeffregistry=https://mirror.test/group/npm-all/\r\n"
              "//mirror.test/:_authToken=canary\r\n@a:registry=https://u:canary@mirror.test/\r\n"
              "@b:registry=https://mirror.test/canary7Xq92Lk3Zp0/b/\r\n")
    search = "grep -rl canary ~ || true"

    assert len(dev.sh(search).splitlines()) == 8
    assert dev.boxed(search).stdout == ""
    assert dev.boxed("sed 1d ~/.npmrc").stdout == "registry=https://mirror.test/group/npm-all/\n"


def test_a_copied_setting_follows_the_original_until_a_run_edits_it(dev):
    for text in "set bell-style none\n", "set editing-mode vi\n":
        dev.write(".inputrc", text)
        assert dev.boxed("sed 1d ~/.inputrc").stdout == text
    dev.boxed("echo '# mine' >>~/.inputrc")
    dev.write(".inputrc", "set editing-mode emacs\n")
    assert dev.boxed("sed 1d ~/.inputrc").stdout == "set editing-mode vi\n# mine\n"


def test_the_summary_says_where_a_write_to_the_home_is_kept(dev):
    dev.sh("mkdir src; git init -q src/project; git -C src/project commit -q --allow-empty -m 1")
    project = dev.home / "src/project"
    result = dev.boxed("git worktree add -q ../task; echo note >~/notes.md; echo >>~/.bashrc; "
                       "mkdir ~/.cache ~/go; touch ~/.cache/x here", cwd=project)

    assert (dev.kept_home / "notes.md").read_text() == "note\n"
    assert sorted(line.split() for line in result.stderr.splitlines()[1:]) == [
        [f"{dev.home}/{name}", "is", "in", f"{dev.kept_home}/{name}"]
        for name in (".bashrc", "notes.md", "src/task")]
    assert dev.boxed("cat ~/notes.md; git -C ../task status", cwd=project).stderr == ""
    assert "src/task" in dev.boxed("mkdir -p ../task/a/b; touch ../task/a/b/c", cwd=project).stderr
    assert "src/task" in dev.boxed("echo more >../task/a/b/c", cwd=project).stderr


def test_a_write_beside_a_project_outside_the_home_is_refused(dev, workdir):
    dev.sh(f"mkdir {workdir}/project")
    result = dev.boxed("touch here /tmp/x; mkdir ../task", cwd=workdir / "project", check=False)
    assert result.returncode == 1 and "task" in result.stderr and "Read-only" in result.stderr


@pytest.mark.parametrize("trap", [
    "ln -s {outside}/file ~/.gitconfig; ln -s {outside} ~/.tool",
    "mkdir ~/.tool; ln -s {outside}/new ~/.tool/settings.json; ln -s {outside} ~/.config",
    "mkfifo ~/.gitconfig; mkdir -p ~/.tool/settings.json; chmod 0 ~"])
def test_seeding_follows_nothing_that_a_run_left_in_its_home(dev, trap):
    outside = dev.write("outside/file", "canary").parent
    dev.boxed("rm ~/.gitconfig; " + trap.format(outside=outside))
    dev.write(".config/git/ignore", "*.log\n")
    dev.write(".config/tower/recipes/true.yaml",
              "version: 1\nsettings: [{file: .tool/settings.json, json: '{\"a\": 1}'}]")

    assert "settings.json was not brought up to date" in dev.boxed(["true"]).stderr
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"file": "canary"}


def test_two_runs_share_a_home_which_cannot_be_removed_under_them(dev):
    with dev.start("echo 1 >~/.first; echo started; cat; cat ~/.second") as first:
        assert dev.boxed("cat ~/.first; echo 2 >~/.second").stdout == "1\n"
        assert [home["in_use"] for home in homes(dev)] == [True]
        refused = dev.tower(dev.instance, "homes", "--remove", dev.project, check=False)
        assert refused.returncode == 1 and "in use" in refused.stderr
        assert first.communicate()[0] == "2\n"


def test_homes_are_listed_and_removed(dev):
    precious = dev.write("precious/file", "x")
    dev.boxed(f"cd; mkdir -p .a/b; head -c 3M /dev/zero >.a/b/c; ln -s {precious.parent} .link; "
              "chmod 500 .a/b .a")
    state = dev.kept_home.parent
    aside = dev.write(state / "aside/hook", "kept from the host")
    shutil.rmtree(dev.project)

    (home,) = homes(dev)
    assert (home["project"], home["operator"], home["folder"], home["files_aside"]) == (
        str(dev.project), "default", str(state), 1)
    assert dev.tower(dev.instance, "homes").stdout.split()[-5:] == [
        "3.0", "MiB", "1", str(dev.project), "(gone)"]
    assert "no kept home" in dev.tower(dev.instance, "homes", "--remove", "..", check=False).stderr

    assert "--aside" in dev.tower(dev.instance, "homes", "--remove", dev.project).stderr
    assert aside.exists() and precious.exists() and not (state / "home").exists()
    dev.tower(dev.instance, "homes", "--remove", "--aside", home["name"])
    assert homes(dev) == []


def test_a_home_of_a_later_version_is_left_alone(dev):
    dev.boxed(["true"])
    dev.write(dev.kept_home.parent / "project.json", '{"version": 2}')
    assert "Upgrade Tower" in dev.boxed(["true"], check=False).stderr


def test_a_named_home_is_used_unless_it_holds_what_it_must_not(dev):
    dev.boxed("echo x >~/.mark", "--home", dev.home / "agent")
    assert (dev.home / "agent/.mark").exists()

    dev.write(".config/tower/run.yaml", "version: 1")
    dev.boxed("ln -s ~/agent planted")
    for folder, cause in [(dev.home, "a real home"), (".", "in its own place"),
                          (dev.home / ".config", "kept from the run"),
                          (dev.home / ".local", "kept from the run"),
                          ("planted", "follows a link")]:
        assert cause in dev.boxed(["true"], "--home", folder, check=False).stderr


def test_a_home_in_memory_is_seeded_and_writable(dev):
    script = "git config --global user.email other@example.test; git config user.name"
    assert dev.boxed(script, "--home", "none").stdout == "Test Developer\n"
    assert (dev.home / ".gitconfig").read_text() == IDENTITY


@pytest.mark.parametrize("flags", [["--ro", "~"], ["--rw", "~"], ["--workdir", "~"]])
def test_other_runs_see_no_state_and_no_saved_flags(dev, flags):
    dev.boxed("echo canary >~/.history")
    dev.write(".config/tower/run.yaml", "version: 1 # canary")
    dev.sh("mkdir other")
    search = "grep -rl canary ~ || true"

    assert len(dev.sh(search).splitlines()) == 2
    assert dev.boxed(search, flags[0], dev.home, cwd=dev.home / "other").stdout == ""
    assert "Tower's own" in dev.boxed(["true"], "--ro", dev.kept_home.parent, check=False).stderr
