"""Pins on cgroups share an nftables table. Each is still proven, counted and repaired alone."""

import errno
import json

import pytest

from support.network import shell
from support.waiting import wait_for
from support.walls import Runtime, paused, pin, remove_bpf, settled, state_of, table_of


@pytest.fixture
def pair(agent, make_cgroup, closing):
    """Two pins, the second a level deeper, each as (id, cgroup, runtime)."""
    groups = make_cgroup(), make_cgroup() / "unit"
    groups[1].mkdir()
    return [(pin(agent, group), group, closing(Runtime(group))) for group in groups]


def tampering(agent, *pins):
    return [[row["repaired"] for row in agent.rows(event="kernel.tamper", pin=each[0])]
            for each in pins]


def nft_refuses(agent, pin_id, runtime):
    with paused(agent):
        remove_bpf(pin_id)
        return runtime.errno("udp", "127.0.0.1", 9) == errno.EPERM


def test_the_hosts_packets_meet_the_same_rules_however_many_pins_there_are(agent, make_cgroup):
    def hooked():
        listed = json.loads(shell(f"nft -j list table {table}"))["nftables"]
        chains = [each["chain"]["name"] for each in listed if "hook" in each.get("chain", {})]
        return [shell(f"nft list chain {table} {name}") for name in chains]

    gateway = f"127.0.0.1:{agent.port}"
    table = table_of(pin(agent, make_cgroup(), "--allow", gateway))
    alone, tables = hooked(), shell("nft list tables")
    for port in range(1, 6):
        pin(agent, make_cgroup(), "--allow", gateway, "--allow", f"192.0.2.1:{port}")
    assert len(alone) == 2 and (hooked(), shell("nft list tables")) == (alone, tables)


def test_each_pin_counts_its_own_drops(agent, pair):
    with paused(agent):
        for count, (pin_id, _, runtime) in enumerate(pair, 3):
            remove_bpf(pin_id)
            runtime("flood", "127.0.0.1", [9], count)
    for count, (pin_id, _, _) in enumerate(pair, 3):
        assert {row["layer"] for row in settled(agent, pin_id, count)} == {"nft"}


def test_tampering_with_one_part_is_that_pins_alone(agent, pair):
    (first, _, runtime), (second, _, _) = pair
    untouched = f"nft --handle list chain {table_of(second)} leaving-{second}"
    before = shell(untouched)
    shell(f"nft flush chain {table_of(first)} leaving-{first}")
    agent.wait_rows(event="kernel.tamper", pin=first)
    assert nft_refuses(agent, first, runtime)
    assert tampering(agent, pair[1]) == [[]] and shell(untouched) == before


@pytest.mark.parametrize("command", ["flush chain {} output", "delete table {}",
                                     "add table {} '{{ flags dormant; }}'"])
def test_tampering_with_the_shared_chains_is_recorded_for_each_pin(agent, pair, command):
    shell("nft " + command.format(table_of(pair[0][0])))
    wait_for(lambda: tampering(agent, *pair) == [[True], [True]], "a row for each")
    assert all(nft_refuses(agent, pin_id, runtime) for pin_id, _, runtime in pair)


@pytest.mark.parametrize("gone", [0, 1])
def test_unpinning_one_leaves_the_other_whole(agent, pair, gone):
    (gone_id, group, freed), (kept_id, _, kept) = pair[gone], pair[1 - gone]
    agent("unpin", group)
    assert freed.errno("udp", "127.0.0.1", 9) == 0 and not table_of(gone_id)
    kept.errno("udp", "127.0.0.1", 9)
    agent.wait_rows(event="kernel.drop", pin=kept_id)  # So it has been inspected since.
    assert tampering(agent, *pair) == [[], []] and nft_refuses(agent, kept_id, kept)


def test_the_table_of_an_older_release_is_taken_over(own_agent, cgroup, runtime):
    pin_id = pin(own_agent, cgroup)
    shared = table_of(pin_id)
    own_agent.down("agent")
    ledger = own_agent.dir / "state/agent/ledger.json"
    saved = json.loads(ledger.read_text())
    del saved["pins"][pin_id]["junction"]
    saved["pins"][pin_id]["table"] = 0  # Only the kernel could tell the digest.
    ledger.write_text(json.dumps(saved))
    shell(f"nft delete table {shared}; nft add table {shared.replace('cgroups', pin_id)}")

    own_agent.up("agent")
    assert state_of(own_agent, pin_id) == "enforced" and pin_id not in shell("nft list tables")
    assert nft_refuses(own_agent, pin_id, runtime)
