"""A run's two rows and its report, whatever fails on the way."""

import http.client
import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.instance import SECRET
from support.waiting import wait_for

CHAT = "/proxy/echo/chat"


@pytest.fixture(params=["sqlite", "postgresql"])
def tower(request, instance, provider):
    """With no agent, which would not know these runs."""
    config = instance.standard_config(provider)
    if request.param == "postgresql":
        config["store"] = request.getfixturevalue("postgres").new_store()
    instance.configure(config)
    instance.up("vaultd", "governor", "gateway")
    instance.set_secret("echo", SECRET)
    provider.routes["/base/chat"] = lambda exchange: exchange.reply(
        {"usage": {"prompt_tokens": 80, "completion_tokens": 40}})
    return instance


sqlite_only = pytest.mark.parametrize("tower", ["sqlite"], indirect=True)


def listed(tower, *flags):
    return {run["sandbox"]: run for run in json.loads(tower("ps", "--json", *flags).stdout)}


def pick(entries, *names):
    return [tuple(entry.get(name) for name in names) for entry in entries]


def test_the_report_is_whole_after_a_restart_and_stays_so(tower, begin, provider):
    run, other = begin(tower), begin(tower)
    assert run.send("POST", CHAT) == other.send("POST", CHAT) == 200
    assert run.send("CONNECT", f"{provider.name}:{provider.port}") == 200
    for _ in range(25):  # More than get a row each.
        assert run.send("CONNECT", "no.test:443") == "host_not_allowed"
    tower.down("governor")
    tower.up("governor")
    wait_for(lambda: other.send("GET", "/proxy/echo/") == 200, "the gateway to reconnect")
    assert run.send("POST", CHAT, token="wrong") == "invalid_token"
    wait_for(lambda: run.send("POST", CHAT) == 200, "each of its threads to reconnect")
    tower.call("governor", "audit.append", events=[
        {"event": event, "sandbox": run.id, "operator": "default", **fields} for event, fields in [
            ("kernel.drop", {"layer": "bpf", "protocol": "tcp", "address": "198.51.100.9",
                             "port": 25, "count": 2, "pid": 7}),
            ("kernel.drop", {"layer": "bpf", "protocol": "tcp", "address": "198.51.100.9",
                             "port": 25, "count": 1, "pid": 8}),
            ("run.disarmed", {"path": "/w/.git/hooks/x", "what": "a hook", "kept": "/w/kept"})]])
    assert listed(tower)[run.id]["state"] == "running"

    limits = [{"limit": "memory", "value": 1 << 30}]
    report = run.call("run.end", exit=137, why="stopped by ann", limits=limits,
                      hidden=[{"path": f"/w/{n}/.env", "what": "a secret"} for n in range(20)],
                      refused_user_namespaces=True)["result"]
    assert (report["input_tokens"], report["output_tokens"]) == (160, 80)
    assert pick(report["hosts"], "host", "provider", "count", "input_tokens") == [
        (provider.name, "echo", 2, 160), (provider.name, None, 1, 0)]
    assert [each for each in pick(report["refusals"], "reason", "count")
            if each[0] != "enforcement_unavailable"] == [
        ("host_not_allowed", 25), ("invalid_token", 1)]
    assert pick(report["drops"], "address", "count") == [("198.51.100.9", 3)]
    assert pick(report["disarmed"], "path", "kept") == [("/w/.git/hooks/x", "/w/kept")]
    assert pick([report], "exit", "why", "limits", "program") == [
        (137, "stopped by ann", limits, "agent")]

    assert list(listed(tower)) == [other.id]
    assert pick(listed(tower, "--all").values(), "state", "exit") == [
        ("ended", 137), ("running", None)]
    filler = [{"event": "admin.action", "actor": "test"}] * 1000
    for _ in range(10):  # So that only the summaries point to the run.
        assert "result" in tower.call("governor", "audit.append", events=filler)
    tower.down()
    assert json.loads(tower("show", run.id, "--json").stdout) == report
    shown = tower("show", run.id).stdout
    for part in ["160 in, 80 out", "no.test:443  host_not_allowed (25 times)", "stopped by ann",
                 "198.51.100.9:25", "kept as /w/kept", "limits.memory", "/work/site",
                 "and 4 more. To share one: --ro /w/0/.env", "user namespace"]:
        assert part in shown
    assert "intact" in tower("log", "--verify").stdout


def test_every_way_of_telling_the_end_gives_one_row(tower, begin):
    together, agent_first, orphan = begin(tower), begin(tower), begin(tower)
    [started] = tower.rows(event="run.started", sandbox=together.id)
    assert pick([started], "operator", "user", "program", "workdir") == [
        ("default", "ann", "agent", "/work/site")]

    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda name: together.call(name, exit=3), ["run.end", "sandbox.end"] * 4)
    assert [reply["result"].get("exit") for reply in replies] == [3, None] * 4

    agent_first.call("sandbox.end", exit=0, time=1_800_000_000_000_000)
    assert agent_first.call("run.end", exit=0)["result"]["ended"].startswith("2027-01-15T08:00:00")
    tower.kill("governor")
    for run in orphan, orphan, together:
        assert "result" in run.call("sandbox.end")

    assert pick(together.ends() + agent_first.ends() + orphan.ends(), "exit", "why") == [
        (3, None), (0, None), (None, "its keeper died")]
    assert listed(tower) == {} and tower("token", "list", "--json").stdout.strip() == "[]"


@sqlite_only
def test_a_run_that_a_power_cut_took_ends_by_itself(tower, begin, tmp_path):
    run, boot_id = begin(tower), "/proc/sys/kernel/random/boot_id"
    tower.down()
    (tmp_path / "boot").write_text("00000000-0000-4000-8000-000000000001\n")
    subprocess.run(["mount", "--bind", tmp_path / "boot", boot_id], check=True)
    try:
        tower.up()
    finally:
        subprocess.run(["umount", boot_id], check=True)
    assert listed(tower) == {}
    assert pick(wait_for(run.ends, "its row", timeout=60), "exit", "why") == [
        (None, "the host went down")]
    wait_for(lambda: tower("token", "list", "--json").stdout.strip() == "[]", "its token to die")


@sqlite_only
def test_what_is_open_at_the_end_is_counted_and_no_refusal(tower, begin, provider):
    run, ended = begin(tower), threading.Event()

    def chunks():
        yield b'data: {"usage": {"prompt_tokens": 7, "completion_tokens": 2}}\n\n'
        ended.wait(60)

    provider.routes["/base/stream"] = lambda exchange: exchange.stream(
        chunks(), headers={"Content-Type": "text/event-stream"})
    connection = http.client.HTTPConnection("127.0.0.1", run.port)
    connection.request("POST", "/proxy/echo/stream", headers={"x-api-key": run.token})
    reply = connection.getresponse()
    assert reply.readline().startswith(b"data:")
    report = run.call("run.end", exit=0)["result"]
    ended.set()
    assert (report["input_tokens"], report["refusals"]) == (7, [])


@sqlite_only
def test_a_long_run_is_read_in_turns_and_its_lists_are_bounded(tower, begin):
    run = begin(tower)
    tamper = [{"event": "kernel.tamper", "sandbox": run.id}] * 1000
    assert run.send("POST", CHAT) == 200
    for _ in range(21):
        assert "result" in tower.call("governor", "audit.append", events=tamper)
    tower.call("governor", "audit.append", events=[
        {"event": "run.disarmed", "sandbox": run.id, "path": f"/w/{n}"} for n in range(1000)])
    assert run.send("POST", CHAT) == 200
    report = run.call("run.end", exit=0)["result"]
    assert (report["input_tokens"], report["program"]) == (160, "agent")
    assert sum(each["count"] for each in report["disarmed"]) == 1000 > len(report["disarmed"])


@sqlite_only
def test_the_runtime_s_words_stay_text(tower, begin):
    run = begin(tower, program="a\x1b]52;c;?\x07\nb")
    for command in ["ps"], ["show", run.id], ["log"]:
        assert "a\\x1b]52;c;?\\x07\\x0ab" in tower(*command).stdout
    assert "`tower ps --all`" in tower("show", "nothing", check=False).stderr


@sqlite_only
def test_no_name_keeps_a_disarmed_file_out_of_the_log(tower, begin):
    run, name = begin(tower), "/w/" + '\x01"é' * 1000
    assert "result" in tower.call("governor", "audit.append", events=[
        {"event": "run.disarmed", "sandbox": run.id, "path": name, "kept": name, "what": name}])
    [row] = tower.rows(event="run.disarmed")
    assert row["path"].startswith('/w/\\x01"é') and row["path"].endswith("...")
