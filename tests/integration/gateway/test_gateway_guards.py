"""What a hostile runtime sends, and where it gets. Address classes have unit tests of their own."""

import gzip
import json
import os
import re
import socket
import tempfile
import time
from pathlib import Path

import pytest

from support.instance import SECRET
from support.network import add_host_name, free_port, shell
from support.pki import Authority
from support.provider import Provider
from support.raw_http import Wire, echo_bytes
from support.sandbox import python, unconfined
from support.waiting import wait_for

MASKED = "*" * len(SECRET)


@pytest.mark.parametrize("rest", [
    "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab",
    "Content-Length:\r\n\r\n",
    "Content-Length : 1\r\n\r\na",
    ": nameless\r\n\r\n",
    "A: b\nC: d\r\n\r\n",
    "A: b\r\n folded\r\n\r\n",
    "Transfer-Encoding: chunked\r\n\r\n0x2\r\nab\r\n0\r\n\r\n",
    "Transfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
])
def test_an_ambiguous_request_gets_400_and_a_close(site, rest):
    start = site.head("POST", "/proxy/echo/x")[:-2]
    with site.wire().send(start + rest + site.head("GET", "/proxy/echo/smuggled")) as wire:
        assert wire.reply().refusal == (400, "bad_request")
        assert wire.closes()
    assert site.provider.requests == []


@pytest.mark.parametrize("prefix", ["/proxy/echo", "/v1", "http://provider.test/base"])
@pytest.mark.parametrize("path", ["/ok/../x", "/ok/%2e%2e/x", "/ok/..;/x", "/ok/%00"])
def test_a_dot_segment_goes_nowhere(site, prefix, path):
    assert site.call("GET", prefix + path).refusal == (400, "bad_request")
    assert site.provider.requests == []


def test_a_denied_path_is_denied_in_every_spelling(site):
    site.profile["providers"].append({"name": "echo", "paths": ["/admin/**"], "deny": True})
    site.tower.reload()
    for path in "/admin/x", "/%61dmin/x", "//admin//x", "/admin%2Fx":
        assert site.call("GET", f"/proxy/echo{path}").refusal == (403, "capability_denied")
    assert site.call("GET", "/proxy/echo/other").status == 200
    assert len(site.provider.requests) == 1


def test_trace_is_refused(site):
    assert site.call("TRACE", "/proxy/echo/x").refusal == (403, "capability_denied")
    assert site.provider.requests == []


def test_one_canonical_name_serves_the_rule_the_resolver_and_the_log(site, dns):
    port = site.server(echo_bytes).port
    dns.addresses["spelt.test"] = [site.remote.address]
    site.allow("spelt.test", port)
    assert site.call("CONNECT", f"NO.test.:{port}").refusal == (403, "host_not_allowed")
    assert site.call("CONNECT", f"[no.test]:{port}").refusal == (400, "bad_request")
    assert site.call("CONNECT", f"spelt.test\0.no.test:{port}").refusal == (400, "bad_request")
    assert dns.queries == []
    site.tunnel(f"SPELT.test.:{port}").socket.close()
    assert set(dns.queries) == {"spelt.test"}
    assert [row["host"] for row in site.tower.rows(port=port)] == ["no.test", "spelt.test"]


def test_an_empty_allowlist_denies_everything(site):
    site.profile["connect"] = []
    site.tower.reload()
    assert site.call("CONNECT", f"provider.test:{site.provider.port}").status == 403


def test_a_name_that_leads_to_loopback_needs_private(site):
    server = site.server(echo_bytes, "inner.test", loopback=True)
    site.allow("inner.test", server.port, tls=False)
    site.add_provider("inner", f"https://{server.address}")
    for method, target in (("CONNECT", server.address), ("GET", "/proxy/inner/x"),
                           ("GET", f"http://{server.address}/")):
        assert site.call(method, target).refusal == (403, "private_address")
    assert server.connections == 0
    site.tower.wait_rows(path="connect", host="inner.test", reason="private_address")

    site.profile["connect"][-1]["private"] = True
    site.tower.reload()
    with site.tunnel(server.address) as wire:
        assert wire.send("ping").read(4) == b"ping"


def test_only_checked_addresses_are_dialled(site, dns):
    inner = site.server(echo_bytes, loopback=True)
    dns.addresses["mixed.test"] = ["127.0.0.1", "::1", "::ffff:127.0.0.1", site.remote.address]
    site.allow("mixed.test", inner.port)
    reply = site.call("CONNECT", f"mixed.test:{inner.port}")
    assert reply.refusal == (502, "upstream_failed") and b"Connection refused" in reply.body
    assert inner.connections == 0


def test_the_gateways_own_listener_is_refused_even_with_private(site, dns):
    dns.addresses["self.test"] = ["127.0.0.1"]
    site.allow("self.test", site.tower.port, private=True, tls=False)
    assert site.call("CONNECT", f"self.test:{site.tower.port}").refusal == (403, "private_address")


def test_a_denied_range_holds_for_a_name_that_leads_into_it(site):
    server = site.raw_host(echo_bytes)
    site.tunnel(server.address).socket.close()
    site.allow("198.51.100.0/24", server.port, deny=True)
    assert site.call("CONNECT", server.address).refusal == (403, "host_not_allowed")
    wait_for(lambda: server.connections == 1, "the one connection that was allowed")


def test_the_other_family_is_tried_when_one_is_silent(site, dns):
    server = site.server(echo_bytes)
    silent = "2001:db8:1::99"
    shell(f"ip neighbour replace {silent} lladdr 02:00:00:00:00:99 dev to-remote")
    dns.addresses["both.test"] = [silent, site.remote.address]
    dns.addresses["six.test"] = [site.remote.address6]
    dns.addresses["silent.test"] = [silent]
    site.allow("*.test", server.port, tls=False)
    for name in "both.test", "six.test":
        with site.tunnel(f"{name}:{server.port}") as wire:
            assert wire.send("ping").read(4) == b"ping"
    site.tune(connect_timeout="300ms")
    assert site.call("CONNECT", f"silent.test:{server.port}").refusal == (504, "upstream_timeout")


def test_trouble_with_dns_is_named_and_holds_up_nobody_else(site, dns):
    dns.stalled.add("stalled.test")
    site.allow("*.test", 443)
    site.tune(connect_timeout="2s")
    with site.start("CONNECT", "stalled.test:443") as stalled:
        assert b"does not resolve" in site.call("CONNECT", "absent.test:443").body
        reply = stalled.reply()
    assert reply.refusal == (504, "upstream_timeout") and b"DNS" in reply.body


@pytest.mark.parametrize("fault", ["another name", "another authority", "the system's roots"])
def test_a_certificate_that_does_not_verify_gets_no_credential(site, tmp_path, fault):
    issuer = Authority(tmp_path) if fault == "another authority" else site.authority
    with Provider(site.remote, issuer, "fake.test") as fake:
        add_host_name("real.test", site.remote.address)
        name = "real.test" if fault == "another name" else "fake.test"
        site.add_provider("fake", f"https://{name}:{fake.port}", secret=None)
        if fault == "the system's roots":
            del site.tower.config["providers"]["fake"]["ca_file"]
            site.tower.reload()
        site.tower.set_secret("fake", SECRET)
        reply = site.call("GET", "/proxy/fake/x")
    assert reply.refusal == (502, "upstream_failed") and b"certificate" in reply.body
    assert fake.requests == []


def test_without_a_ca_file_the_systems_roots_are_trusted(own_site):
    tower = own_site.tower
    del tower.config["region_api"]["ca_file"]
    tower.configure()
    tower.down()
    with tempfile.NamedTemporaryFile() as roots:
        Path(roots.name).write_bytes(own_site.authority.certificate.read_bytes())
        os.chmod(roots.name, 0o644)
        tower("up", "--detach", env={**os.environ, "SSL_CERT_FILE": roots.name})
        assert own_site.call("GET", "/v1/x").status == 200


def test_a_provider_that_is_down_is_a_502(site):
    site.add_provider("down", f"https://provider.test:{free_port()}")
    assert site.call("GET", "/proxy/down/x").refusal == (502, "upstream_failed")


def test_an_echoed_credential_is_masked(site):
    def one_byte_at_a_time():
        for byte in f"<{SECRET}>".encode():
            yield bytes([byte])
            time.sleep(0.002)
    filler = os.urandom(50000).hex() + "a" * 5000000
    site.provider.routes.update({
        "/base/head": lambda exchange: exchange.reply(headers={"X-Echo": f"<{SECRET}>"}),
        "/base/chunks": lambda exchange: exchange.stream(one_byte_at_a_time()),
        "/base/gzip": lambda exchange: exchange.reply(
            gzip.compress(f"{filler}<{SECRET}>".encode()), headers={"Content-Encoding": "gzip"}),
    })
    assert site.call("GET", "/proxy/echo/x").json()["headers"]["authorization"].endswith(MASKED)
    assert site.call("GET", "/proxy/echo/head").headers["X-Echo"] == f"<{MASKED}>"
    assert site.call("GET", "/proxy/echo/chunks").body.decode() == f"<{MASKED}>"
    unzipped = site.call("GET", "/proxy/echo/gzip", "Accept-Encoding: br, gzip")
    assert unzipped.body.decode() == f"{filler}<{MASKED}>"
    assert "Content-Encoding" not in unzipped.headers
    assert site.provider.requests[-1].headers.get_all("Accept-Encoding") == ["identity"]

    site.tower.config["providers"]["echo"]["redact"] = False
    site.tower.reload()
    assert site.call("GET", "/proxy/echo/head").headers["X-Echo"] == f"<{SECRET}>"


def test_a_coding_that_cannot_be_read_is_a_502_that_names_it(site):
    site.provider.routes["/base/x"] = lambda exchange: exchange.reply(
        b"opaque", headers={"Content-Encoding": "zstd"})
    reply = site.call("GET", "/proxy/echo/x")
    assert reply.refusal == (502, "upstream_failed") and b"zstd" in reply.body


def test_a_head_may_take_64_kibibytes_and_no_more(site):
    assert site.call("GET", "/proxy/echo/x", f"X-Long: {'a' * 65000}").status == 200
    assert site.call("GET", "/proxy/echo/x", f"X-Long: {'a' * 66000}").refusal == (431, "too_large")
    assert site.call("GET", f"/proxy/echo/{'a' * 66000}").refusal == (414, "too_large")


def test_a_head_must_be_whole_in_time_however_steadily_it_trickles(site):
    site.tune(head_timeout="500ms", idle_timeout="500ms")
    with site.wire() as silent, site.wire().send("GET / HTTP/1.1\r\nX: ") as slow, \
            site.start("GET", "/proxy/echo/x") as idle:
        for _ in range(20):
            slow.send("a")
            time.sleep(0.05)
        assert slow.reply().refusal == (408, "bad_request")
        assert idle.reply().status == 200
        assert slow.closes() and silent.closes() and idle.closes()


def test_a_sandbox_at_its_limit_is_refused_and_another_is_served(site):
    def call(address):
        wires.append(Wire(socket.create_connection(address)))
        return wires[-1].send(site.head("GET", "/proxy/echo/x")).reply()
    wires = []
    site.tune(max_connections_per_sandbox=3)
    with site.listener("greedy") as greedy, site.listener("modest") as modest:
        replies = [call(greedy) for _ in range(50)]
        assert [each.status for each in replies] == [200] * 3 + [429] * 47
        assert b"max_connections_per_sandbox" in replies[3].body
        assert call(modest).status == 200
        wires[0].socket.close()
        wait_for(lambda: call(greedy).status == 200, "the freed place to be given out")
    for wire in wires:
        wire.socket.close()
    site.tower.wait_rows(sandbox="greedy", reason="rate_limited")


def test_the_limit_in_all_is_refused_clearly(site):
    wait_for(lambda: site.gateway_status()["connections"] == 0, "earlier connections to end")
    site.tune(max_connections=2)
    with site.wire(), site.wire():
        reply = site.call("GET", "/proxy/echo/x")
    assert reply.refusal == (429, "rate_limited") and reply.headers["Retry-After"] == "1"


def test_the_control_socket_is_closed_to_a_runtimes_user(site):
    result = unconfined(python("""
        import socket
        with socket.socket(socket.AF_UNIX) as control:
            control.connect("gateway.sock")
            print(control.recv(4096).decode())"""), cwd=site.tower.socket_path("gateway").parent)
    assert json.loads(result.stdout)["error"]["code"] == "forbidden"
    assert "result" in site.tower.call("gateway", "reload")


def test_every_thread_is_unprivileged_and_filtered(site):
    tasks = list(Path(f"/proc/{site.tower.pid('gateway')}/task").iterdir())
    sanitized = "libasan" in (tasks[0] / "maps").read_text()
    assert len(tasks) == 1 + len(os.sched_getaffinity(0)) or len(tasks) == 17
    for task in tasks:
        status = dict(re.findall(r"(\w+):\s+(\S+)", (task / "status").read_text()))
        assert status["Uid"] != "0" and int(status["CapPrm"], 16) == 0
        assert status["NoNewPrivs"] == "1" and (status["Seccomp"] == "2" or sanitized)
