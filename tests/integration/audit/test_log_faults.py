"""No request leaves without its row, and no sender can fill the log."""

import contextlib
import itertools
import json
import sqlite3
import subprocess

import pytest

from support.sandbox import python
from support.traffic import assert_all_sent_are_logged, steady_calls
from support.waiting import wait_for


def count(rows):
    return sum(row.get("count", 1) for row in rows)


@pytest.mark.parametrize("sync", ["second", "always"])
def test_rows_survive_a_kill_under_load(start, provider, sync):
    tower = start(audit={"sync": sync})
    with steady_calls(tower, provider) as wait_for_traffic:
        for _ in range(3):
            wait_for_traffic()
            tower.kill("governor")
    assert_all_sent_are_logged(tower, provider)


@pytest.fixture
def small_disk(instance):
    folder = instance.dir / "state/governor"
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m,mode=700", "tmpfs", folder], check=True)
    yield folder
    instance.down()
    subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_denies_until_there_is_room(start, instance, small_disk, provider):
    tower = start(instance)
    token, numbers = tower.token(), itertools.count()

    def call():
        return tower.request("GET", f"/proxy/echo/{next(numbers)}", token)

    assert call().status == 200
    with contextlib.suppress(OSError):
        (small_disk / "ballast").write_bytes(bytes(8 << 20))
    wait_for(lambda: call().getheader("Tower-Error") == "enforcement_unavailable", "a refusal")
    assert "is full" in tower("status").stdout
    assert tower.rows(verdict="allow"), "the log can still be read"

    (small_disk / "ballast").unlink()
    wait_for(lambda: call().status == 200, "service to return")
    tower.wait_rows(verdict="deny", reason="enforcement_unavailable")
    assert_all_sent_are_logged(tower, provider)


def test_a_locked_database_denies_and_leaves_no_false_allow(start, provider):
    tower = start()
    token = tower.token()
    database = sqlite3.connect(tower.dir / "state/governor/tower.db", isolation_level=None)
    database.execute("BEGIN IMMEDIATE")
    assert tower.request("GET", "/proxy/echo/x", token).status == 403
    assert "result" in tower.call("governor", "status"), "the governor's loop goes on"
    database.close()
    wait_for(lambda: tower.rows(verdict="deny") and not tower.rows(verdict="allow"), "the refusal")
    assert provider.requests == []
    wait_for(lambda: tower.request("GET", "/proxy/echo/x", token).status == 200, "service")


def test_a_database_that_is_moved_away_denies_until_it_is_back(start, provider):
    tower = start()
    token, numbers = tower.token(), itertools.count()
    database = tower.dir / "state/governor/tower.db"

    def status():
        return tower.request("GET", f"/proxy/echo/{next(numbers)}", token).status

    away = database.rename(database.with_name("away"))
    wait_for(lambda: status() == 403, "a refusal")
    assert "was moved or deleted" in tower("status").stdout
    assert tower("log", "--verify", check=False).returncode == 1
    away.rename(database)
    wait_for(lambda: status() == 200, "service to return")
    assert_all_sent_are_logged(tower, provider)


def test_a_sandbox_cannot_push_rows_out_of_a_small_log(start, workdir):
    tower = start(audit={"max_size": "512KiB"}, services=())
    flood = python("""
        import collections, http.client, json, os, urllib.parse
        gateway = urllib.parse.urlsplit(os.environ["TOWER_GATEWAY"]).netloc
        token = open(os.environ["NAIVE_RUNTIME_TOKEN_FILE"]).read().strip()
        connection, statuses = http.client.HTTPConnection(gateway), collections.Counter()
        for number in range(int(os.sys.argv[1])):
            for name in "echo", "unlisted":
                connection.request("GET", f"/proxy/{name}/{number}/{'x' * 900}",
                                   headers={"Authorization": f"Bearer {token}"})
                reply = connection.getresponse()
                reply.read()
                statuses[reply.status] += 1
        print(json.dumps(statuses))
    """)

    def statuses(rounds):
        return json.loads(tower("run", "--operator", "trial", "--", *flood, rounds,
                                cwd=workdir).stdout)

    seen = statuses(600)  # Over twice `max_size`, if each had its row.
    assert 50 < seen["200"] < 100 and seen["429"] == 600 - seen["200"]
    rows = tower.rows(event="activity.logged")
    assert count(rows) == 1200 and len(rows) < 200
    assert statuses(1)["200"] == 1, "the next sandbox has a quota of its own"
    tower.down()
    assert (tower.dir / "state/governor/tower.db").stat().st_size < 512 * 1024
    assert tower.rows()[0]["seq"] == 1


def test_a_flood_of_refusals_is_counted_in_few_rows(start):
    tower = start()
    credentials = {"Proxy-Authorization": f"Bearer {tower.token()}"}
    for _ in range(300):
        assert tower.request("CONNECT", "no.test:443", headers=credentials).status == 403
    rows = tower.rows(host="no.test")
    assert count(rows) == 300 and len(rows) < 100


def test_past_its_quota_one_operator_is_limited(start):
    tower = start(audit={"row_quota": 5})
    token = tower.token("trial")
    replies = [tower.request("GET", "/proxy/echo/x", token) for _ in range(7)]
    assert [reply.status for reply in replies] == [200] * 5 + [429] * 2
    assert int(replies[-1].getheader("Retry-After")) > 0
    assert tower.request("GET", "/proxy/echo/x", tower.token()).status == 200


def test_retention_follows_a_reload(start):
    tower = start()
    assert tower.rows()
    tower.config["audit"] = {"max_age": "1s"}
    tower.reload()
    wait_for(lambda: {row["event"] for row in tower.rows()} == {"log.trimmed"}, "retention")
    assert tower.rows(limit="max_age", first_seq=1)
    assert "Retention has removed" in tower("log", "--verify").stdout


def test_libpq_is_not_loaded_for_sqlite(start):
    with open(f"/proc/{start().pid('governor')}/maps") as maps:
        loaded = maps.read()
    assert "libsqlite3" in loaded and "libpq" not in loaded
