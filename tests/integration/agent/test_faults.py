"""Tampering and restarts."""

import contextlib
import errno
import json
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.instance import BIN
from support.network import shell
from support.waiting import wait_for
from support.walls import (Neighbour, Runtime, links_of, paused, pin, remove_bpf, remove_nft,
                           settled, state_of, table_of)

TAMPERING = {
    "firewall reload": ("nft", "nft flush ruleset"),
    "table flushed": ("nft", "nft flush table {table}"),
    "rule inserted": ("nft", "nft insert rule {table} leaving-{pin} accept"),
    "rule inserted for all": ("nft", "nft insert rule {table} output accept"),
    "map flushed": ("nft", "nft flush map {table} entering"),
    "chain moved": ("nft", "nft flush chain {table} input; nft delete chain {table} input; "
                           "nft add chain {table} input "
                           "'{{ type filter hook forward priority 0; }}'"),
    "table made dormant": ("nft", "nft add table {table} '{{ flags dormant; }}'"),
    "link unpinned": ("bpf", "rm {folder}/sendmsg4"),
    "link detached": ("bpf", "bpftool link detach pinned {folder}/sendmsg4"),
    "all unpinned": ("bpf", "rm -r {folder}/../maps-v1 {folder}"),
    "counter deleted": ("bpf", "bpftool map delete pinned {folder}/../maps-v1/tower_meters "
                               "key {key}"),
}


def rules_of(pin_id):
    return shell(f"nft --stateless list table {table_of(pin_id)}")


def link_ids(pin_id):
    """Debian 13's bpftool prints the link, and then fails."""
    return [json.loads(shell(f"bpftool -j link show pinned {link} || true"))["id"]
            for link in links_of(pin_id)]


@pytest.mark.parametrize("name", TAMPERING)
def test_tampering_is_repaired_and_recorded(agent, remote, cgroup, runtime, witness, name):
    layer, command = TAMPERING[name]
    pin_id = pin(agent, cgroup, "--allow", "192.0.2.1:443")
    rules, links = rules_of(pin_id), links_of(pin_id)
    runtime.errno("udp", remote.address, 52)
    agent.wait_rows(event="kernel.drop", pin=pin_id)  # So the agent has found it whole before.
    with paused(agent):
        shell(command.format(table=table_of(pin_id), pin=pin_id, folder=links[0].parent,
                             key=" ".join(map(str, pin_id.encode().ljust(16, b"\0")))))
        assert runtime.errno("udp", remote.address, 53) == errno.EPERM

    rows = agent.wait_rows(event="kernel.tamper", pin=pin_id)
    assert [(row["layer"], row["repaired"], row["cgroup"]) for row in rows] == [
        (layer, True, str(cgroup))]
    assert (rules_of(pin_id), links_of(pin_id)) == (rules, links)
    assert runtime.errno("udp", remote.address, 54) == errno.EPERM
    agent.wait_rows(event="kernel.drop", pin=pin_id, layer="bpf", port=54)
    assert witness.arrivals() == set()


def test_an_edited_policy_is_put_back(agent, cgroup, runtime):
    pin_id = pin(agent, cgroup, "--allow", "127.0.0.1:9")
    policies = links_of(pin_id)[0].parents[1] / "maps-v1/tower_cgroups"
    key = " ".join(map(str, cgroup.stat().st_ino.to_bytes(8, "little")))
    value = json.loads(shell(f"bpftool -j map lookup pinned {policies} key {key}"))["value"]
    value[value.index("0x09", 40)] = "0x0a"
    with paused(agent):
        shell(f"bpftool map update pinned {policies} key {key} value {' '.join(value)}")
        assert runtime.errno("connect", "127.0.0.1", 10) == errno.ECONNREFUSED  # By nftables.
    assert "policy" in agent.wait_rows(event="kernel.tamper", pin=pin_id)[0]["change"]
    assert runtime.errno("connect", "127.0.0.1", 10) == errno.EPERM


def test_a_removed_filter_is_put_back(agent, veth, closing):
    closing(Neighbour(veth))
    pin_id = pin(agent, "--interface", veth)
    remove_bpf(pin_id, veth)
    assert agent.wait_rows(event="kernel.tamper", pin=pin_id)[0]["interface"] == veth
    assert "tower_leaving" in shell(f"tc filter show dev {veth} ingress")


def test_another_s_rules_are_no_tampering(agent, cgroup, runtime):
    pin_id = pin(agent, cgroup)
    shell("nft add table inet other; nft delete table inet other")
    runtime.errno("udp", "192.0.2.1", 53)
    agent.wait_rows(event="kernel.drop", pin=pin_id)
    assert agent.rows(event="kernel.tamper", pin=pin_id) == []


def test_a_repair_that_fails_is_recorded_and_tried_again(agent, cgroup):
    pin_id = pin(agent, cgroup)
    table = table_of(pin_id)
    with paused(agent):
        remove_nft(pin_id)
        # Only the process that made a table with this flag may change it.
        squatter = subprocess.Popen(["nft", "-i"], stdin=subprocess.PIPE, text=True,
                                    stdout=subprocess.DEVNULL)
        print(f"add table {table} {{ flags owner; }}", file=squatter.stdin, flush=True)
        wait_for(lambda: table in shell("nft list tables"), "the other table")
    agent.wait_rows(event="kernel.tamper", pin=pin_id, repaired=False)
    assert state_of(agent, pin_id) == "broken" and "nftables refused" in agent("status").stdout
    squatter.communicate()
    agent.wait_rows(event="kernel.tamper", pin=pin_id, repaired=True)
    assert state_of(agent, pin_id) == "enforced"
    assert len(agent.rows(event="kernel.tamper", pin=pin_id)) == 2


@contextlib.contextmanager
def probes_dropped_early():
    shell("""nft add table inet early
             nft add chain inet early output '{ type filter hook output priority -1000; }'
             nft add rule inet early output udp dport 9 drop""")
    try:
        yield
    finally:
        shell("nft delete table inet early")


@contextlib.contextmanager
def nft_changes(path):
    """Gives a function that returns every change to the ruleset so far."""
    def so_far():
        mark = f"mark{time.monotonic_ns()}"
        wait_for(lambda: shell(f"nft add table inet {mark}; nft delete table inet {mark}") or
                 mark in path.read_text(), "nft monitor")
        return path.read_text()

    with path.open("w") as output, subprocess.Popen(["nft", "monitor"], stdout=output) as monitor:
        try:
            so_far()
            yield so_far
        finally:
            monitor.kill()


def test_a_probe_that_goes_astray_leaves_a_proven_table_in_force(agent, cgroup, tmp_path):
    pin_id = pin(agent, cgroup)
    level = re.compile(r"cgroupv2 level (\d+)")
    proven = set(level.findall(rules_of(pin_id)))
    with nft_changes(tmp_path / "changes") as changes, probes_dropped_early():
        shell(f"nft flush table {table_of(pin_id)}")
        agent.wait_rows(event="kernel.tamper", pin=pin_id, repaired=False)
        assert set(level.findall(changes())) == proven
    agent.wait_rows(event="kernel.tamper", pin=pin_id, repaired=True)


def test_a_wall_that_does_not_stop_its_probe_fails_the_pin(agent, cgroup, runtime):
    with probes_dropped_early():
        reply = agent.call("agent", "pin.set", cgroup=str(cgroup))
    assert reply["error"]["code"] == "wall_failed" and "probe" in reply["error"]["message"]
    assert agent.status()["pins"] == []
    assert runtime.errno("connect", "127.0.0.1", 9) == errno.ECONNREFUSED


def test_a_restarted_agent_adopts_the_live_links(own_agent, cgroup):
    pin_id = pin(own_agent, cgroup)
    before = link_ids(pin_id)
    own_agent.kill("agent")
    assert state_of(own_agent, pin_id) == "enforced"
    assert link_ids(pin_id) == before


def test_tampering_while_the_agent_is_down_is_found_at_its_start(own_agent, cgroup, runtime):
    pin_id = pin(own_agent, cgroup)
    own_agent.down("agent")
    remove_nft(pin_id)
    shell(f"rm -r {links_of(pin_id)[0].parents[1]}")
    wait_for(lambda: runtime.errno("udp", "127.0.0.1", 9) == 0, "both walls to be gone")
    own_agent.up("agent")
    assert runtime.errno("udp", "127.0.0.1", 9) == errno.EPERM
    wait_for(lambda: {row["layer"] for row in own_agent.rows(event="kernel.tamper", repaired=True)}
             == {"bpf", "nft"}, "a row for each wall")


def other_release(folder):
    """An agent whose BPF programs differ: they take 127.0.0.12 for Docker's resolver."""
    comparison = re.compile(rb"([\x16\x56]...)\x7f\x00\x00\x0b", re.DOTALL)
    code, changes = comparison.subn(lambda found: found[1] + b"\x7f\x00\x00\x0c",
                                    (BIN / "tower-agent").read_bytes())
    assert changes
    program = folder / "tower-agent"
    program.write_bytes(code)
    program.chmod(0o755)
    return program


@pytest.mark.parametrize("new_maps", [False, True], ids=["same maps", "new maps"])
def test_an_upgrade_has_no_gap(own_agent, remote, cgroup, runtime, witness, tmp_path, new_maps):
    """nftables, which comes second, must meet nothing meanwhile."""
    pin_id = pin(own_agent, cgroup)
    before = link_ids(pin_id)
    own_agent.down("agent")
    if new_maps:
        shell(f"rm -r {links_of(pin_id)[0].parents[1]}/maps-v1")
    runtime.begin("flood", remote.address, [53], 0)
    with subprocess.Popen([other_release(tmp_path), "--dir", own_agent.dir]) as upgraded:
        try:
            wait_for(lambda: answers(own_agent), "the new agent", timeout=60)
            assert state_of(own_agent, pin_id) == "enforced"
        finally:
            upgraded.terminate()
    assert runtime.end_flood() > 0

    kept = set(link_ids(pin_id)) & set(before)
    assert len(link_ids(pin_id)) == len(before) > len(kept)
    assert (not kept) == new_maps
    assert "packets 0 " in shell(f"nft list counter {table_of(pin_id)} drops-{pin_id}")
    assert witness.arrivals() == set()


@pytest.mark.usefixtures("forwarding")
def test_nothing_leaks_or_is_miscounted_over_100_kills(own_agent, remote, cgroup, runtime, veth,
                                                       witness, closing):
    """Every other agent is killed while it starts, at a different point each time."""
    contained = closing(Runtime(None, closing(Neighbour(veth)).namespace))
    pin_id, veth_id = pin(own_agent, cgroup), pin(own_agent, "--interface", veth)
    before = link_ids(pin_id), table_handles()
    own_agent.down("agent")
    runtime.begin("flood", remote.address, [53], 0)
    contained.begin("flood", remote.address, [54], 0)
    start_time = 0
    for turn in range(100):
        agent = subprocess.Popen([BIN / "tower-agent", "--dir", own_agent.dir])
        if turn % 2:
            time.sleep(start_time * turn / 100)
        else:
            started = time.monotonic()
            wait_for(lambda: answers(own_agent), "the agent", timeout=60)
            start_time = time.monotonic() - started
        agent.kill()
        assert agent.wait() == -signal.SIGKILL
        assert not answers(own_agent)  # It waits for a probing child, which shares the socket.
    refused = runtime.end_flood()
    contained.end_flood()

    own_agent.up("agent")
    assert witness.arrivals() == set()
    assert (link_ids(pin_id), table_handles()) == before
    settled(own_agent, pin_id, refused)
    own_agent.wait_rows(event="kernel.drop", pin=veth_id, port=54)
    assert own_agent.rows(layer="nft") == own_agent.rows(event="kernel.tamper") == []

    own_agent("unpin", cgroup)
    own_agent("unpin", "--interface", veth)
    runtime("udp", remote.address, 53)
    contained("udp", remote.address, 54)
    wait_for(lambda: witness.arrivals() == {("udp", 53), ("udp", 54)}, "the control")


def table_handles():
    """A table that was made anew has another."""
    return json.loads(shell("nft -j list tables"))


def answers(instance):
    try:
        return instance.call("agent", "status")
    except (OSError, ValueError):
        return None


@pytest.mark.parametrize("name, newer", [("pins.json", 2), ("ledger.json", 3)])
def test_a_newer_format_is_refused_by_name(own_agent, name, newer):
    own_agent.down("agent")
    path = own_agent.dir / "state/agent" / name
    path.write_text(f'{{"version": {newer}}}')
    refusal = own_agent("up", "--detach", "agent", check=False).stderr
    assert f"{name} has version {newer}" in refusal
    path.unlink()


def test_pins_return_after_a_reboot_with_a_damaged_ledger(own_agent, cgroup, runtime):
    pin_id = pin(own_agent, cgroup)
    own_agent.down()
    remove_nft(pin_id)
    shell(f"rm -r {links_of(pin_id)[0].parents[1]}")
    (own_agent.dir / "state/agent/ledger.json").write_text("")
    own_agent.up()
    assert state_of(own_agent, pin_id) == "enforced"
    assert runtime.errno("udp", "127.0.0.1", 9) == errno.EPERM


def test_the_agent_keeps_six_capabilities(agent):
    status = Path(f"/proc/{agent.pid('agent')}/status").read_text()
    kept = sum(1 << number for number in (1, 10, 12, 21, 38, 39))
    assert {int(each, 16) for each in re.findall(r"Cap(?:Prm|Eff|Bnd):\s+(\w+)", status)} == {kept}
