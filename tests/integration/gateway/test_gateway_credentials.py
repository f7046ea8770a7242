"""What the gateway does with vaultd's answers: errors, queries, signatures and token exchanges."""

import base64
import hashlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.instance import SECRET
from support.raw_http import echo_bytes
from support.waiting import wait_for


def sent(site, target):
    return [each for each in site.provider.requests if each.target == target]


def bearers(site):
    return [each.headers["Authorization"] for each in sent(site, "/x")]


@pytest.fixture
def oauth(site):
    """The provider `oauth`, whose endpoint hands out short-lived-1, -2 and so on."""
    def issue(exchange):
        time.sleep(0.1)  # Long enough for concurrent requests to pile up behind one exchange.
        exchange.reply({"access_token": f"short-lived-{len(sent(site, '/token'))}",
                        "expires_in": site.token_lifetime})
    site.token_lifetime = 3600
    site.provider.routes["/token"] = issue
    site.add_provider("oauth", site.provider.url, secret=f"{SECRET}-{time.time_ns()}", inject={
        "type": "oauth2", "token_url": f"{site.provider.url}/token", "client_id": "tower"})
    return site


def test_no_credential_is_kept_between_requests(site):
    site.add_provider("changing", site.provider.url, secret=None)
    with site.wire() as wire:
        request = site.head("GET", "/proxy/changing/x")
        reply = wire.send(request).reply()
        assert reply.refusal == (403, "credential_missing") and b"tower secret set" in reply.body
        for secret in "first-secret", "second-secret":
            site.tower.set_secret("changing", secret)
            wire.send(request).reply()
    assert bearers(site) == ["Bearer first-secret", "Bearer second-secret"]


def test_a_provider_without_inject_gets_no_credential_at_all(site):
    site.tower.config["providers"]["open"] = {
        "url": site.provider.url, "ca_file": str(site.authority.certificate)}
    site.profile["providers"].append("open")
    site.tower.reload()
    assert site.call("GET", "/proxy/open/x").status == 200
    assert bearers(site) == [None]


def test_a_query_credential_is_escaped_replaces_the_clients_and_is_masked(site):
    site.add_provider("query", site.provider.url, secret="a+b/c&d=e-secret",
                      inject={"query": "api_key"})
    reply = site.call("GET", "/proxy/query/x?api_key=own&page=2")
    assert site.provider.requests[0].target == "/x?page=2&api_key=a%2Bb%2Fc%26d%3De-secret"
    assert reply.json()["target"] == f"/x?page=2&api_key={'*' * 24}"


@pytest.mark.parametrize("service", ["s3", "bedrock"])
def test_a_signature_covers_what_is_really_sent(site, service):
    site.add_provider("aws", f"{site.provider.url}/base", secret=f"AKIDEXAMPLE:{SECRET}",
                      inject={"type": "sigv4", "service": service, "region": "eu-west-1"})
    assert site.call("PUT", "/proxy/aws/a%20b?z=1&a=2", "X-Amz-Meta-Note: hi",
                     "Content-Type: text/plain", body=b"payload").status == 200
    [seen] = site.provider.requests
    fields = dict(each.strip(",").split("=") for each in seen.headers["Authorization"].split()[1:])
    request = AWSRequest(seen.method, site.provider.url + seen.target, data=seen.body, headers={
        name: seen.headers[name] for name in fields["SignedHeaders"].split(";")})
    request.context["timestamp"] = seen.headers["X-Amz-Date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
        Credentials("AKIDEXAMPLE", SECRET), service, "eu-west-1")
    canonical = signer.canonical_request(request)
    assert fields["Signature"] == signer.signature(signer.string_to_sign(request, canonical),
                                                   request)
    assert canonical.endswith(
        "UNSIGNED-PAYLOAD" if service == "s3" else hashlib.sha256(b"payload").hexdigest())


def test_one_exchange_serves_every_request_and_its_token_is_masked(oauth):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda _: oauth.call("GET", "/proxy/oauth/x"), range(16)))
    assert bearers(oauth) == ["Bearer short-lived-1"] * 16
    assert all(b"short-lived" not in each.body for each in replies)
    [exchange] = sent(oauth, "/token")
    assert exchange.method == "POST" and b"grant_type=client_credentials" in exchange.body


def test_a_token_is_fetched_anew_when_it_expires_or_is_rejected_or_the_secret_changes(oauth):
    oauth.provider.routes["/revoked"] = lambda exchange: exchange.reply(status=401)
    oauth.token_lifetime = 0
    oauth.call("GET", "/proxy/oauth/x")
    oauth.token_lifetime = 3600
    oauth.call("GET", "/proxy/oauth/x")
    assert oauth.call("GET", "/proxy/oauth/revoked").status == 401
    oauth.call("GET", "/proxy/oauth/x")
    oauth.tower.set_secret("oauth", "another-client-secret")
    oauth.call("GET", "/proxy/oauth/x")
    assert bearers(oauth) == [f"Bearer short-lived-{n}" for n in (1, 2, 3, 4)]


def test_a_kept_token_is_of_no_use_once_its_secret_is_removed(oauth):
    assert oauth.call("GET", "/proxy/oauth/x").status == 200
    oauth.tower("secret", "rm", "oauth", "--operator", "default")
    assert oauth.call("GET", "/proxy/oauth/x").refusal == (403, "credential_missing")


def test_a_failed_exchange_is_explained_without_quoting_the_endpoint(oauth):
    working = oauth.provider.routes["/token"]
    oauth.provider.routes["/token"] = lambda exchange: exchange.reply(
        {"error": "invalid_client", "error_description": f"bad secret {SECRET}"}, status=401)
    reply = oauth.call("GET", "/proxy/oauth/x")
    assert reply.refusal == (502, "upstream_failed")
    assert b"401 with invalid_client" in reply.body and SECRET.encode() not in reply.body
    oauth.provider.routes["/token"] = working
    assert oauth.call("GET", "/proxy/oauth/x").status == 200


def test_requests_that_wait_for_an_exchange_share_its_failure(oauth):
    def fail_once_all_wait(exchange):
        wait_for(lambda: len(oauth.tower.rows(target="/waiting", verdict="allow")) == 6,
                 "every request to be allowed")
        time.sleep(0.2)  # For the last verdict to reach the gateway.
        exchange.reply({"error": "temporarily_unavailable"}, status=503)
    oauth.provider.routes["/token"] = fail_once_all_wait
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda _: oauth.call("GET", "/proxy/oauth/waiting"), range(6)))
    assert [each.refusal for each in replies] == [(502, "upstream_failed")] * 6
    assert len(sent(oauth, "/token")) == 1


def test_the_token_endpoint_passes_the_providers_address_check(site):
    inner = site.server(echo_bytes, "inner.test", loopback=True)
    site.add_provider("inward", site.provider.url, inject={
        "type": "oauth2", "token_url": f"https://{inner.address}/token", "client_id": "tower"})
    assert site.call("GET", "/proxy/inward/x").refusal == (403, "private_address")
    assert inner.connections == 0


def test_a_github_app_token_is_fetched_once_and_sent_as_basic_for_git(site):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption()).decode()
    endpoint = "/app/installations/7/access_tokens"
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 3600))
    site.provider.routes[endpoint] = lambda exchange: exchange.stream(
        [json.dumps({"token": "ghs_installation", "expires_at": expiry}).encode()], status=201)
    site.add_provider("app", site.provider.url, secret=key, inject={
        "type": "github_app", "app_id": "1", "installation_id": "7", "api_url": site.provider.url,
        "username": "x-access-token"})
    replies = [site.call("GET", "/proxy/app/x") for _ in range(2)]
    pair = base64.b64encode(b"x-access-token:ghs_installation")
    assert bearers(site) == [f"Basic {pair.decode()}"] * 2
    assert pair[20:] not in replies[1].body
    [exchange] = sent(site, endpoint)
    assert exchange.headers["Authorization"].startswith("Bearer ey")
