"""A run's listener says who calls, plain HTTP is held to its host, and its servers are its own."""

import shlex

import pytest

from support.capture import follow_fix
from support.instance import SECRET
from support.network import add_host_name, free_port
from support.provider import Provider
from support.raw_http import echo_bytes
from support.sandbox import PYTHON, unconfined

CURL = "curl -sk -o /dev/null -w '%{http_connect} %{http_code}'"


@pytest.fixture
def plain(site, remote):
    with Provider(remote, None, "plain.test", 80) as server:
        site.allow("plain.test", 80)
        yield server


def test_no_token_is_needed_inside_and_one_is_outside(site, run, plain):
    no_login = f"{CURL} --proxy $TOWER_GATEWAY"
    assert run(f"{no_login} {site.provider.url}").stdout == "200 200"
    assert run(f"{no_login} -u me:mine http://plain.test/").stdout == "000 200"
    assert plain.requests[0].headers["Authorization"].startswith("Basic ")
    assert run(f"{CURL} $TOWER_GATEWAY/proxy/echo/x").stdout == "000 200"
    assert site.provider.requests[-1].headers["Authorization"] == f"Bearer {SECRET}"
    assert {row["token_id"] for row in run.rows(verdict="allow")} == {
        run.rows(event="run.started")[0]["token_id"]}

    assert run(f"{no_login} -U tower:twr_wrong {site.provider.url}").stdout == "407 000"
    assert site.call("CONNECT", f"provider.test:{site.provider.port}", token="").status == 407
    assert site.call("GET", "/proxy/echo/x", token="").status == 401


def test_rules_on_a_body_hold_without_a_token(site, run):
    site.add_provider("llm", site.provider.url, preset="openai")
    site.profile["providers"][-1] = {"name": "llm", "models": ["small"]}
    site.tower.reload()
    url = "$TOWER_GATEWAY/proxy/llm/responses"
    assert [run(f"""{CURL} --json '{{"model": "{model}"}}' {url}""").stdout
            for model in ("small", "large")] == ["000 200", "000 403"]


@pytest.mark.parametrize("way", ["--noproxy '*'", "--proxytunnel"])
def test_plain_http_is_held_to_its_host_on_every_request(site, run, plain, way):
    token = '-H "Authorization: Bearer $NAIVE_RUNTIME_TOKEN"'
    get = f"-s -o /dev/null -w '%{{http_code}} %{{num_connects}},' {way}"
    assert run(f"curl {get} {token} http://plain.test/a --next {get} http://plain.test/b --next "
               f"{get} -H 'Host: other.test' http://plain.test/c").stdout == "200 1,200 0,403 0,"
    assert [(each.target, each.headers["Authorization"]) for each in plain.requests] == [
        ("/a", None), ("/b", None)]
    assert [row["verdict"] for row in run.rows(host="plain.test")] == ["allow", "allow", "deny"]

    run(f"curl {get} -H 'Host: other.test' http://plain.test/d")
    assert len(plain.requests) == 2


def test_a_tunnel_on_the_shared_listener_keeps_its_token_for_plain_http(site, plain):
    with site.tunnel("plain.test:80") as wire:
        for _ in range(2):
            assert wire.send("GET / HTTP/1.1\r\nHost: plain.test\r\n\r\n").reply().status == 200


def test_the_port_of_https_takes_no_plain_http(site, run, remote):
    with Provider(remote, None, "plain.test", 443) as server:
        site.allow("plain.test", 443)
        assert run(f"{CURL} --noproxy '*' http://plain.test:443/").stdout == "000 403"
        assert server.connections == 0


def test_a_refused_http_client_is_told_why(site, run, plain):
    said = run("curl -s --noproxy '*' http://plain.test:81/").stdout
    assert "host_not_allowed" in said and "tower allow plain.test:81" in said


def test_another_protocol_is_refused_with_a_fix_that_works(site, run):
    server = site.server(echo_bytes)
    site.allow(server.name, server.port)
    assert run.do("talk", server.name, server.port, "PING\r\n") == {"error": "ECONNRESET"}
    follow_fix(site.tower, site.tower("show", run.id).stdout)
    assert run.do("talk", server.name, server.port, "PING\r\n")["heard"] == "PING\r\n"


def test_towers_own_listeners_stay_closed(make_instance, start, workdir):
    metrics = free_port()
    instance = make_instance()
    start(instance, {"connect": [{"host": "localhost", "port": "any", "private": True}]},
          services=(), metrics={"listen": f"127.0.0.1:{metrics}"})
    fetch = ["curl", "-s", f"http://127.0.0.1:{metrics}/metrics"]
    assert "# TYPE" in unconfined(fetch).stdout
    assert '"type": "error"' in instance("run", "--", *fetch, cwd=workdir).stdout


def test_the_runs_own_server_is_reached_by_any_local_name(site, run):
    names = ["localhost", "app.localhost", "sandbox", "127.0.0.1", "127.0.0.2", "0.0.0.0", "[::1]"]
    site.allow("localhost", "any", private=True)
    add_host_name("sandbox", site.remote.address)
    fetch = shlex.quote("import sys, urllib.request as web; web.urlopen(sys.argv[1])")
    result = run(f"""set -e
        {PYTHON} -m http.server -b :: 8000 >/dev/null 2>&1 & trap "kill $!" EXIT
        until grep -q ':1F40 .* 0A ' /proc/net/tcp6; do sleep 0.05; done
        for name in {shlex.join(names)}; do
            url=http://$name:8000/; curl -fsS $url; wget -nv -O- $url; {PYTHON} -c {fetch} $url
        done""")
    assert result.returncode == 0, result.stderr
    assert run.rows(path="connect") == []
