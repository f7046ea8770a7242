"""Every drop is accounted for, in the audit log and in the journal."""

import os
import signal

import pytest

from support.journal import Journal
from support.waiting import wait_for
from support.walls import Runtime, paused, pin, remove_bpf, remove_nft, settled

MESSAGE_ID_DROP = "3e94e4ffc219745f99377134f5fd001b"
MESSAGE_ID_TAMPER = "305c3fe781d18f376c6fa8d9238ef367"
HOSTILE = "\x1b[2J\n\"\\\xffX=1"


def drops(instance, pin_id, **fields):
    return instance.rows(event="kernel.drop", pin=pin_id, **fields)


def test_a_drop_names_its_process(agent, remote, cgroup, runtime):
    pin_id = pin(agent, cgroup)
    runtime("rename", "exfiltrate")
    runtime.errno("tcp", remote.address, 443)
    row, = settled(agent, pin_id, 1)
    expected = {"layer": "bpf", "cgroup": str(cgroup), "protocol": "tcp", "port": 443, "uid": 0,
                "address": remote.address, "pid": runtime.pid, "comm": "exfiltrate"}
    assert {key: row[key] for key in expected} == expected


def test_100_000_attempts_are_counted_exactly(agent, remote, cgroup, closing):
    pin_id = pin(agent, cgroup)
    runtimes = [closing(Runtime(cgroup)) for _ in range(4)]
    for each in runtimes:
        each.begin("flood", remote.address, [53], 25_000)
    assert [each.answer()["value"] for each in runtimes] == [25_000] * 4
    assert len(settled(agent, pin_id, 100_000)) < 500


def test_nftables_alone_counts_them_exactly_too(agent, remote, cgroup, runtime):
    pin_id = pin(agent, cgroup)
    with paused(agent):
        remove_bpf(pin_id)
        assert runtime("flood", remote.address, [53], 100_000) == 100_000
    rows = settled(agent, pin_id, 100_000)
    assert {row["layer"] for row in rows} == {"nft"} and len(rows) < 5
    assert drops(agent, pin_id, port=53, uid=0)


def test_a_noisy_pin_is_folded_and_hides_nobody(agent, remote, make_cgroup, closing):
    noisy, quiet = make_cgroup(), make_cgroup()
    noisy_id, quiet_id = pin(agent, noisy), pin(agent, quiet)
    scanner = closing(Runtime(noisy))
    scanner.begin("flood", remote.address, list(range(1, 60_000)), 0)
    wait_for(lambda: drops(agent, noisy_id, folded=True), "the flood to be folded", timeout=60)
    closing(Runtime(quiet)).errno("tcp", remote.address, 22)
    assert settled(agent, quiet_id, 1)[0]["port"] == 22

    scanner.begin("flood", remote.address, list(range(1, 60_000)), 20_000)
    refused = scanner.answer()["value"] + scanner.answer()["value"]
    assert len(settled(agent, noisy_id, refused)) < 600


@pytest.mark.parametrize("remove_other", [remove_nft, remove_bpf], ids=["bpf", "nft"])
def test_drops_while_the_agent_is_down_are_reported_afterwards(own_agent, remote, cgroup, runtime,
                                                               remove_other):
    pin_id = pin(own_agent, cgroup)
    own_agent.down("agent")
    remove_other(pin_id)
    runtime("flood", remote.address, [53], 300)
    own_agent.up("agent")
    settled(own_agent, pin_id, 300)


def test_drops_wait_for_the_governor_even_across_a_kill(own_agent, remote, cgroup, runtime):
    pin_id = pin(own_agent, cgroup)
    own_agent.down("governor")
    runtime("flood", remote.address, [53, 54], 300)
    wait_for(lambda: own_agent.call("agent", "status")["result"]["pins"][0]["drops"]["bpf"] == 300,
             "the agent to collect them")
    own_agent.kill("agent")
    own_agent.up("governor")
    assert {row["port"] for row in settled(own_agent, pin_id, 300)} == {53, 54}


def test_a_stalled_governor_delays_no_repair_and_doubles_no_row(own_agent, remote, cgroup, runtime):
    pin_id = pin(own_agent, cgroup)
    ledger = own_agent.dir / "state/agent/ledger.json"
    agent_pid = own_agent.pid("agent")
    with paused(own_agent, "governor"):
        runtime("flood", remote.address, [53], 7)
        wait_for(lambda: '"batch"' in ledger.read_text(), "a batch to be on its way")
        remove_nft(pin_id)
        wait_for(lambda: "kernel.tamper" in ledger.read_text(), "the repair")
        os.kill(agent_pid, signal.SIGKILL)
    own_agent.wait_rows(event="kernel.tamper")
    settled(own_agent, pin_id, 7)


def test_the_journal_has_drops_and_tampering_as_text(agent, remote, cgroup, runtime, closing):
    journal = closing(Journal())
    pin_id = pin(agent, cgroup)
    runtime("rename", HOSTILE)
    runtime.errno("tcp", remote.address, 443)
    remove_nft(pin_id)

    def entries(message_id):
        return wait_for(lambda: journal.entries("SYSLOG_IDENTIFIER=tower-agent",
                                                f"TOWER_PIN={pin_id}", f"MESSAGE_ID={message_id}"),
                        "the journal")
    drop, = entries(MESSAGE_ID_DROP)
    assert (drop["TOWER_PID"], drop["TOWER_PORT"], drop["TOWER_ADDRESS"], drop["TOWER_COUNT"]) == (
        str(runtime.pid), "443", remote.address, "1")
    tamper, = entries(MESSAGE_ID_TAMPER)
    assert (tamper["TOWER_LAYER"], tamper["TOWER_REPAIRED"]) == ("nft", "true")

    escaped = '\\x1b[2J\\x0a"\\\\xffX=1'
    assert drop["TOWER_COMM"] == settled(agent, pin_id, 1)[0]["comm"] == escaped
    assert escaped in drop["MESSAGE"]
    assert "\x1b" not in agent("log").stdout


def test_a_stalled_journald_delays_nothing(agent, remote, cgroup, runtime, closing):
    journal = closing(Journal())
    pin_id = pin(agent, cgroup)
    journal.process.send_signal(signal.SIGSTOP)
    runtime("flood", remote.address, list(range(1, 60)), 59)
    assert len(settled(agent, pin_id, 59)) == 59
    journal.process.send_signal(signal.SIGCONT)
    wait_for(lambda: len(journal.entries(f"TOWER_PIN={pin_id}")) == 59, "the journal to catch up")
