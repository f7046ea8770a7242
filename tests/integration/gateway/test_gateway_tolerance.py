"""Upstreams and name servers that are ordinary, and not quite right."""

import subprocess

import pytest

from support.name_server import NameServer
from support.pki import NEW_KEY, Authority
from support.provider import Provider

OK = "HTTP/1.1 200 OK\r\n"
LENGTH = "Content-Length: 2\r\n"


def answering(reply):
    def serve(wire):
        while wire.read_head():
            wire.send(reply)
    return serve


@pytest.mark.parametrize("reply, field, connections", [
    (f"{OK}X-A: b c\r\n{LENGTH}\r\nhi", "b c", 1),
    (f"{OK}X-A : b c\r\n{LENGTH}\r\nhi", "b c", 2),
    (f"{OK}X-A: b\r\n\t c\r\n{LENGTH}\r\nhi", "b c", 2),
    (f"{OK}{LENGTH}{LENGTH}\r\nhi", None, 2),
    (f"{OK}Content-Length: 2, 2\r\n\r\nhi", None, 2),
    (f"{OK}Transfer-Encoding: chunked\r\n\r\n2  \r\nhi\r\n0 \r\n\r\n", None, 2),
    (f"{OK}Content-Encoding: none\r\n{LENGTH}\r\nhi", None, 2),
], ids=["clean", "blank", "folded", "repeated", "listed", "padded", "none"])
def test_an_untidy_reply_is_passed_on_clean_and_ends_its_connection(site, reply, field,
                                                                    connections):
    server = site.raw_provider(answering(reply))
    with site.wire() as wire:  # One, since each worker has a pool of its own.
        replies = [wire.send(site.head("GET", "/proxy/raw/")).reply() for _ in range(2)]
    for got in replies:
        assert (got.status, got.body, got.headers["X-A"]) == (200, b"hi", field)
        assert len(got.headers.get_all("Content-Length", [])) <= 1
        assert "Content-Encoding" not in got.headers
    assert server.connections == connections


@pytest.mark.parametrize("fields", [
    f"{LENGTH}Content-Length: 3\r\n", f"{LENGTH}Transfer-Encoding : chunked\r\n",
    f"{LENGTH} 0\r\n", f" folded\r\n{LENGTH}", f"X A: b\r\n{LENGTH}"])
def test_an_ambiguous_reply_is_still_refused(site, fields):
    site.raw_provider(answering(f"{OK}{fields}\r\nhi"))
    assert site.call("GET", "/proxy/raw/").refusal == (502, "upstream_failed")


@pytest.mark.parametrize("fields, body", [
    (["X-A : b"], ""), (["X-A: b", " c"], ""), (["Content-Length: 0"] * 2, ""),
    (["Transfer-Encoding: chunked"], "2 \r\nhi\r\n0\r\n\r\n")])
def test_requests_stay_strict(site, fields, body):
    with site.wire() as wire:
        wire.send(site.head("POST", "/proxy/echo/x", *fields) + body)
        assert wire.reply().refusal == (400, "bad_request")


def test_an_intermediate_alone_is_trusted_and_its_sibling_is_not(site, remote, tmp_path):
    def intermediate(name):
        (tmp_path / name).mkdir()
        made = Authority(tmp_path / name)
        subprocess.run(["openssl", "req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-CA",
                        site.authority.certificate, "-CAkey", site.authority.key, "-keyout",
                        made.key, "-out", made.certificate], check=True, capture_output=True)
        return made

    issuer, sibling = intermediate("issuer"), intermediate("sibling")
    with Provider(remote, issuer, "issued.test") as server:
        for name, trusted, status in ("own", issuer, 200), ("sibling", sibling, 502):
            site.add_provider(name, server.url, ca_file=str(trusted.certificate))
            assert site.call("GET", f"/proxy/{name}/").status == status


def test_a_name_server_that_drops_queries_for_ipv6_costs_no_timeout(site, remote):
    """c-ares would try again after two seconds."""
    site.tune(connect_timeout="1500ms")
    site.allow("slow.test", site.provider.port)
    with NameServer() as names:
        names.addresses["slow.test"], names.drops_ipv6 = [remote.address], True
        assert site.call("CONNECT", f"slow.test:{site.provider.port}").status == 200
