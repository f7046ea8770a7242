"""`tower selftest` and the demonstration."""

import json
import os
import shutil
import subprocess

from support.instance import BIN, REPOSITORY
from support.network import shell


def host_state():
    return shell("""find /sys/fs/cgroup /sys/fs/bpf /run -type d | sort; cat /proc/self/mounts
                    ip -o address; nft list tables""")


def selftest(program, *flags):
    return subprocess.run([program, "selftest", *flags], env={"PATH": "/absent"}, cwd="/",
                          stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)


def test_it_passes_with_only_its_own_programs_and_leaves_nothing():
    before = host_state()
    result = selftest(BIN / "tower")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "All four assertions hold" in result.stdout and result.stderr == ""
    assert host_state() == before


def test_it_fails_when_an_assertion_does_not_hold(tmp_path):
    """It drives a `tower` whose governor never stops."""
    programs = shutil.copytree(BIN, tmp_path / "bin")
    real = (programs / "tower").rename(programs / "real")
    (programs / "tower").touch(0o755)
    (programs / "tower").write_text(f"""#!/bin/sh
        case "$1 $2" in
        "down governor") ;;
        run*) shift; exec {real} run --ro {real} "$@" ;;
        *) exec {real} "$@" ;;
        esac""")
    result = selftest(real, "--json")
    report = json.loads(result.stdout)
    assert result.returncode == 1 and not report["ok"]
    assert [each["ok"] for each in report["assertions"]] == [True, True, True, False]


def test_it_says_why_an_instance_cannot_start(tmp_path):
    programs = shutil.copytree(BIN, tmp_path / "bin")
    (programs / "tower-agent").unlink()
    before = host_state()
    result = selftest(programs / "tower")
    assert result.returncode == 1 and "agent" in result.stderr
    assert host_state() == before


def test_the_demonstration():
    result = subprocess.run([REPOSITORY / "scripts/box.sh", REPOSITORY / "scripts/demo.sh"],
                            env={**os.environ, "TOWER_BIN": str(BIN)}, stdin=subprocess.DEVNULL,
                            capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "All four assertions held" in result.stdout
