"""Exit status, signals, the summary, and what is left afterwards."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.network import add_host_name
from support.sandbox import Sandbox
from support.waiting import wait_for

# The parent of an instance's sandboxes. It stays until `tower down`.
INSTANCE_CGROUP = re.compile(r"/sys/fs/cgroup/tower-\w+")


@pytest.fixture
def start(shared, workdir):
    """Starts a script that prints a line once it is ready."""
    def start(script, **options):
        process = subprocess.Popen(shared.command("run", "bash", "-c", script), cwd=workdir,
                                   stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
                                   **options)
        assert process.stdout.readline()
        return process
    return start


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 42", 42), ("exit 143", 143), ("kill -TERM $$", -signal.SIGTERM),
    ("kill -KILL $$", -signal.SIGKILL), ("ulimit -c 0; kill -SEGV $$", -signal.SIGSEGV)])
def test_the_status_is_the_commands(run, script, status):
    result = run(script, check=False)
    assert (result.returncode, result.stderr) == (status, "")


def test_a_command_that_cannot_start(run, workdir, tmp_path):
    (workdir / "plain").touch()
    assert run(["./plain"], check=False).returncode == 126
    assert run(["absent"], check=False).returncode == 127

    (tmp_path / "tool").touch(0o755)
    unshared = run(["tool"], env={"PATH": str(tmp_path)}, check=False)
    assert unshared.returncode == 127 and f"add --ro {tmp_path}" in unshared.stderr


def test_arguments_pass_untouched(run):
    words = ["--help", "", "a b", "$HOME", "--", "*"]
    assert run(["printf", "%s\\n", *words]).stdout.splitlines() == words


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1", "WINCH"])
def test_signals_are_passed_on(start, name):
    process = start(f"trap 'exit 9' {name}; echo; while :; do read -t 0.1; done")
    process.send_signal(signal.Signals[f"SIG{name}"])
    assert process.wait(30) == 9


def test_ignored_signals_and_the_umask_are_inherited(shared, workdir):
    report = "grep -E '^(SigIgn|SigBlk|Umask)' /proc/self/status"
    direct, inside = (subprocess.check_output(
        ["sh", "-c", f"trap '' HUP; umask 027; exec {prefix} {report}"], cwd=workdir,
        stdin=subprocess.DEVNULL) for prefix in ("", shlex.join(shared.command("run"))))
    assert inside == direct


def test_it_stops_and_continues_with_the_command(start):
    process = start("echo; kill -STOP $$; exit 5", process_group=0)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    process.send_signal(signal.SIGCONT)
    assert process.wait(30) == 5


def test_it_wakes_when_the_command_is_continued_from_inside(start, workdir):
    process = start("(until test -e go; do sleep 0.02; done; kill -CONT $$) & "
                    "echo; kill -STOP $$; exit 5", process_group=0)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    (workdir / "go").touch()
    assert process.wait(30) == 5


def traces():
    """All that a sandbox could leave on the host."""
    folders = [root for top in ("/sys/fs/cgroup", "/sys/fs/bpf") for root, _, _ in os.walk(top)
               if not INSTANCE_CGROUP.fullmatch(root)]
    sleepers = subprocess.run(["pgrep", "-xf", f"sleep {os.getpid()}"], capture_output=True).stdout
    return sorted(folders), sleepers, Path("/proc/self/mounts").read_text()


@pytest.mark.parametrize("ending", ["exit", "kill -9"])
def test_nothing_is_left_behind(tower, workdir, ending):
    before = traces()
    with Sandbox(tower, workdir) as sandbox:
        sandbox(f"setsid sleep {os.getpid()} >/dev/null 2>&1 &")
        wait_for(lambda: traces()[1], "the sleeper")
        assert traces()[0] != before[0]
        assert "default" in tower("token", "list").stdout
        if ending == "kill -9":
            sandbox.process.kill()

    wait_for(lambda: traces() == before, "the sandbox's traces to go")
    wait_for(lambda: "default" not in tower("token", "list").stdout, "the token to be revoked")
    assert list(workdir.iterdir()) == []


def test_the_command_dies_with_tower_run_even_if_the_agent_is_down(tower, workdir):
    with Sandbox(tower, workdir) as sandbox:
        sandbox(f"setsid sleep {os.getpid()} >/dev/null 2>&1 &")
        wait_for(lambda: traces()[1], "the sleeper")
        tower.down("agent")
        sandbox.process.kill()
        wait_for(lambda: not traces()[1], "the sleeper to die")
    tower.up()


def test_it_does_not_start_without_a_service(tower, workdir):
    for service in "agent", "gateway", "governor", "sandbox":
        tower.down(service)
        refused = tower("run", "--", "touch", "ran", cwd=workdir, check=False)
        assert refused.returncode == 1 and service in refused.stderr
        assert not (workdir / "ran").exists()
        tower.up(service)


def test_an_unknown_operator_is_refused(run):
    refused = run("echo ran", "--operator", "typo", check=False)
    assert refused.stdout == "" and "typo" in refused.stderr and "trial" in refused.stderr


def test_the_fix_in_the_summary_works(tower, provider, remote, workdir):
    add_host_name("wanted.test", remote.address)
    url = f"https://wanted.test:{provider.port}"
    fetch = ["run", "--", "curl", "-sk", f"{url}/a", f"{url}/b"]
    refused = tower(*fetch, cwd=workdir, check=False)
    assert f"wanted.test:{provider.port}  host_not_allowed (2 times)" in refused.stderr

    [fix] = [line.split("fix:")[1] for line in refused.stderr.splitlines() if "fix:" in line]
    subprocess.run([tower.command()[0], *shlex.split(fix)[1:]], check=True)
    assert tower(*fetch, cwd=workdir).stderr == ""


def test_the_summary_is_short_and_can_be_silenced(run):
    flood = "for n in $(seq 30); do curl -s https://host$n.test; done; true"
    lines = run(flood).stderr.splitlines()
    assert len(lines) < 20 and "  and 24 more" in lines
    assert run(flood, "--quiet").stderr == ""
