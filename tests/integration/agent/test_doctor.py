"""`tower doctor`."""

import json
from pathlib import Path

from support.network import shell


def findings(instance):
    result = instance("doctor", "--json", check=False)
    report = json.loads(result.stdout)
    assert report["ok"] == (result.returncode == 0)
    return report["ok"], {each["check"]: each for each in report["findings"]}


def traces():
    return shell("nft list tables"), [set(Path(folder).iterdir())
                                      for folder in ("/sys/fs/cgroup", "/sys/fs/bpf")]


def test_it_proves_the_walls_without_an_instance_and_leaves_nothing(make_instance):
    before = traces()
    ok, found = findings(make_instance(init=False))
    assert ok and found["cgroup_pin"]["status"] == found["interface_pin"]["status"] == "ok"
    assert "tower init" in found["configuration"]["message"]
    assert traces() == before


def test_it_agrees_with_the_agent_on_what_a_pin_can_close(agent):
    _, found = findings(agent)
    for check, closed in agent.call("agent", "status")["result"]["kernel"].items():
        assert found[check]["status"] == ("ok" if closed else "warning")


def test_it_names_a_stopped_service_and_a_bad_file(own_agent):
    own_agent.down("gateway")
    (own_agent.dir / "tower.yaml").write_text("version: 1\ngatewy: {}\n")
    ok, found = findings(own_agent)
    own_agent.configure()
    assert not ok and "tower.yaml:2" in found["configuration"]["message"]
    assert "up --detach" in found["gateway"]["message"]
