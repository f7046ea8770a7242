"""Who gets an answer from the panel."""

import json
import os
from pathlib import Path

import pytest

from support.instance import SECRET
from support.network import free_port
from support.panel import Panel
from support.provider import Provider
from support.sandbox import Sandbox
from support.vault import write_private

READS = ["status", "hosts", "chain", "activity", "refusals", "grants", "approvals", "usage"]
GRANT = {"operator": "default", "host": "new.test", "port": 443, "ttl_seconds": 3600}


def test_nothing_is_served_without_the_sign_in(tower, panel):
    for key in "", "0" * 64, panel.key[:-1], tower.token():
        bearer = {"Authorization": f"Bearer {key}"}
        for target in "/", f"/?key={key}", "/main.js", "/absent", *(f"/api/{n}" for n in READS):
            assert panel.request(target, **bearer).status == 401, target
        assert panel.request("/api/allow", "POST", json.dumps(GRANT), **bearer).status == 401
    for name in READS:
        reply = panel.api(name)
        assert reply.status == 200 and SECRET.encode() not in reply.body


def test_the_cookie_opens_the_page_but_no_data(panel):
    page = panel.request(f"/?key={panel.key}")
    cookie, *attributes = page.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(attributes) and panel.key not in cookie
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]

    assert panel.request("/", Cookie=cookie).body == page.body
    stolen = {"Cookie": cookie, "Authorization": f"Bearer {cookie.split('=')[1]}"}
    assert panel.request("/api/hosts", **stolen).status == 401


def test_host_and_origin_are_checked(panel):
    for foreign in {"Host": "rebound.test"}, {"Origin": "http://127.0.0.1:3000"}:
        assert panel.api("allow", GRANT, **foreign).status == 403
    assert json.loads(panel.api("grants").body)["grants"] == []
    assert panel.api("allow", GRANT, Origin=f"http://127.0.0.1:{panel.port}").status == 200


def test_bad_calls_are_refused(panel):
    for name, fields, status in [
            ("token.create", {}, 404), ("allow", None, 405), ("hosts", {}, 405), ("allow", [], 400),
            ("allow", {**GRANT, "actor": "x"}, 400), ("allow", {**GRANT, "private": True}, 400),
            ("allow", {**GRANT, "host": "a b"}, 400), ("allow", {"host": "a" * 5000}, 413),
            ("activity?last=x", None, 400), ("activity?host=%ff", None, 400)]:
        reply = panel.api(name, fields)
        assert reply.status == status and json.loads(reply.body)["error"]["message"], name


def test_it_runs_unprivileged(panel):
    status = Path(f"/proc/{panel.process.pid}/status").read_text()
    assert "Uid:\t0\t" not in status and "CapEff:\t0000000000000000" in status


def test_a_lasting_key_comes_as_a_file_and_is_not_printed(tower, tmp_path):
    key = write_private(tmp_path / "sign-in-key", "ab" * 32 + "\n")
    credentials = {**os.environ, "CREDENTIALS_DIRECTORY": str(tmp_path)}
    for flags, environment in (("--key-file", key), None), ((), credentials):
        with Panel(tower, *flags, env=environment) as panel:
            assert "abab" not in panel.url
            assert panel.request("/?key=" + "ab" * 32).status == 200

    key.chmod(0o644)
    assert "open to others" in tower("panel", "--key-file", key, check=False).stderr


def test_it_reaches_the_governor_over_tcp_with_its_own_key(instance, tmp_path):
    right, wrong = (write_private(tmp_path / digit, digit * 64) for digit in "12")
    address = f"127.0.0.1:{free_port()}"
    instance.configure({"governor": {"listen": address, "key_files": {"panel": str(right)}}})
    instance.up("governor")
    for key, status in (right, 200), (wrong, 503):
        with Panel(instance, "--governor", address, "--governor-key-file", key) as panel:
            assert panel.api("usage").status == status


def test_a_taken_port_is_named(tower, panel):
    refused = tower("panel", "--listen", f"127.0.0.1:{panel.port}", check=False)
    assert refused.returncode == 1 and "--listen" in refused.stderr


@pytest.mark.parametrize("address", ["127.0.0.1", "[::1]"])
def test_a_sandbox_cannot_reach_it_even_if_a_rule_allows(tower, remote, workdir, address):
    with Panel(tower, address=address) as panel, Provider(remote, None, "plain.test") as control:
        tower.config["profiles"]["coding"]["connect"] = [
            {"host": panel.address, "port": panel.port, "private": True},
            {"host": "plain.test", "port": control.port}]
        tower.reload()
        fetch = "curl -s -o /dev/null -w '%{http_code}'"
        with Sandbox(tower, workdir) as sandbox:
            assert sandbox(f"{fetch} --noproxy '' {control.url}").stdout == "200"
            assert sandbox(f"{fetch} --noproxy '' '{panel.url}'").stdout == "502"
            assert sandbox(f"{fetch} --noproxy '*' '{panel.url}'").stdout == "502"
        assert panel.request(f"/?key={panel.key}").status == 200


def test_watching_a_flood_does_not_give_it_more_rows(tower, panel):
    credentials = {"Proxy-Authorization": f"Bearer {tower.token()}"}
    for _ in range(60):
        assert tower.request("CONNECT", "no.test:443", headers=credentials).status == 403
        assert panel.api("refusals").status == 200
    rows = tower.rows(host="no.test")
    assert sum(row.get("count", 1) for row in rows) == 60 and len(rows) < 30
