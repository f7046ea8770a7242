"""No run goes on unguarded, and none can have its guard take the host's memory."""

import os
import signal
import subprocess

from support.network import shell

LONG_NAMES = """
import os
os.system("git init -q inner; git -C inner config core.pager planted")
for _ in range(13):
    os.mkdir("x" * 250)
    os.chdir("x" * 250)
for number in range(200_000):
    os.mkdir(str(number))
os.system("sleep 60")
"""


def test_a_run_ends_with_its_guard_and_says_so(dev):
    run = subprocess.Popen(dev.command(dev.instance, "run", "--", "sh", "-c", "echo; sleep 600"),
                           **dev.options(cwd=dev.project, stdin=subprocess.DEVNULL,
                                         stdout=subprocess.PIPE, stderr=subprocess.PIPE))
    assert run.stdout.readline()
    guard = int(subprocess.check_output(["pgrep", "-u", str(dev.uid), "-xf", "tower-guard"]))
    os.kill(guard, signal.SIGKILL)
    assert "(tower-guard) died" in run.communicate(timeout=60)[1] and run.returncode == 1


def test_a_run_that_makes_folders_without_end_is_ended_and_swept(dev):
    shell(f"mount -t tmpfs -o uid={dev.uid} tmpfs {dev.project}")  # For speed.
    try:
        result = dev.boxed(["/usr/bin/python3", "-c", LONG_NAMES], check=False)
        assert "more folders and files than its guard can follow" in result.stderr
        assert "planted" not in (dev.project / "inner/.git/config").read_text()
    finally:
        shell(f"umount -l {dev.project}")
