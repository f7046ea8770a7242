"""A copy of the log gets every row and every outcome, and every request has an outcome."""

import contextlib
import json
import queue
import sqlite3
import subprocess
import threading

import pytest

from support.journal import Journal
from support.waiting import keep_clear_of_midnight, wait_for


@contextlib.contextmanager
def follower(tower, *flags):
    rows = []
    with subprocess.Popen(tower.command("log", "--follow", *flags), text=True,
                          stdout=subprocess.PIPE) as process:
        reader = threading.Thread(target=lambda: [rows.append(json.loads(line))
                                                  for line in process.stdout])
        reader.start()
        try:
            yield rows
        finally:
            process.kill()
            reader.join()


@contextlib.contextmanager
def slow_call(site):
    events = queue.Queue()
    site.provider.routes["/base/slow"] = lambda exchange: exchange.stream(iter(events.get, None))
    with site.start("GET", "/proxy/echo/slow") as wire:
        wire.reply(with_body=False)
        yield
        events.put(None)
        assert wire.read_chunk() == b""


def slow(rows):
    return [(row["event"], row.get("status")) for row in rows if row.get("target") == "/slow"]


def test_a_follower_gets_the_outcome_of_a_long_call(own_site):
    with follower(own_site.tower, "--json") as rows:
        with slow_call(own_site):
            wait_for(lambda: slow(rows), "the row")
        wait_for(lambda: len(slow(rows)) > 1, "the outcome")
    assert slow(rows) == [("activity.logged", None), ("activity.ended", 200)]
    assert len({row["seq"] for row in rows if row.get("target") == "/slow"}) == 1


def test_a_cursor_file_resumes_with_no_row_lost_or_repeated(own_site, tmp_path):
    tower, copy = own_site.tower, []

    def collect():
        printed = tower("log", "--json", "--cursor-file", tmp_path / "cursor").stdout
        copy.extend(map(json.loads, printed.splitlines()))
        return slow(copy)

    with slow_call(own_site):
        wait_for(collect, "the row")
    tower.wait_rows(target="/slow", status=200)
    tower.kill("governor")
    tower.token()
    assert collect() == collect() == [("activity.logged", None), ("activity.ended", 200)]
    assert [row["seq"] for row in copy if row["event"] != "activity.ended"] == [
        row["seq"] for row in tower.rows()]

    (tmp_path / "cursor").write_text("my notes")
    refused = tower("log", "--cursor-file", tmp_path / "cursor", check=False)
    assert "not a cursor file" in refused.stderr and (tmp_path / "cursor").read_text() == "my notes"


def test_the_journal_gets_a_copy(own_site, tmp_path):
    tower, flags = own_site.tower, ["--journal", "--node", "self", "--cursor-file", tmp_path / "c"]
    assert "systemd-journald" in tower("log", *flags, check=False).stderr
    with contextlib.closing(Journal()) as journal, follower(tower, *flags):
        wait_for((tmp_path / "c").exists, "the first page")
        tower.down("governor")
        own_site.call("CONNECT", "refused.test:443")
        tower.up("governor")
        tower.wait_rows(host="refused.test")
        rows = tower.rows()
        wait_for(lambda: rows == [json.loads(entry["MESSAGE"]) for entry in
                                  journal.entries("SYSLOG_IDENTIFIER=tower-audit")], "the copy")


@pytest.mark.parametrize("end", ["stop", "kill gateway", "kill both", "stop governor"])
def test_a_stream_that_is_cut_says_so_and_is_charged(own_site, end):
    keep_clear_of_midnight()
    site, tower, events = own_site, own_site.tower, queue.Queue()
    site.provider.routes["/base/chat"] = lambda exchange: exchange.stream(
        iter(events.get, None), headers={"Content-Type": "text/event-stream"})
    events.put(b'data: {"type":"message_start","message":{"usage":{"input_tokens":700}}}\n\n')

    def usage():
        return tower("usage", "--json").stdout
    with site.start("POST", "/proxy/echo/chat", body=b'{"model":"m"}') as wire:
        wire.reply(with_body=False)
        assert wire.read_chunk()
        if end == "stop":
            tower.down()
        elif end == "stop governor":
            tower.down("governor")
            assert wire.closes()
        else:
            with contextlib.closing(sqlite3.connect(tower.dir / "state/governor/tower.db")) as db:
                wait_for(lambda: db.execute("SELECT 1 FROM counter WHERE amount = 700").fetchall(),
                         "the charge to be stored")
            if end == "kill both":
                tower.kill("governor")
            tower.kill("gateway")
    tower.up()
    [row] = wait_for(lambda: [row for row in tower.rows(target="/chat") if row.get("reason")],
                     "an outcome")
    assert row["verdict"] == "allow"
    assert row["reason"] == ("enforcement_unavailable" if end == "stop governor" else "interrupted")
    assert '"input_tokens": 700' in usage()
    tower("log", "--verify")


def test_refusals_made_while_the_governor_is_away_outlive_a_crash(own_site):
    own_site.tower.down("governor")
    for _ in range(3):
        assert own_site.call("CONNECT", "spooled.test:443").status == 403
    own_site.tower.kill("gateway")
    own_site.tower.up("governor")
    [row] = own_site.tower.wait_rows(host="spooled.test")
    assert row["count"] == 3
