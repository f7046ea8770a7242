"""Several instances on one PostgreSQL, and the way there from SQLite."""

import contextlib
import json
import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.postgres import PASSWORD
from support.traffic import assert_all_sent_are_logged, steady_calls
from support.waiting import wait_for


def outcome(tower, token):
    reply = tower.request("GET", "/proxy/echo/x", token)
    return reply.getheader("Tower-Error") or reply.status


def open_tunnel(tower, token, provider):
    connection = tower.connection()
    connection.set_tunnel(provider.name, provider.port, {"Proxy-Authorization": f"Bearer {token}"})
    connection.connect()
    return provider.authority.client_context().wrap_socket(connection.sock,
                                                           server_hostname=provider.name)


def assert_closes(tunnel):
    with contextlib.suppress(ConnectionResetError):
        assert tunnel.recv(1) == b""


def test_two_instances_share_a_revocation_a_budget_and_the_log(start, postgres, provider):
    store = postgres.new_store()
    budget = {"limits": {"tokens_per_day": 100}}
    a, b = (start(store={**store, "node": name}, profile=budget) for name in "ab")
    token = a.token()
    wait_for(lambda: outcome(b, token) == 200, "b to know a's token")
    with open_tunnel(a, token, provider) as tunnel:
        b("token", "revoke", "--operator", "default")
        assert_closes(tunnel)
    wait_for(lambda: outcome(a, token) == "invalid_token", "a to know of the revocation")

    token = b.token()
    provider.routes["/base/chat"] = lambda exchange: exchange.reply(
        {"usage": {"prompt_tokens": 80, "completion_tokens": 40}})
    wait_for(lambda: outcome(a, token) == 200, "a to know b's token")
    assert b.request("POST", "/proxy/echo/chat", token, b"{}").status == 200
    wait_for(lambda: outcome(a, token) == "budget_exceeded", "a to know what b spent")

    assert {row["node"] for row in a.rows(verdict="allow")} == {"a", "b"}
    for tower in a, b:
        assert "intact" in tower("log", "--verify").stdout
    assert PASSWORD not in a.logs()


def test_hosts_of_one_name_share_grants_and_approvals(start, postgres, provider):
    store = {**postgres.new_store(), "node": "cloned"}
    profile = {"connect": [], "providers": [{"name": "echo", "approve": True}]}
    a, b = (start(store=store, profile=profile) for _ in range(2))
    token, place = a.token(), f"{provider.name}:{provider.port}"

    def connect():
        return a.request("CONNECT", place, headers={"Proxy-Authorization": f"Bearer {token}"})

    assert connect().status == 403
    b("allow", place, "--operator", "default")
    wait_for(lambda: a("explain", "--operator", "default", place, check=False).returncode == 0,
             "a to know b's grant")
    open_tunnel(a, token, provider).close()

    with ThreadPoolExecutor() as pool:
        held = pool.submit(outcome, a, token)
        [waiting] = wait_for(lambda: b.call("governor", "approval.list")["result"]["approvals"],
                             "b to list a's request")
        assert provider.requests == []
        b("approve", waiting["id"])
        assert held.result() == 200


def test_a_request_decided_while_its_host_is_dead_still_gets_its_row(start, postgres):
    store, profile = postgres.new_store(), {"providers": [{"name": "echo", "approve": True}]}
    a, b = (start(store={**store, "node": name}, profile=profile) for name in "ab")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(outcome, a, a.token())
        [waiting] = wait_for(lambda: b.call("governor", "approval.list")["result"]["approvals"],
                             "b to list a's request")
        os.kill(a.pid("governor"), signal.SIGSTOP)
        b("approve", waiting["id"])
        a.kill("governor")
        assert held.result() == "enforcement_unavailable"
    wait_for(lambda: outcome(a, "twr_unknown") == "invalid_token", "a's next governor")
    [row] = a.wait_rows(operator="default", target="/x")
    assert (row["verdict"], row["reason"]) == ("deny", "enforcement_unavailable")


def test_the_fleet_shows_each_hosts_heartbeat_pins_and_vault(start, postgres):
    store = postgres.new_store()
    a, b = start(store={**store, "node": "a"}), start(store={**store, "node": "b"}, services=())

    def hosts():
        return json.loads(a("status", "--fleet", "--json").stdout)["hosts"]

    def line_of_b():
        return a("status", "--fleet").stdout.splitlines()[-1].split()

    cgroup = Path("/sys/fs/cgroup/fleet-test")
    cgroup.mkdir()
    try:
        b("pin", cgroup, "--allow", f"127.0.0.1:{b.port}")
        wait_for(lambda: hosts()[1].get("pins"), "b's pin", 60)
        assert [(host["node"], host["self"], host["alive"]) for host in hosts()] == [
            ("a", True, True), ("b", False, True)]
        assert line_of_b()[-4:-1] == ["1", "0", "ok"]
    finally:
        b("unpin", cgroup, check=False)
        cgroup.rmdir()

    b.down()
    postgres.sql("UPDATE node SET heartbeat = heartbeat - 60000000 WHERE name = 'b'",
                 store["url"].rpartition("/")[2])
    assert line_of_b()[:2] == ["b", "silent"] and "ago" in line_of_b()


def test_the_database_is_reached_by_name_over_verified_tls(start, postgres, authority, workdir):
    store = postgres.new_store()
    roots = shutil.copy(authority.certificate, workdir)
    store["url"] += f"?sslmode=verify-full&sslrootcert={roots}"
    tower = start(store={**store, "url": store["url"].replace("127.0.0.1", "db.test")})
    token = tower.token()
    assert outcome(tower, token) == 200
    tower.down()
    tower.configure({**tower.config, "store": store})
    tower.up("governor", "gateway")
    assert outcome(tower, token) == "enforcement_unavailable"
    assert "does not match host name" in tower("status").stdout


@pytest.mark.parametrize("fault", ["stopped", "frozen"])
def test_a_lost_database_denies_all_and_service_returns(start, postgres, provider, fault):
    tower = start(store=postgres.new_store())
    token, governor = tower.token(), tower.pid("governor")
    assert outcome(tower, token) == 200
    with open_tunnel(tower, token, provider) as tunnel, getattr(postgres, fault)():
        assert [outcome(tower, token) for _ in range(3)] == ["enforcement_unavailable"] * 3
        wait_for(lambda: not tower.call("governor", "status")["result"]["store"]["available"],
                 "the status to say so")
        assert_closes(tunnel)
    assert len(provider.requests) == 1
    wait_for(lambda: outcome(tower, token) == 200, "service to return", 60)
    wait_for(lambda: len(tower.rows(verdict="allow", path="provider")) == len(provider.requests),
             "a true log")
    tower.wait_rows(verdict="deny", reason="enforcement_unavailable")
    tower("log", "--verify")
    assert tower.pid("governor") == governor


def test_a_change_whose_commit_goes_unanswered_has_a_row(start, postgres):
    store = postgres.new_store()
    tower = start(store=store)
    postgres.sql("""
        CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(6); RETURN NULL; END';
        CREATE CONSTRAINT TRIGGER slow_commit AFTER INSERT ON record INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION linger()""", store["url"].rpartition("/")[2])

    error = tower.call("governor", "grant.create", operator="default", host="late.test")["error"]
    assert error["code"] == "store_unavailable" and "may have been stored" in error["message"]
    wait_for(lambda: tower.call("governor", "grant.list").get("result", {}).get("grants"),
             "the grant to take effect even so", 60)
    [row] = tower.wait_rows(action="grant.create")
    assert "late.test" in row["subject"]


def test_the_governor_may_start_before_its_database(start, postgres):
    tower = start(store=postgres.new_store())
    token = tower.token()
    tower.down("governor")
    with postgres.stopped():
        tower.up("governor")
        assert outcome(tower, token) == "enforcement_unavailable"
        assert "PostgreSQL" in tower("log", check=False).stderr
    wait_for(lambda: outcome(tower, token) == 200, "service to begin", 60)
    tower("log", "--verify")


def test_one_command_moves_an_instance_into_a_fleet(start, postgres):
    store = postgres.new_store()
    resident, tower = start(store=store), start()
    kept, revoked = tower.token(), tower.token("trial")
    tower("token", "revoke", "--operator", "trial")
    assert outcome(tower, kept) == 200
    tower.wait_rows(status=200)
    rows, usage = tower.rows(), tower("usage", "--json").stdout
    config = (tower.dir / "tower.yaml").read_text()

    refused = tower("store", "migrate", store["url"], check=False)
    assert "nothing was moved" in refused.stderr and "password" in refused.stderr
    assert (tower.dir / "tower.yaml").read_text() == config
    assert tower.call("governor", "status")["result"]["store"]["backend"] == "sqlite"

    tower("store", "migrate", store["url"], "--password-file", store["password_file"])
    assert tower.call("governor", "status")["result"]["store"]["backend"] == "postgresql"
    assert tower.rows(node=rows[0]["node"])[:len(rows)] == rows
    assert tower("usage", "--json").stdout == usage
    for each in tower, resident:
        wait_for(lambda: outcome(each, kept) == 200, "the token to work")
        assert outcome(each, revoked) == "invalid_token"
        each("log", "--verify")
    assert "already" in tower("store", "migrate", check=False).stderr


def test_a_store_that_is_already_written_down_is_moved_to_without_arguments(start, postgres):
    tower = start()
    token = tower.token()
    tower.configure({**tower.config, "store": postgres.new_store()})
    assert "store migrate" in tower("reload", check=False).stderr
    tower("store", "migrate")
    assert tower.call("governor", "status")["result"]["store"]["backend"] == "postgresql"
    wait_for(lambda: outcome(tower, token) == 200, "the token to work")
    tower("log", "--verify")


def test_rows_survive_a_crash_of_the_database_under_load(start, postgres, provider):
    tower = start(store=postgres.new_store())
    with steady_calls(tower, provider) as wait_for_traffic:
        wait_for_traffic()
        postgres.stop()
        postgres.start()
        wait_for_traffic()
    assert_all_sent_are_logged(tower, provider)
