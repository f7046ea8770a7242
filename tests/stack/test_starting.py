"""A container is pinned before its first instruction, however it is started, or does not start."""

import contextlib
import http.client
import json
import socket
from pathlib import Path

import pytest

from bait import Bait
from stack import GATEWAY, docker, inspect, namespace_of, staged_keys
from support.name_server import NameServer
from support.network import RemoteHost, network_namespace
from support.waiting import wait_for

PINNED = ["run", "--runtime", "tower-runc", "--network", "tower_agentnet"]


def works(stack, **options):
    return stack.request("/proxy/echo/x", **options).startswith("HTTP/1.1 200")


def connects(container, peer):
    """From the container's network, but from outside its cgroup."""
    address, port = peer.split(":")
    with network_namespace(namespace_of(container)), socket.socket() as probe:
        probe.settimeout(1)
        return probe.connect_ex((address, int(port))) == 0


def ask_panel(target, key):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", 8472, timeout=60)) as panel:
        panel.request("GET", target, headers={"Authorization": f"Bearer {key}"})
        reply = panel.getresponse()
        return reply.status, reply.read().decode()


def test_docker_run_is_pinned_from_its_first_instruction(stack, bait):
    """On Docker's default network there are no bridge rules: the container's own pins hold."""
    send = ["tower/runtime", "bash", "-c", f"echo >/dev/udp/{bait.resolver.replace(':', '/')}"]
    refused = docker("run", "--rm", "--runtime", "tower-runc", *send, check=False)
    assert "Operation not permitted" in refused.stderr and not bait.taken()

    docker("run", "--rm", *send)
    wait_for(bait.taken, "the control's datagram")


def test_the_pin_on_the_veth_holds_alone(stack, bait):
    for runtime, gets_out in (("tower-runc", False), ("runc", True)):
        container = docker("run", "-d", "--runtime", runtime, "tower/runtime").stdout.strip()
        try:
            assert connects(container, bait.outside) == gets_out
        finally:
            docker("rm", "--force", container)


def test_the_bridges_hold_alone(stack, bait):
    for network in ("tower_frontnet", "tower_datanet"):
        docker("network", "connect", network, bait.container)
    others = ["10.247.2.5:5432", "10.247.2.4:8473", "10.247.0.3:8472", *bait.host, bait.outside]
    assert connects(bait.container, GATEWAY)
    assert not [peer for peer in others if connects(bait.container, peer)]
    assert not connects(stack.container("agent-runtime"), bait.sibling)
    assert not bait.taken()


def test_each_service_reaches_only_its_own_peers(stack, bait):
    peers = {"outside": bait.outside, "governor": "10.247.2.4:8473", "postgres": "10.247.2.5:5432"}
    for service, expected in {"egress-gateway": {"outside", "governor"}, "panel": {"governor"},
                              "governor": {"postgres"}, "postgres": set()}.items():
        container = stack.container(service)
        assert {name for name in peers
                if name != service and connects(container, peers[name])} == expected, service


def test_dockers_resolver_forwards_for_no_runtime(stack):
    """It would ask from the host's side, which is past the veth and the bridge."""
    ask = ["--rm", "tower/runtime", "curl", "--max-time", "60", "http://leak.test/"]
    with NameServer() as server:
        # From Docker 26 on, it forwards only for a network that is not internal.
        for network in "tower_agentnet", "tower_frontnet":
            refused = docker("run", "--runtime=tower-runc", "--network", network, *ask, check=False)
            assert "Could not resolve" in refused.stderr and not server.queries
        docker("run", "--network", "tower_frontnet", *ask, check=False)
        assert "leak.test" in server.queries


def test_after_a_reload_the_gateway_resolves_a_new_host(stack, provider, bait):
    url = f"https://named.test:{provider.port}/"
    with NameServer() as server:
        server.addresses["named.test"] = [RemoteHost.address]
        assert stack.tunnel(url) == ["403", "000"]
        stack.tower.config["profiles"]["coding"]["connect"].append(
            {"host": "named.test", "port": provider.port})
        stack.tower.reload()
        assert stack.tunnel(url) == ["200", "200"]

    with network_namespace(namespace_of(stack.container("egress-gateway"))):
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.sendto(b"query", (RemoteHost.address, 53))
    wait_for(lambda: bait.resolver in bait.taken(), "a query to a resolver outside")


def test_the_gateway_listens_on_agentnet_alone(stack):
    gateway = stack.container("egress-gateway")
    assert [connects(gateway, f"10.247.{network}.2:8470") for network in range(3)] == [
        False, True, False]


def test_the_panel_answers_on_the_hosts_loopback(stack):
    key = (stack.state / "stack/keys/sign-in").read_text().strip()
    assert ask_panel("/api/activity", "0" * 64)[0] == 401
    status, text = ask_panel("/api/activity", key)
    assert status == 200 and "admin.action" in text


def test_docker_run_gets_a_token_and_the_clients_variables(stack, provider):
    result = docker(*PINNED, "--rm", "--user", "4242", "--ulimit", "core=-1", "tower/runtime",
                    "bash", "-c", f". /run/keys/runtime-env; curl -sk {provider.url}/through")
    assert '"/through"' in result.stdout


def test_a_token_ends_with_its_container(stack):
    old = stack.shell('echo "$token"').stdout.strip()
    assert works(stack, token=old)
    docker("restart", stack.container("agent-runtime"))
    assert works(stack)
    assert stack.request("/proxy/echo/x", old).startswith("HTTP/1.1 401")


def test_a_token_ends_with_its_container_while_the_governor_is_away(stack):
    """The control hides one container's record, which is how Tower knows of its token."""
    governor = stack.container("governor")
    ended, control = (docker(*PINNED, "-d", "tower/runtime").stdout.strip() for _ in range(2))
    tokens = {each: docker("exec", each, "cat", "/run/keys/runtime-token").stdout.strip()
              for each in (ended, control)}
    record, = (stack.state / "stack/tokens").glob(f"{control}*")
    hidden = record.rename(stack.state / "hidden")

    def refused(container):
        return stack.request("/proxy/echo/x", tokens[container]).startswith("HTTP/1.1 401")

    docker("stop", governor)
    stack.tower.down("agent")
    docker("rm", "--force", ended, control)
    stack.tower.up("agent")
    docker("start", governor)
    wait_for(lambda: refused(ended), "the token to be revoked", 60)
    assert works(stack) and works(stack, token=tokens[control])

    # Under the name that the first release gave it.
    hidden.rename(record.with_name(control))
    wait_for(lambda: refused(control), "the control's token to be revoked")


def test_a_memory_backed_folder_gets_a_quarter_of_the_memory(stack):
    stack.tower.config["profiles"]["coding"]["limits"] = {"memory": "256MiB"}
    stack.tower.reload()
    try:
        result = docker(*PINNED, "--rm", "--tmpfs", "/sized:size=1m", "--tmpfs", "/unsized",
                        "tower/runtime", "df", "--output=size", "/sized", "/unsized")
    finally:
        del stack.tower.config["profiles"]["coding"]["limits"]
        stack.tower.reload()
    assert result.stdout.split()[1:] == ["1024", "65536"]
    has_controller = "memory" in Path("/sys/fs/cgroup/cgroup.controllers").read_text()
    assert ("limits.memory is not applied" in result.stderr) != has_controller


@pytest.mark.parametrize("flags, reason", [
    (["--network", "host"], "network namespace of its own"),
    (["--pid", "host"], "PID namespace of its own"),
    (["--cap-add", "NET_ADMIN"], "CAP_NET_ADMIN could get around its pin"),
])
def test_a_container_that_could_escape_does_not_start(stack, flags, reason):
    result = docker("run", "--rm", "--runtime", "tower-runc", *flags, "tower/runtime", "echo",
                    "ran", check=False)
    assert reason in result.stderr and not result.stdout


def test_without_the_agent_nothing_starts_and_pins_hold(stack, bait):
    stack.tower.down("agent")
    try:
        result = docker(*PINNED, "--rm", "tower/runtime", "echo", "ran", check=False)
        assert "the agent is not running" in result.stderr and not result.stdout
        assert not staged_keys()
        assert works(stack) and not stack.reachable(bait.tcp)
    finally:
        stack.tower.up("agent")


def test_all_returns_when_docker_restarts(stack):
    stack.engine.stop()
    stack.engine.start()
    wait_for(lambda: works(stack), "the stack to return", 120)
    with Bait() as bait:
        assert not stack.reachable(bait.tcp)


def test_up_again_restarts_nothing_and_one_setting_swaps_the_image(stack):
    def started(service):
        return inspect(stack.container(service))["State"]["StartedAt"]

    before = started("agent-runtime"), started("governor")
    stack.up()
    assert (started("agent-runtime"), started("governor")) == before

    docker("tag", "tower/runtime", "example/own-agent")
    stack.tower.config["stack"]["image"] = "example/own-agent"
    stack.tower.configure()
    stack.up()
    assert inspect(stack.container("agent-runtime"))["Config"]["Image"] == "example/own-agent"
    assert started("governor") == before[1] and works(stack)


def test_an_override_sets_the_agents_command(stack):
    call = '. /run/keys/runtime-env; curl -s -H "x-api-key: $$NAIVE_RUNTIME_TOKEN" '
    (stack.tower.dir / "agent.yaml").write_text(json.dumps({"services": {"agent-runtime": {
        "command": ["sh", "-c", call + "gateway:8470/proxy/echo/own; exec sleep infinity"],
        "stop_grace_period": "0s"}}}))
    stack.tower.config["stack"]["override"] = "agent.yaml"
    stack.tower.configure()
    stack.up()
    wait_for(lambda: stack.tower.rows(target="/own", status=200), "the agent's call", 60)
