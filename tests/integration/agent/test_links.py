"""Pins on interfaces and bridges, beyond the matrix."""

import errno
import select
import socket

import pytest

from support.network import shell
from support.waiting import wait_for
from support.walls import (Neighbour, Runtime, Witness, paused, pin, remove_bpf, remove_nft,
                           state_of, table_of)


@pytest.fixture
def stack(closing, bridge):
    """Gives a function that makes a bridge with three members: .2, .3 and .4."""
    def make():
        shell(f"ip link add {bridge} type bridge")
        Neighbour.address_host_side(bridge)
        return [closing(Neighbour(f"member{host}", host, bridge)) for host in (2, 3, 4)]
    return make


def test_a_bridge_pinned_before_it_exists_admits_only_its_flows(agent, bridge, stack, closing):
    pin_id = pin(agent, "--bridge", bridge, "--flow", "203.0.113.2,203.0.113.3,8470")
    assert state_of(agent, pin_id) == "waiting" and table_of(pin_id)
    members = stack()
    wait_for(lambda: state_of(agent, pin_id) == "enforced", "the bridge's walls")
    client, server, other = (closing(Runtime(None, each.namespace)) for each in members)
    witnesses = [closing(Witness(each.namespace)) for each in members]
    host = closing(socket.create_server((Neighbour.gateway, 8470)))
    server("listen", "0.0.0.0", 8470, "tcp")

    def try_the_rest():
        client("tcp", "203.0.113.3", 8471)
        client("udp", "203.0.113.4", 8472)
        client("udp", members[2].address6, 8473)
        other("tcp", "203.0.113.3", 8470)
        server("tcp", "203.0.113.2", 8474)
        client("tcp", Neighbour.gateway, 8470)

    def arrived():
        ports = {port for each in witnesses for _, port in each.arrivals()}
        return ports & {8471, 8472, 8473, 8474}

    try_the_rest()
    row = agent.wait_rows(event="kernel.drop", pin=pin_id, source="203.0.113.4")[0]
    assert (row["interface"], row["address"], row["port"]) == (bridge, "203.0.113.3", 8470)
    assert not arrived() and not server("was_reached", 8470)
    assert not select.select([host], [], [], 0)[0]
    client("connect", "203.0.113.3", 8470)

    agent("unpin", "--bridge", bridge)
    try_the_rest()
    wait_for(lambda: len(arrived()) == 4, "the control")


def test_a_port_keeps_its_own_pin_on_a_pinned_bridge(agent, bridge, stack, closing):
    members = stack()
    pin(agent, "--bridge", bridge, "--flow", "203.0.113.0/24,203.0.113.0/24,any")
    pin_id = pin(agent, "--interface", "member2", "--allow", "203.0.113.3:8470")
    client, server, other = (closing(Runtime(None, each.namespace)) for each in members)
    server("listen", "0.0.0.0", 8470, "tcp")
    other("listen", "0.0.0.0", 8470, "tcp")
    client("tcp", "203.0.113.4", 8470)
    client("connect", "203.0.113.3", 8470)
    agent.wait_rows(event="kernel.drop", pin=pin_id, address="203.0.113.4")
    assert not other("was_reached", 8470)
    server("connect", "203.0.113.4", 8470)


def test_a_new_link_s_chatter_is_not_recorded(agent, closing):
    shell("ip link add quiet type veth peer name quiet-peer; ip link set quiet up")
    pin_id = pin(agent, "--interface", "quiet", "--transient")
    shell("ip link set quiet-peer up")
    wait_for(lambda: "inet6" in shell("ip addr show quiet-peer -tentative"), "its first words")
    shell("ip link del quiet")
    wait_for(lambda: state_of(agent, pin_id) is None, "the transient pin to go")
    assert agent.rows(pin=pin_id) == [] and not table_of(pin_id)


def test_an_interface_that_is_made_again_is_pinned_again(agent, veth, closing):
    first = Neighbour(veth)
    pin_id = pin(agent, "--interface", veth)
    first.close()
    runtime = closing(Runtime(None, closing(Neighbour(veth)).namespace))

    def dropped():
        runtime("udp", Neighbour.gateway, 9)
        return agent.rows(event="kernel.drop", pin=pin_id, port=9)
    wait_for(dropped, "the pin to return")
    assert agent.rows(event="kernel.tamper", pin=pin_id) == []


def test_a_renamed_interface_keeps_its_walls(agent, veth, closing):
    runtime = closing(Runtime(None, closing(Neighbour(veth)).namespace))
    pin_id = pin(agent, "--interface", veth, "--transient")
    with paused(agent):
        shell(f"ip link set {veth} down; ip link set {veth} name other0 up")
    try:
        wait_for(lambda: state_of(agent, pin_id) == "broken", "the agent to notice")
        assert "was renamed other0" in agent("status").stdout
        runtime("udp", Neighbour.gateway, 9)
        agent.wait_rows(event="kernel.drop", pin=pin_id, port=9)
    finally:
        shell(f"ip link set other0 down; ip link set other0 name {veth} up")
    wait_for(lambda: state_of(agent, pin_id) == "enforced", "the pin to recover")


@pytest.mark.parametrize("alone", ["bpf", "nft"])
def test_no_other_program_answers_for_the_gateway_behind_a_veth(own_agent, veth, closing, alone):
    runtime = closing(Runtime(None, closing(Neighbour(veth)).namespace))
    address = (Neighbour.gateway, own_agent.port)
    own_agent.down()
    own_agent.config["gateway"]["listen"] = f"0.0.0.0:{own_agent.port}"
    own_agent.configure()
    own_agent.up()
    pin_id = pin(own_agent, "--interface", veth, "--allow", "%s:%d" % address)
    runtime("connect", *address)

    own_agent.down("gateway")
    impostor = closing(socket.create_server(address))
    with paused(own_agent):
        if alone == "bpf":
            remove_nft(pin_id)
        else:
            remove_bpf(pin_id, veth)
        assert runtime.errno("connect", *address, 0.5) == errno.ETIMEDOUT
    assert not select.select([impostor], [], [], 0)[0]

    own_agent("unpin", "--interface", veth)
    runtime("connect", *address)
    impostor.close()
