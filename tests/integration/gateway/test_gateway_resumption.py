"""A TLS session spares the check of a certificate, so it must never stand for another's."""

import pytest

from support.instance import SECRET
from support.network import add_host_name
from support.pki import Authority


@pytest.fixture
def resumed(site):
    """resumed(name) calls that provider on a new upstream connection."""
    def answer(exchange):
        exchange.reply([exchange.connection.session_reused], headers={"Connection": "close"})

    def call(name):
        reply = site.call("GET", f"/proxy/{name}/session")
        return reply.refusal if reply.status != 200 else b"true" in reply.body

    site.provider.routes["/session"] = answer
    return call


def resumes_in_time(resumed, name):
    """Each worker has sessions of its own."""
    return any(resumed(name) is True for _ in range(70))


def test_a_session_is_resumed_until_a_reload(site, resumed):
    site.add_provider("first", site.provider.url)
    assert resumed("first") is False and resumes_in_time(resumed, "first")
    site.tune(connect_timeout="14s")
    assert resumed("first") is False


@pytest.mark.parametrize("difference", ["roots", "name"])
def test_a_session_is_not_lent_to_a_provider_that_would_refuse_the_server(site, resumed, tmp_path,
                                                                          difference):
    add_host_name("alias.test", site.remote.address)
    stranger = site.tower.dir / "stranger.pem"
    stranger.write_bytes(Authority(tmp_path).certificate.read_bytes())
    site.add_provider("first", site.provider.url)
    if difference == "roots":
        site.add_provider("second", site.provider.url, SECRET, ca_file=str(stranger))
    else:
        site.add_provider("second", f"https://alias.test:{site.provider.port}")
    assert resumes_in_time(resumed, "first")
    assert {resumed("second") for _ in range(8)} == {(502, "upstream_failed")}
