"""A stall refuses what is new, and cuts nothing that is open."""

import json
import socket
import subprocess
import threading

import pytest

from support.faults import frozen, frozen_disk, last_for
from support.gateway_site import Site
from support.open_work import OpenWork
from support.waiting import wait_for

PAUSE = 1.5
PAST_THE_LIMIT = 5


def assert_survives(work):
    wait_for(lambda: work.next_reply().status == 200, "service to return")
    work.assert_alive()


@pytest.mark.parametrize("length", [PAUSE, PAST_THE_LIMIT])
def test_a_pause_of_the_host(own_site, length):
    work = OpenWork(own_site)
    with frozen(*map(own_site.tower.pid, ["gateway", "governor", "vaultd", "agent"])):
        last_for(length)
    assert_survives(work)


def test_a_frozen_disk(own_site):
    work = OpenWork(own_site)
    own_site.tune(governor_timeout="500ms")
    with frozen_disk(own_site.tower.pid("governor"), own_site.tower.pid("gateway")):
        assert work.next_reply().refusal == (403, "enforcement_unavailable")
        last_for(PAUSE)
    assert_survives(work)


@pytest.mark.parametrize("how", ["kill", "down"])
def test_a_quick_restart_of_the_governor(own_site, how):
    tower, work = own_site.tower, OpenWork(own_site)
    getattr(tower, how)("governor")
    tower.up("governor")
    assert_survives(work)
    last_for(PAST_THE_LIMIT)
    work.assert_alive()

    work.events.put(None)
    [row] = tower.wait_rows(target="/s", status=200)
    assert not row.get("reason")
    tower("token", "revoke", own_site.token)
    assert work.tunnel.closes()


def test_what_is_open_is_judged_again_when_the_governor_returns(own_site):
    tower, work = own_site.tower, OpenWork(own_site)
    tower.down("governor")
    own_site.profile["connect"].pop()
    tower.configure()
    tower.up()
    assert work.tunnel.closes()
    work.events.put(b"still here")
    assert work.stream.read_chunk() == b"still here"


def test_a_quick_restart_of_postgresql(start, postgres, provider, remote):
    site = Site(start(store=postgres.new_store()), provider, remote)
    work = OpenWork(site)
    with postgres.stopped():
        assert work.next_reply().refusal == (403, "enforcement_unavailable")
    assert_survives(work)
    site.close()


def test_a_second_database_host_is_reached_behind_a_frozen_one(start, postgres):
    store = postgres.new_store()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = store["url"].replace("@", f"@127.0.0.1:{silent.getsockname()[1]},")
        tower = start(store={**store, "url": url + "?connect_timeout=2"})
        token = wait_for(lambda: tower("token", "create", "default", check=False).stdout.strip(),
                         "the store", 60)
        wait_for(lambda: tower.request("GET", "/proxy/echo/x", token).status == 200, "service", 60)


@pytest.mark.slow
def test_the_revocation_of_100000_tokens_of_another_operator(own_site):
    tower, count = own_site.tower, 100000
    line = json.dumps({"id": 1, "method": "token.create", "params": {"operator": "trial"}}) + "\n"
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(tower.socket_path("governor")))
        threading.Thread(target=connection.sendall, args=[line.encode() * count]).start()
        with connection.makefile() as replies:
            tokens = [json.loads(replies.readline())["result"]["token"] for _ in range(count)]

    work, revoked = OpenWork(own_site), tokens[::9999]
    assert {own_site.call("GET", "/v1/x", token=each).status for each in revoked} == {200}
    tower("token", "revoke", "--operator", "trial")
    work.assert_alive()
    assert {own_site.call("GET", "/v1/x", token=each).status for each in revoked} == {401}


def test_down_lets_a_running_call_finish(own_site):
    work = OpenWork(own_site)
    own_site.tune(stop_timeout="60s")
    with subprocess.Popen(own_site.tower.command("down")) as down:
        assert work.idle.closes() and work.tunnel.closes()
        work.events.put(b"the rest")
        assert work.stream.read_chunk() == b"the rest" and down.poll() is None
        work.events.put(None)
        assert work.stream.read_chunk() == b""
    assert down.returncode == 0
    [row] = own_site.tower.rows(target="/s")
    assert row["status"] == 200 and not row.get("reason")
