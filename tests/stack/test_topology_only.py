"""The stack with no kernel walls. It is also the control for the other tests of this folder:
what they find closed is open here."""

from bait import Bait
from stack import docker, inspect, staged_keys
from support.instance import REPOSITORY


def test_it_must_be_asked_for_and_says_what_it_is(stack):
    assert "tower stack down" in stack.up("--topology-only", check=False).stderr
    stack.down()
    for bridge in ("tower-front", "tower-agent", "tower-data"):
        stack.tower("unpin", "--bridge", bridge)
    stack.tower.down("agent")

    assert "no kernel walls" in stack.up("--topology-only").stderr
    runtime = stack.container("agent-runtime")
    assert inspect(runtime)["Config"]["Labels"]["tower.walls"] == "topology-only"
    assert stack.request("/proxy/echo/x").startswith("HTTP/1.1 200")
    assert not staged_keys()

    with Bait() as bait:
        reached = stack.reachable(bait.tcp)
        assert reached >= {bait.sibling, bait.host[0]} and bait.outside not in reached
        docker("network", "connect", "tower_frontnet", runtime)
        assert stack.reachable(bait.tcp) == bait.taken() == set(bait.tcp)

    stack.down()
    stack.up()


def test_the_two_compose_files_differ_only_in_the_runtime():
    def settings(name):
        lines = (REPOSITORY / "image" / name).read_text().splitlines()
        return [line for line in lines if not line.lstrip().startswith("#")]

    assert [line.replace("tower-runc", "tower-runsc") for line in settings("compose.yaml")
            ] == settings("compose.tower.yaml") != settings("compose.yaml")
