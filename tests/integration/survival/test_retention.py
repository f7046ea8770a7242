"""Retention removes only what it should, says what it removed, and tells when it cannot."""

import contextlib
import json
import sqlite3
import subprocess
import urllib.request

import pytest

from support.faults import Clock, last_for
from support.network import free_port
from support.waiting import DAY, wait_for


def write_rows(tower, token, count):
    """Of about 1 KB each."""
    with contextlib.closing(tower.connection()) as connection:
        for number in range(count):
            connection.request("GET", f"/proxy/echo/{number}/{'x' * 900}",
                               headers={"Authorization": f"Bearer {token}"})
            reply = connection.getresponse()
            reply.read()
            assert reply.status == 200, number


def await_retention(tower, written):
    """Until its rows account for all that is gone. Meanwhile it may overtake `tower log`."""
    def is_done():
        read = tower("log", "--json", "--operator", "trial", check=False)
        rows = [json.loads(line) for line in read.stdout.splitlines()]
        removed = sum(row["rows"] for row in rows if row["event"] == "log.trimmed")
        left = sum(row["event"] == "activity.logged" for row in rows)
        return read.returncode == 0 and removed > written / 2 and removed + left == written
    wait_for(is_done, "retention")


@pytest.mark.parametrize("restart", [False, True])
def test_a_clock_that_is_far_ahead_erases_nothing(start, instance, restart):
    clock = Clock(instance)
    tower = start(instance)
    token = tower("token", "create", "default", "--ttl", "30d").stdout.strip()
    tower("allow", "granted.test", "--operator", "default", "--for", "1h")
    before = tower.rows()
    with clock.shifted(100 * DAY):
        if restart:
            tower.kill("governor")
        wait_for(lambda: tower.request("GET", "/v1/x", token).status == 401, "the clock to count")
        last_for(4)
    assert tower.rows()[:len(before)] == before and not tower.rows(event="log.trimmed")
    assert tower.request("GET", "/v1/x", token).status == 200
    tower("explain", "granted.test")
    tower("log", "--verify")


@pytest.fixture(params=["sqlite", "postgresql"])
def store(request):
    shared = request.param == "postgresql"
    return {"store": request.getfixturevalue("postgres").new_store()} if shared else {}


def test_a_lower_max_size_takes_from_the_largest_and_locks_nobody_out(start, store):
    tower = start(**store)
    quiet, noisy = tower.token(), tower.token("trial")
    for _ in range(3):
        write_rows(tower, quiet, 5)
        write_rows(tower, noisy, 1000)
    tower.config["audit"] = {"max_size": "1MiB"}
    tower.reload()

    await_retention(tower, 3000)
    assert len(tower.rows(operator="default", event="activity.logged")) == 15
    assert {row["operator"] for row in tower.rows(event="log.trimmed")} == {"trial"}
    assert len(tower.rows(operator="trial")) < 1500
    assert tower.rows(action="secret.set")
    assert "intact" in tower("log", "--verify").stdout
    write_rows(tower, quiet, 1)
    wait_for(lambda: tower.request("GET", "/v1/x", noisy).status == 200, "the noisy one's turn")


def test_a_reader_that_retention_overtakes_says_so_and_fails(start):
    tower = start()
    write_rows(tower, tower.token("trial"), 1500)
    with subprocess.Popen(tower.command("log", "--json"), stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as reader:
        assert reader.stdout.readline()  # The pipe holds less than a page.
        tower.config["audit"] = {"max_size": "512KiB"}
        tower.reload()
        await_retention(tower, 1500)
        copy, said = reader.stdout.read(), reader.stderr.read()
    assert reader.returncode == 1 and "retention has removed rows before they were read" in said
    assert '"event": "log.gap"' in copy


def test_a_zeroed_page_shows_wherever_health_does(start):
    address = f"127.0.0.1:{free_port()}"
    tower = start(metrics={"listen": address}, services=())
    write_rows(tower, tower.token("trial"), 300)

    def metrics():
        return urllib.request.urlopen(f"http://{address}/metrics").read().decode()
    assert "tower_store_damaged 0" in metrics()
    tower.down("governor")
    path = tower.dir / "state/governor/tower.db"
    with contextlib.closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        [(offset, size)] = database.execute("""SELECT pgoffset, pgsize FROM dbstat
            WHERE name = 'audit' AND pagetype = 'leaf' LIMIT 1 OFFSET 20""")
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(bytes(size))
    tower.up("governor")

    wait_for(lambda: "is damaged" in tower("status").stdout, "status to say so", 60)
    assert "tower_store_damaged 1" in metrics()
    findings = json.loads(tower("doctor", "--json", check=False).stdout)["findings"]
    assert [each["status"] for each in findings if "damaged" in each["message"]] == ["failure"]
    wait_for(lambda: "damaged" in tower("status", "--fleet").stdout, "the fleet to hear")
