"""Which path a request takes, and what upstream then sees of it."""

import base64
import subprocess

import pytest

from support.instance import SECRET
from support.provider import Provider


def test_a_provider_call_is_injected_and_recorded(site):
    reply = site.call("POST", "/proxy/echo/items?a=1", "Anthropic-Beta: x", body=b"hello")
    [seen] = site.provider.requests
    assert reply.status == 200
    assert (seen.method, seen.target, seen.body) == ("POST", "/base/items?a=1", b"hello")
    assert seen.headers.get_all("Authorization") == [f"Bearer {SECRET}"]
    assert seen.headers["Anthropic-Beta"] == "x"
    [row] = site.tower.wait_rows(target="/items", method="POST", status=200)
    assert (row["path"], row["verdict"], row["environment"]) == ("provider", "allow", "production")


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


@pytest.mark.parametrize("header", [
    lambda token: f"Authorization: Bearer {token}",
    lambda token: f"Authorization: token {token}",
    lambda token: f"Authorization: {basic(f'git:{token}')}",
    lambda token: f"Authorization: AWS4-HMAC-SHA256 Credential={token}/20260101/x/s3/aws4_request",
    lambda token: f"Proxy-Authorization: {basic(f'{token}:')}",
    lambda token: f"x-api-key: {token}",
    lambda token: f"x-goog-api-key: {token}",
])
def test_the_token_is_found_in_each_header_and_goes_no_further(site, header):
    reply = site.call("GET", "/proxy/echo/x", header(site.token), token="")
    assert reply.status == 200
    assert sorted(site.provider.requests[0].headers) == ["Accept-Encoding", "Authorization", "Host"]
    assert site.provider.requests[0].headers["Authorization"] == f"Bearer {SECRET}"


def test_the_token_is_taken_out_of_the_query_and_of_any_header(site):
    site.call("GET", f"/proxy/echo/x?a=1&key={site.token}&access_token={site.token}&b=2",
              f"Cookie: session={site.token}", token="")
    [seen] = site.provider.requests
    assert seen.target == "/base/x?a=1&b=2"
    assert site.token not in str(seen.headers)


def test_a_token_in_the_path_reaches_neither_the_provider_nor_the_log(site):
    for header_token in None, "":
        reply = site.call("GET", f"/proxy/echo/twr_x/bot{site.token}/me", token=header_token)
        assert reply.refusal == (400, "bad_request")
    assert site.call("GET", f"/v1/tokens/{site.token}").refusal == (400, "bad_request")
    assert site.call("GET", f"/proxy/to-{site.token}/x").refusal == (404, "unknown_route")
    assert site.provider.requests == []
    site.tower.wait_rows(target="/twr_x/bot", reason="bad_request")
    site.tower.wait_rows(target="/v1/tokens/", reason="bad_request")
    site.tower.wait_rows(provider="to-", reason="unknown_route")
    assert site.token not in site.tower("log", "--json").stdout
    assert site.call("GET", "/proxy/echo/twr_report").status == 200


@pytest.mark.parametrize("target", ["/a%2Fb", "//a//b", "/%61", "/x?", "/x?q=%20+&&", "/", ""])
def test_the_targets_bytes_are_forwarded_unchanged(site, target):
    site.call("GET", f"/proxy/echo{target}")
    assert site.provider.requests[0].target == f"/base{target}"


def test_a_provider_is_also_reached_by_name_and_by_proxied_url(site):
    site.call("GET", "/v1/charges", host=f"ECHO.gateway:{site.tower.port}")
    site.call("GET", f"http://provider.test:{site.provider.port}/base/by-url")
    site.call("GET", "http://provider.test/base/without-port")
    site.call("GET", "http://echo.gateway:1/proxied-name")
    assert [each.target for each in site.provider.requests] == [
        "/base/v1/charges", "/base/by-url", "/base/without-port", "/base/proxied-name"]
    assert {each.headers["Authorization"] for each in site.provider.requests} == {
        f"Bearer {SECRET}"}


def test_a_provider_with_capitals_is_reached_by_its_host_name(site):
    site.add_provider("Stripe", site.provider.url)
    assert site.call("GET", "/v1/charges", host="stripe.gateway").status == 200


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost", "gateway"])
def test_the_gateways_own_url_may_come_in_absolute_form(site, name):
    assert site.call("GET", f"http://{name}:{site.tower.port}/proxy/echo/x").status == 200
    assert site.provider.requests[0].target == "/base/x"


def test_a_foreign_host_is_replaced(site):
    site.call("GET", "/proxy/echo/x", "X-Forwarded-Host: elsewhere.test",
              "Forwarded: host=elsewhere.test", host="elsewhere.test")
    [seen] = site.provider.requests
    assert seen.headers.get_all("Host") == [f"provider.test:{site.provider.port}"]
    assert "elsewhere" not in str(seen.headers)


def test_a_provider_on_port_443_gets_a_host_without_it(site):
    with Provider(site.remote, site.authority, "usual.test", 443) as usual:
        site.add_provider("usual", "https://usual.test:443")
        assert site.call("GET", "/proxy/usual").status == 200
    assert (usual.requests[0].target, usual.requests[0].headers["Host"]) == ("/", "usual.test")


def test_connection_cannot_strip_the_injected_header(site):
    site.call("GET", "/proxy/echo/x", "Connection: connection, authorization, x-hop", "X-Hop: 1")
    [seen] = site.provider.requests
    assert seen.headers["Authorization"] == f"Bearer {SECRET}"
    assert "X-Hop" not in seen.headers


def test_h2c_and_method_overrides_are_dropped(site):
    reply = site.call("GET", "/proxy/echo/x", "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c",
                      "HTTP2-Settings: AAEAAEAA", "X-HTTP-Method-Override: DELETE")
    assert reply.status == 200
    assert sorted(site.provider.requests[0].headers) == ["Accept-Encoding", "Authorization", "Host"]


def test_the_region_api_gets_the_request_as_it_came(site):
    site.call("GET", "/v1/things?key=1", "Accept-Encoding: br")
    [seen] = site.provider.requests
    assert seen.target == "/v1/things?key=1"
    assert seen.headers["Authorization"] == f"Bearer {site.token}"
    assert seen.headers["Accept-Encoding"] == "br"


@pytest.mark.parametrize("target", ["/v1/vault/k/reveal", "/v1/vault/a/b/reveal/?x",
                                    "/v1//vault/k/%72eveal", "/v1/Vault/k%2Freveal;x"])
def test_reveal_is_never_passed_on(site, target):
    assert site.call("POST", target).refusal == (501, "not_implemented")
    assert site.call("POST", "/v1/vault/k/use").status == 200
    assert [each.target for each in site.provider.requests] == ["/v1/vault/k/use"]


def test_plain_http_is_proxied_without_injection(site):
    with Provider(site.remote, None, "mirror.test", 80) as mirror:
        assert site.call("GET", "http://mirror.test/a").refusal == (403, "host_not_allowed")
        site.allow("mirror.test", 80)
        with site.wire() as wire:
            for header in f"x-api-key: {site.token}", "Authorization: NTLM b3du", "Accept: */*":
                wire.send(site.head("GET", "http://MIRROR.test./repo/./Release", header))
                assert wire.reply().status == 200
    with_token, own, _ = mirror.requests
    assert own.target == "/repo/./Release"
    assert dict(own.headers) == {"Host": "mirror.test", "Authorization": "NTLM b3du"}
    assert dict(with_token.headers) == {"Host": "mirror.test"}
    assert mirror.connections == 2  # Pooled, until a login may have stuck to it.
    assert all("target" not in row for row in site.tower.rows(host="mirror.test"))


def test_a_sandbox_operator_gets_a_synthetic_reply(site):
    connections = site.provider.connections
    with site.wire() as wire:
        head = site.head("POST", "/proxy/echo/x", "Content-Length: 300000",
                         token=site.tower.token("trial"))
        for _ in range(2):
            reply = wire.send(head + "x" * 300000).reply()
            assert (reply.status, reply.headers["Tower-Synthetic"]) == (200, "true")
    assert (site.provider.requests, site.provider.connections) == ([], connections)
    site.tower.wait_rows(verdict="synthetic", environment="sandbox", status=200)


def test_urls_in_a_reply_lead_back_and_are_not_followed(site):
    base, ours = f"{site.provider.url}/base", "http://gateway/proxy/echo"
    site.provider.routes["/base/moved"] = lambda exchange: exchange.reply(status=302, headers={
        "Location": "/base/next", "X-Goog-Upload-URL": f"{base}/upload?id=1",
        "Link": f'<{base}/page/2>; rel="next", <https://other.test/>; rel="help"'})
    reply = site.call("GET", "/proxy/echo/moved")
    assert reply.status == 302 and len(site.provider.requests) == 1
    assert reply.headers["Location"] in ("/proxy/echo/next", f"{ours}/next")
    assert reply.headers["X-Goog-Upload-URL"] == f"{ours}/upload?id=1"
    assert reply.headers["Link"] == (
        f'<{ours}/page/2>; rel="next", <https://other.test/>; rel="help"')


def test_a_refusal_has_the_contracts_form_and_keeps_the_connection(site):
    with site.wire() as wire:
        reply = wire.send(site.head("CONNECT", "no.test:443")).reply()
        assert wire.send(site.head("GET", "/proxy/echo/x")).reply().status == 200
    message = reply.json()["message"]
    assert reply.refusal == (403, "host_not_allowed") and reply.reason == "host_not_allowed"
    assert message.startswith("host_not_allowed: ")
    assert reply.json() == {"type": "error", "message": message, "error": {
        "type": "host_not_allowed", "code": "host_not_allowed", "message": message}}
    assert reply.headers["X-Should-Retry"] == reply.headers["Stripe-Should-Retry"] == "false"


@pytest.mark.parametrize("token", ["", "twr_unknown", "sk-not-ours"])
def test_a_bad_token_gets_the_challenge_that_fits(site, token):
    direct = site.call("GET", "/proxy/echo/x", token=token)
    proxied = site.call("GET", "http://provider.test/base/x", token=token)
    assert direct.refusal == (401, "invalid_token")
    assert proxied.refusal == (407, "invalid_token")
    assert direct.headers["WWW-Authenticate"].startswith("Basic ")
    assert proxied.headers["Proxy-Authenticate"].startswith("Basic ")
    assert site.provider.requests == []


@pytest.mark.parametrize("target", ["/", "/proxy/", "/proxy/nobody/x", "/proxy/%65cho/x", "/v1"])
def test_other_routes_are_unknown(site, target):
    assert site.call("GET", target).refusal == (404, "unknown_route")


def test_a_refused_head_request_has_no_body(site):
    with site.wire() as wire:
        assert wire.send(site.head("HEAD", "/")).reply(with_body=False).status == 404
        assert wire.send(site.head("GET", "/proxy/echo/x")).reply().status == 200


def test_git_shows_why_it_was_refused(site):
    result = subprocess.run(
        ["git", "-c", f"http.extraHeader=Authorization: Bearer {site.token}", "ls-remote",
         f"{site.tower.url}/proxy/nobody/repo.git"], capture_output=True, text=True, cwd="/")
    assert "remote: unknown_route: no provider of that name" in result.stderr


def test_a_rate_limit_says_when_to_return(site):
    site.profile["limits"] = {"requests_per_minute": 1}
    site.tower.reload()
    reply = [site.call("GET", "/proxy/echo/x") for _ in range(3)][-1]
    assert reply.refusal == (429, "rate_limited")
    assert 1 <= int(reply.headers["Retry-After"]) <= 60
    assert "X-Should-Retry" not in reply.headers
