"""`ask: true`: a connection to an unlisted host waits for a person."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.capture import Run
from support.provider import Provider
from support.raw_http import client_hello, echo_bytes
from support.waiting import wait_for

CURL = "curl -sk -o /dev/null -w '%{http_code}\\n'"


@pytest.fixture(autouse=True)
def asking(site):
    site.profile["ask"] = True
    site.tower.config["governor"] = {"approval_timeout": "30s"}
    site.tower.reload()


@pytest.fixture
def unlisted(remote, authority):
    with Provider(remote, authority, "unlisted.test") as server:
        yield server


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as threads:
        yield threads


def questions(site):
    return json.loads(site.tower("approvals", "--json").stdout)


def the_question(site, connections=1):
    [question] = wait_for(lambda: [each for each in questions(site)
                                   if each["connections"] == connections], "a question")
    assert len(questions(site)) == 1
    return question


def test_like_connections_share_one_question_and_once_means_once(site, run, unlisted, pool):
    three = f"{CURL} {unlisted.url} & for _ in 1 2; do {CURL} --noproxy '*' {unlisted.url} & done"
    waiting = pool.submit(run, f"{three}; wait")
    question = the_question(site, connections=3)
    assert (question["host"], question["port"]) == (unlisted.name, unlisted.port)
    assert f"tower approve {question['id']} --for 1h" in site.tower("approvals").stdout
    assert unlisted.connections == 0

    site.tower("approve", question["id"])
    assert waiting.result().stdout.split() == ["200"] * 3
    assert [(row["rule"], row["approver"]) for row in run.rows(verdict="allow")] == [
        ("ask", "root")] * 3

    waiting = pool.submit(run, f"{CURL} {unlisted.url}")
    site.tower("approve", the_question(site)["id"])
    assert waiting.result().stdout.split() == ["200"]


def test_for_a_time_grants_it_and_the_connection_ends_with_the_grant(site, run, pool):
    server = site.server(echo_bytes)
    hello = client_hello(server.name)
    with site.start("CONNECT", server.address) as wire:
        question = the_question(site)
        others = pool.submit(run.do, "talk", server.name, server.port, hello.decode("latin-1"))
        wait_for(lambda: len(questions(site)) == 2, "a question of the run's own")

        site.tower("approve", question["id"], "--for", "1h")
        assert wire.reply().status == 200 and wire.send(hello).read(len(hello)) == hello
        assert "heard" in others.result() and questions(site) == []

        [grant] = json.loads(site.tower("grant", "list", "--json").stdout)
        assert (grant["host"], grant["port"], grant["tls"]) == (server.name, server.port, True)
        assert grant["expires"]
        site.tower("grant", "revoke", grant["id"])
        assert wire.closes()


def test_never_holds_for_that_run_until_it_is_allowed(site, run, unlisted, pool, workdir):
    waiting = pool.submit(run, f"{CURL} --noproxy '*' {unlisted.url}")
    site.tower("deny", the_question(site)["id"])
    assert waiting.result().stdout.split() == ["000"]
    assert run(f"{CURL} {unlisted.url}").stdout.split() == ["000"]
    assert len(run.rows(reason="approval_denied")) == 2 and unlisted.connections == 0
    assert f"allow unlisted.test:{unlisted.port}" in site.tower("show", run.id).stdout

    with Run(site.tower, workdir) as next_run:
        waiting = pool.submit(next_run, f"{CURL} {unlisted.url}")
        the_question(site)
        grant = json.loads(site.tower("allow", f"unlisted.test:{unlisted.port}", "--operator",
                                      "default", "--json").stdout)
        assert waiting.result().stdout.split() == run(f"{CURL} {unlisted.url}").stdout.split()
    site.tower("grant", "revoke", grant["id"])
    assert len(unlisted.requests) == 2


def test_a_question_outlasts_its_first_connection_and_no_more(site, unlisted):
    first, second = (site.start("CONNECT", f"unlisted.test:{unlisted.port}") for _ in range(2))
    asked = the_question(site, connections=2)
    first.reset()
    assert the_question(site, connections=1)["id"] == asked["id"]
    second.reset()
    wait_for(lambda: questions(site) == [], "the question to be withdrawn")


def test_nobody_is_asked_about_what_is_denied_or_a_providers_own(site, run, remote):
    site.tower.config["providers"]["hub"] = {"preset": "github"}
    site.allow("*.denied.test", "any", deny=True)
    assert run.do("look_up", "a.denied.test") == {"error": "no name"}
    for target in "a.denied.test:443", "api.github.com:443", "uploads.github.com:443":
        assert site.call("CONNECT", target).refusal == (403, "host_not_allowed")
    assert run.do("talk", remote.address, 443) == {"error": "EPERM"}


def test_no_answer_is_a_denial_whatever_the_run_is_typed(site, workdir, unlisted):
    site.tower.config["governor"] = {"approval_timeout": "1s"}
    site.tower.reload()
    result = site.tower("run", "--", "curl", "-sk", "--noproxy", "*", unlisted.url, cwd=workdir,
                        input="y\nyes\n", check=False)
    assert result.returncode != 0 and "approval_denied" in result.stderr
    assert unlisted.connections == 0
    assert re.search(f"host: unlisted.test, .*{unlisted.port}", site.tower("suggest").stdout)


def test_plain_http_is_asked_about_once(site, run, remote, pool):
    with Provider(remote, None, "unlisted.test") as server:
        waiting = pool.submit(run, f"{CURL} --noproxy '*' {server.url}")
        question = the_question(site)
        assert question["comm"] == "curl"
        site.tower("approve", question["id"])
        assert waiting.result().stdout.split() == ["200"]


def test_a_rule_that_wants_approval_cannot_be_answered_for_a_time(site, unlisted):
    site.allow("unlisted.test", unlisted.port, approve=True)
    with site.start("CONNECT", f"unlisted.test:{unlisted.port}"):
        [held] = wait_for(lambda: questions(site), "a request")
        refused = site.tower("approve", held["id"], "--for", "1h", check=False)
        assert "Leave out --for" in refused.stderr and len(questions(site)) == 1


def test_explain_says_that_a_person_is_asked(site):
    assert "ask" in site.tower("explain", "unlisted.test", "--operator", "default").stdout
