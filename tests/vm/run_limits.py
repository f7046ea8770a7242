"""Runs that exhaust memory, processes and CPU time. `make test-kernel` gives them a machine."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.instance import Instance
from support.waiting import wait_for

MIB = 1 << 20
ROOT = Path("/sys/fs/cgroup")
PROFILES = {"default": {}, "tight": {"memory": "64MiB", "processes": 16}, "slow": {"cpus": 0.1}}
EAT_MEMORY = "dd if=/dev/zero of=/dev/null bs=96M count=1"
# dash gives up at the first fork that fails.
FORK = "for _ in $(seq 24); do sleep 600 >&- 2>&- & done"


@pytest.fixture(scope="module")
def tower():
    if os.environ.get("TOWER_VM") != "1":
        pytest.exit("These tests exhaust a machine. Run them with `sudo make test-kernel`.", 2)
    instance = Instance()
    tenant = {"company": "acme", "tenant_user": "u1", "environment": "production"}
    instance.configure({
        "profiles": {name: {"limits": limits} for name, limits in PROFILES.items()},
        "operators": {name: {**tenant, "agent_profile": name} for name in PROFILES}})
    instance.up()
    instance.work = instance.home.with_name(instance.home.name + "-work")
    instance.work.mkdir()
    yield instance
    instance.destroy()


def run(tower, operator, script):
    return tower("run", "--operator", operator, "--", "sh", "-c", script, cwd=tower.work,
                 check=False)


class HeldRun:
    """A run that has done its script, and waits."""

    def __init__(self, tower, operator, script=":"):
        self.process = subprocess.Popen(
            tower.command("run", "--operator", operator, "--", "sh", "-c",
                          f"{script}; echo ready; read _; echo alive"),
            cwd=tower.work, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdout.readline() == "ready\n"
        self.cgroup = Path(tower.status()["sandboxes"][-1]["cgroup"])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        assert self.process.communicate("\n", timeout=60)[0] == "alive\n"

    def __getitem__(self, file):
        return (self.cgroup / file).read_text().strip()


def limits_in_last_row(tower, operator):
    started = tower.rows(event="run.started", operator=operator)[-1]
    ended, = tower.wait_rows(event="run.ended", sandbox=started["sandbox"])
    return ended.get("limits")


def test_the_defaults_are_half_the_memory_and_4096_processes(tower):
    half = int(re.search(r"MemTotal: +(\d+)", Path("/proc/meminfo").read_text())[1]) * 512
    with HeldRun(tower, "default") as held:
        assert 0 <= half - int(held["memory.max"]) < 4096
        assert [held[file] for file in ("memory.swap.max", "pids.max", "cpu.max")] == [
            "0", "4096", "max 100000"]

    enclosing = held.cgroup.parent / "memory.max"
    enclosing.write_text(str(600 * MIB))
    with HeldRun(tower, "default") as held:
        assert int(held["memory.max"]) == 300 * MIB
    enclosing.write_text("max")


def test_a_run_that_eats_memory_suffers_alone(tower):
    services = tower.status()["services"]
    with HeldRun(tower, "tight"):
        ended = run(tower, "tight", f"{EAT_MEMORY}; echo $?")
        assert limits_in_last_row(tower, "tight") == [{"limit": "memory", "value": 64 * MIB}]
    assert ended.stdout == "137\n" and "limits.memory" in ended.stderr
    assert {name: each["pid"] for name, each in tower.status()["services"].items()} == {
        name: each["pid"] for name, each in services.items()}

    control = run(tower, "default", EAT_MEMORY)
    assert control.returncode == 0 and "limits" not in control.stderr
    assert limits_in_last_row(tower, "default") is None


def test_process_1_outlives_a_command_that_is_smaller_than_itself(tower):
    ended = run(tower, "tight", """dd if=/dev/zero of=/dev/null bs=56M count=1 2>&-
        test "$(cat /proc/self/oom_score_adj)" -gt "$(cat /proc/1/oom_score_adj)" && echo first""")
    assert ended.stdout == "first\n"


def test_a_full_tmp_leaves_the_run_its_other_memory(tower):
    fill = "head -c 24M /dev/zero >/tmp/file; stat -c %s /tmp/file"
    ended = run(tower, "tight", fill)
    assert 15 * MIB < int(ended.stdout) <= 16 * MIB and "No space left" in ended.stderr
    assert limits_in_last_row(tower, "tight") == [{"limit": "tmp", "value": 16 * MIB}]
    assert int(run(tower, "default", fill).stdout) == 24 * MIB


def test_a_run_that_forks_without_end_suffers_alone(tower):
    ended = run(tower, "tight", FORK)
    assert "Cannot fork" in ended.stderr and "limits.processes" in ended.stderr
    assert limits_in_last_row(tower, "tight") == [{"limit": "processes", "value": 16}]
    assert run(tower, "default", FORK).returncode == 0


def test_a_restarted_agent_proves_the_walls_of_a_run_that_is_full(tower):
    with HeldRun(tower, "tight") as held:
        (held.cgroup / "pids.max").write_text(held["pids.current"])
        tower.kill("agent")
        wait_for(lambda: [each["state"] for each in tower.status()["sandboxes"]] == ["enforced"],
                 "the walls to be proven")


def test_a_run_gets_its_share_of_cpu_time(tower):
    with HeldRun(tower, "slow", "timeout 2 sh -c 'while :; do :; done'") as held:
        assert held["cpu.max"] == "10000 100000"
    assert limits_in_last_row(tower, "slow") == [{"limit": "cpus", "value": 0.1}]


def test_doctor_finds_every_controller(tower):
    findings = json.loads(tower("doctor", "--json", check=False).stdout)["findings"]
    assert [each["status"] for each in findings if each["check"].endswith("_limit")] == ["ok"] * 3
