"""What `use` tells the gateway for each kind of injection."""

import hashlib
import json
import time
from urllib.parse import parse_qs

import jwt
import pytest
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support.vault import b64

AWS_ID, AWS_KEY = "AKIDEXAMPLE", "wJalr/K7MDENG+bPxRfiCYEXAMPLE"
HOST = "echo.test:9443"


def by_name(pairs):
    return {each["name"]: each["value"] for each in pairs}


def test_header_query_and_basic(vault):
    def basic(pair):
        return {"headers": [{"name": "Authorization", "value": f"Basic {b64(pair)}"}]}

    for inject, secret, expected, mask in [
        ({"header": "x-api-key"}, 'k"\\%s{secret}é',
         {"headers": [{"name": "x-api-key", "value": 'k"\\%s{secret}é'}]}, ['k"\\%s{secret}é']),
        ({"header": "A", "format": "t={secret};v=1"}, "k",
         {"headers": [{"name": "A", "value": "t=k;v=1"}]}, ["k"]),
        ({"query": "key"}, "a&b=c", {"query": [{"name": "key", "value": "a&b=c"}]}, ["a&b=c"]),
        ({"type": "basic", "username": "u"}, "p:q", basic(b"u:p:q"), ["p:q", b64(b"u:p:q")]),
        ({"type": "basic"}, "u:p", basic(b"u:p"), ["p", b64(b"u:p")]),
        ({"type": "basic"}, "key:", basic(b"key:"), ["key", b64(b"key:")]),
        ({"type": "basic"}, "key:X", basic(b"key:X"), ["key", b64(b"key:X")]),
        ({"type": "basic"}, "key:x-oauth-basic", basic(b"key:x-oauth-basic"),
         ["key", b64(b"key:x-oauth-basic")]),
    ]:
        vault.provide(inject, secret)
        for _ in range(2):  # The second reply is a remembered one.
            assert vault.use()["result"] == {**expected, "mask": mask}


def test_a_secret_of_the_wrong_form_is_refused_when_it_is_set(vault):
    for inject, form in [({"type": "basic"}, "USER:PASSWORD"),
                         ({"type": "sigv4", "service": "s3", "region": "r"}, "KEY_ID:SECRET_KEY"),
                         ({"type": "oauth2", "token_url": "https://a.test"}, "CLIENT_ID:"),
                         ({"type": "github_app", "app_id": 1, "installation_id": 2}, ".pem")]:
        vault.provide(inject)
        result = vault.tower("secret", "set", "echo", "--operator", "default", input="k",
                             check=False)
        assert result.returncode == 1 and form in result.stderr
    assert vault.listing() == []


def test_bad_injections_are_refused_with_their_line(make_vault):
    vault = make_vault()
    for inject, cause in [({"header": "A", "format": "Bearer"}, "{secret} once"),
                          ({"header": "A", "format": "{secret}\r\nB: 1"}, "one line"),
                          ({"header": "A: b"}, "only letters"), ({"header": "host"}, "frames"),
                          ({"heder": "A"}, "header"), ({"type": "sigv5"}, "sigv4"),
                          ({"type": "sigv4", "service": "s3"}, "region"),
                          ({"type": "basic", "username": "a:b"}, "':'"),
                          ({"type": "oauth2", "token_url": "http://a.test"}, "https://"),
                          ("bearer", "inject takes keys")]:
        vault.provide(inject)
        error = vault.tower("check", check=False).stderr
        assert "tower.yaml:" in error and cause in error, inject


def sign(vault, method, target, headers=(), **extra):
    path, _, query = target.partition("?")
    return vault.use(request={
        "method": method, "host": HOST, "path": path, "query": query, **extra,
        "headers": [{"name": name, "value": value} for name, value in headers]})


def botocore_signature(service, method, target, headers, body, added, token):
    request = AWSRequest(method, f"https://{HOST}{target}", data=body)
    for name, value in [*headers, *added.items()]:
        if name != "Authorization":
            request.headers[name] = value
    request.context["timestamp"] = added["X-Amz-Date"]
    signer = (S3SigV4Auth if service in ("s3", "s3express") else SigV4Auth)(
        Credentials(AWS_ID, AWS_KEY, token), service, "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    signer._inject_signature_to_request(request, signer.signature(text, request))
    return request.headers["Authorization"]


@pytest.mark.parametrize("service", ["s3", "s3express", "s3tables", "bedrock"])
@pytest.mark.parametrize("token", [None, "IQoJ/session+token=="])
def test_sigv4_agrees_with_botocore(vault, service, token):
    secret = json.dumps({"AccessKeyId": AWS_ID, "SecretAccessKey": AWS_KEY, "SessionToken": token},
                        indent=2) if token else f"{AWS_ID}:{AWS_KEY}"
    vault.provide({"type": "sigv4", "service": service, "region": "eu-west-1"}, secret)
    placeholders = [("Authorization", "AWS4-HMAC-SHA256 x"), ("x-amz-date", "19990101T000000Z")]

    for method, target, headers, body in [
        ("GET", "/", [], b""),
        ("GET", "/bucket//a%20b/%C3%A9%2F/", [], b""),
        ("GET", "/b?list-type=2&prefix=a%2Fb%20c&acl&a-b=1&a=2&a=10", [], b""),
        ("POST", "/model/claude-v1%3A0/invoke", [("Content-Type", "application/json")], b"{}"),
        ("PUT", "/b/k", [("X-Amz-Meta-B", " two   words "), ("x-amz-meta-a", "2"),
                         ("X-Amz-Meta-A", "1"), ("Content-MD5", "x==")], b"body"),
    ]:
        reply = sign(vault, method, target, [*placeholders, *headers, ("User-Agent", "any")],
                     has_body=bool(body), body_sha256=hashlib.sha256(body).hexdigest())
        added = by_name(reply["result"]["headers"])
        assert added["Authorization"] == botocore_signature(service, method, target, headers, body,
                                                            added, token), target
        assert added.get("X-Amz-Security-Token") == token
        assert added["X-Amz-Date"][:4] == time.strftime("%Y", time.gmtime())
        assert AWS_KEY not in json.dumps(reply)


def test_sigv4_and_a_body_that_the_gateway_streams(vault):
    def payload(*headers):
        reply = sign(vault, "PUT", "/b/k", headers, has_body=True)
        if "error" in reply:
            return reply["error"]["code"]
        return by_name(reply["result"]["headers"])["X-Amz-Content-SHA256"]

    vault.provide({"type": "sigv4", "service": "s3", "region": "r"}, f"{AWS_ID}:{AWS_KEY}")
    assert payload() == "UNSIGNED-PAYLOAD"
    for claimed in ("ab" * 32, "STREAMING-UNSIGNED-PAYLOAD-TRAILER"):
        assert payload(("x-amz-content-sha256", claimed)) == claimed
    for claimed in ("STREAMING-AWS4-HMAC-SHA256-PAYLOAD", "a\tb", ""):
        assert payload(("x-amz-content-sha256", claimed)) == "cannot_sign"
    assert vault.use()["error"]["code"] == "bad_params"

    vault.provide({"type": "sigv4", "service": "sqs", "region": "r"}, f"{AWS_ID}:{AWS_KEY}")
    assert payload() == "cannot_sign"


def test_oauth2_describes_the_exchange_until_the_gateway_has_a_token(vault):
    inject = {"type": "oauth2", "token_url": "https://login.test/token", "scope": "read write"}
    vault.provide(inject, "my id:s&cret")
    first = vault.use()["result"]
    exchange = first["exchange"]
    assert (exchange["url"], exchange["token_field"]) == (inject["token_url"], "access_token")
    assert by_name(exchange["headers"])["Authorization"] == f"Basic {b64(b'my%20id:s%26cret')}"
    assert parse_qs(exchange["body"]) == {"grant_type": ["client_credentials"],
                                          "scope": ["read write"]}

    assert vault.use(cached_key=first["cache_key"])["result"] == {
        "cache_key": first["cache_key"], "mask": []}

    vault.provide({**inject, "client_id": "id", "client_auth": "body"}, "s&cret")
    second = vault.use(cached_key=first["cache_key"])["result"]
    assert second["cache_key"] != first["cache_key"]
    assert parse_qs(second["exchange"]["body"])["client_secret"] == ["s&cret"]
    assert "Authorization" not in by_name(second["exchange"]["headers"])


def test_a_github_app_signs_a_jwt_and_keeps_its_key(vault):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM,
                            serialization.PrivateFormat.TraditionalOpenSSL,
                            serialization.NoEncryption()).decode()
    vault.provide({"type": "github_app", "app_id": 12, "installation_id": 34,
                   "repositories": ["tower"]}, pem.replace("\n", "\r\n"))

    reply = vault.use()
    exchange = reply["result"]["exchange"]
    assert exchange["url"] == "https://api.github.com/app/installations/34/access_tokens"
    assert json.loads(exchange["body"]) == {"repositories": ["tower"]}
    token = by_name(exchange["headers"])["Authorization"].removeprefix("Bearer ")
    claims = jwt.decode(token, key.public_key(), algorithms=["RS256"], issuer="12")
    assert claims["iat"] < time.time() < claims["exp"] < time.time() + 600
    assert pem.splitlines()[5] not in json.dumps(reply)
