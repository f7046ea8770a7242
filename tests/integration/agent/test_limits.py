"""What the agent says of limits, on any host. tests/vm/run_limits.py runs into them."""

import json
from pathlib import Path

from support.walls import BARE_CONFIG, Sandbox

CONTROLLERS = {"memory": "memory", "processes": "pids", "cpus": "cpu"}


def lacking():
    """The box has controllers only if the tests were started from the root cgroup."""
    present = Path("/sys/fs/cgroup/cgroup.controllers").read_text().split()
    return [limit for limit, controller in CONTROLLERS.items() if controller not in present]


def test_only_a_limit_that_was_named_is_worth_a_warning(own_agent, closing):
    assert closing(Sandbox(own_agent)).reply["warnings"] == []

    own_agent.configure({**BARE_CONFIG, "profiles": {
        "none": {"limits": {"memory": "1GiB", "processes": 100, "cpus": 1.5}}}})
    own_agent.reload()
    reply = closing(Sandbox(own_agent)).reply
    assert reply["memory_folder_size"] == 256 << 20
    assert [line.split(" is not applied: cgroup v2 has no")[0] for line in reply["warnings"]] == [
        f"profiles.none.limits.{limit}" for limit in lacking()]


def test_doctor_names_the_controllers_that_are_missing(agent):
    findings = json.loads(agent("doctor", "--json", check=False).stdout)["findings"]
    assert {each["check"]: each["status"] for each in findings if "_limit" in each["check"]} == {
        f"{limit}_limit": "warning" if limit in lacking() else "ok" for limit in CONTROLLERS}
