"""The gateway behind a corporate proxy, which alone can resolve names."""

import base64
import contextlib
import socket
import threading
from urllib.parse import quote

import pytest

from support.instance import SECRET
from support.network import add_host_name
from support.raw_http import Wire, echo_bytes

PASSWORD = "Basic " + base64.b64encode(b"tower:p@ss word").decode()


def copy(source, sink):
    with contextlib.suppress(OSError):  # Either end may be closed under it.
        while data := source.socket.recv(1 << 16):
            sink.send(data)


class CorporateProxy:
    """Tunnels every name to the test host, and answers plain HTTP itself."""

    def __init__(self, site, wanted=None):
        self.remote, self.wanted, self.heads = site.remote, wanted, []
        self.url = f"http://{site.server(self.serve, 'proxy.test', loopback=True).address}"

    @property
    def lines(self):
        return [line for line, _ in self.heads]

    def serve(self, wire):
        line, headers = wire.read_head()
        self.heads.append((line, headers))
        method, target, _ = line.split()
        if headers["Proxy-Authorization"] != self.wanted:
            wire.send("HTTP/1.1 407 Who\r\nProxy-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n")
        elif method == "TRACE" or target.endswith("/unreachable"):
            page = f"{headers} mailto:admin?body={quote(str(headers))}"
            wire.send(f"HTTP/1.1 {200 if method == 'TRACE' else 503} Echo\r\nConnection: close\r\n"
                      f"X-Echo: {self.wanted}\r\nContent-Length: {len(page)}\r\n\r\n{page}")
        elif method != "CONNECT":
            wire.send("HTTP/1.1 200 OK\r\nContent-Length: 5\r\nConnection: close\r\n\r\nplain")
        else:
            address = self.remote.address, int(target.rpartition(":")[2])
            with Wire(socket.create_connection(address)) as onward:
                wire.send("HTTP/1.1 200 Connection established\r\n\r\n")
                threading.Thread(target=copy, args=(onward, wire), daemon=True).start()
                copy(wire, onward)


def test_all_three_paths_go_through_it_and_no_name_is_resolved_here(site, dns):
    proxy, port = CorporateProxy(site), site.server(echo_bytes).port
    add_host_name("provider.test")
    site.allow("*.corp.test", port, tls=False)
    site.tune(upstream_proxy=proxy.url)
    assert site.call("GET", "/proxy/echo/x").status == 200
    assert site.call("GET", "/v1/x").status == 200
    with site.tunnel(f"ssh.corp.test:{port}") as wire:
        assert wire.send("ping").read(4) == b"ping"
    assert site.call("GET", f"http://apt.corp.test:{port}/a?b").body == b"plain"
    assert site.call("CONNECT", "no.test:443").status == 403

    assert proxy.lines == [*[f"CONNECT provider.test:{site.provider.port} HTTP/1.1"] * 2,
                           f"CONNECT ssh.corp.test:{port} HTTP/1.1",
                           f"GET http://apt.corp.test:{port}/a?b HTTP/1.1"]
    assert all(list(headers) == ["Host"] for _, headers in proxy.heads)
    assert site.provider.requests[0].headers["Authorization"] == f"Bearer {SECRET}"
    assert dns.queries == []


def test_check_says_whose_job_the_address_check_is(site):
    site.tune(upstream_proxy="http://proxy.test:3128")
    result = site.tower("check")
    assert "the upstream proxy resolves names" in result.stdout + result.stderr


def test_a_literal_address_is_still_checked_here(site):
    proxy, server = CorporateProxy(site), site.server(echo_bytes, loopback=True)
    site.allow("127.0.0.1", server.port)
    site.tune(upstream_proxy=proxy.url)
    assert site.call("CONNECT", f"127.0.0.1:{server.port}").refusal == (403, "private_address")
    assert proxy.heads == []


def test_an_exception_is_dialled_directly(site):
    proxy = CorporateProxy(site)
    site.tune(upstream_proxy={"url": proxy.url, "except": ["*.test"]})
    assert site.call("GET", "/proxy/echo/x").status == 200
    assert proxy.heads == []


@pytest.mark.parametrize("target", ["/proxy/echo/x", "http://apt.test/x"])
def test_its_challenge_is_not_passed_on_as_the_gateways_own(site, target):
    site.allow("apt.test", 80)
    site.tune(upstream_proxy=CorporateProxy(site, PASSWORD).url)
    reply = site.call("GET", target)
    assert reply.refusal == (502, "upstream_failed") and b"407" in reply.body


@pytest.fixture
def site_with_password(own_site, tmp_path):
    site, file = own_site, tmp_path / "proxy"
    file.touch(0o600)
    file.write_bytes(b"tower:p@ss word\r\n")
    site.tower.config["gateway"]["upstream_proxy"] = {
        "url": CorporateProxy(site, PASSWORD).url, "credentials_file": str(file)}
    site.tower.configure()
    assert "only as it starts" in site.tower("reload", check=False).stderr
    site.tower.down()
    site.tower.up()
    site.allow("apt.test", 80)
    return site


def test_its_credentials_come_from_a_file_and_outlast_a_reload(site_with_password):
    site = site_with_password
    assert site.call("GET", "http://apt.test/x").body == b"plain"
    assert site.call("GET", "/proxy/echo/x").status == 200
    assert "Proxy-Authorization" not in site.provider.requests[0].headers


def test_its_credentials_are_masked_where_it_quotes_the_request(site_with_password):
    encoded = PASSWORD.removeprefix("Basic ")
    for method, path in ("TRACE", "/x"), ("GET", "/unreachable"):
        reply = site_with_password.call(method, f"http://apt.test{path}")
        assert reply.headers["X-Echo"] == "Basic " + "*" * len(encoded)
        assert b"Proxy-Authorization" in reply.body and encoded[:8].encode() not in reply.body
