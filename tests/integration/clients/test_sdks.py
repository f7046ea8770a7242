"""The providers' own SDKs, unmodified, with nothing but the variables that `tower run` sets."""

import pytest

from support.apis import TEXT
from support.clients import AWS_KEY_ID, secret_of

SYNTHETIC = "This is a synthetic reply from Tower."


def assert_injected(world, header, value):
    assert world.api.requests
    for request in world.api.requests:
        assert request.headers.get_all(header) == [value]
        assert "twr_" not in f"{request.target}{request.headers}"


def assert_refused_once(world, result):
    """The SDK shows the gateway's reason, and does not try again."""
    assert result["status"] == 403 and "capability_denied" in result["error"]
    assert [row.get("count", 1) for row in world.rows(verdict="deny")] == [1]


def test_openai(world):
    results = world.sdk("openai")

    assert_refused_once(world, results.pop("refused"))
    assert results == {"chat": TEXT, "chat_stream": TEXT, "response": TEXT, "response_stream": TEXT,
                       "embedding": [0.5, 2], "models": ["m"], "upload": "file-1"}
    assert_injected(world, "Authorization", f"Bearer {secret_of('openai')}")
    assert b"u" * 3_000_000 in world.api.requests[-1].body
    assert world.usage("openai", 5) == [(11, 12), (11, 12), (13, 14), (13, 14), (15, 0)]


def test_anthropic(world):
    results = world.sdk("anthropic")

    assert_refused_once(world, results.pop("refused"))
    assert results == {"message": TEXT, "message_stream": TEXT, "beta": TEXT, "count": 23,
                       "models": ["m"]}
    assert_injected(world, "x-api-key", secret_of("anthropic"))
    beta = world.api.requests[2]
    assert beta.target == "/anthropic/v1/messages?beta=true"
    assert beta.headers["anthropic-beta"] == "a,b"
    assert world.usage("anthropic", 3) == [(21, 22)] * 3


def test_gemini(world):
    assert world.sdk("gemini") == {"content": TEXT, "content_stream": TEXT, "live": TEXT,
                                   "upload": "files/1"}
    assert_injected(world, "x-goog-api-key", secret_of("gemini"))
    assert world.api.requests[-1].body == b"notes"
    assert world.usage("gemini", 3) == [(31, 32), (31, 32), (33, 34)]


def test_stripe(world):
    results = world.sdk("stripe")

    assert_refused_once(world, results.pop("refused"))
    assert results == {"create": "cus_1", "list": ["cus_1", "cus_2"]}
    assert_injected(world, "Authorization", f"Bearer {secret_of('stripe')}")
    assert world.api.requests[0].headers["Idempotency-Key"]


def test_octokit_follows_links_and_redirects_through_the_gateway(world):
    results = world.sdk("github")

    assert_refused_once(world, results.pop("refused"))
    assert results == {"content": "a b.txt", "issues": [1, 2], "moved": "site"}
    assert_injected(world, "Authorization", f"Bearer {secret_of('github')}")


def test_s3(world):
    assert world.sdk("s3") == {"put": 200, "put_stream": 200, "get": TEXT,
                               "get_compressed": TEXT, "list": 1}

    whole, streamed = world.api.requests[:2]
    assert whole.body == b"s" * 3_000_000
    assert whole.body in streamed.body and b"x-amz-checksum-crc32:" in streamed.body
    for request in world.api.requests:
        assert f"Credential={AWS_KEY_ID}/" in request.headers["Authorization"]


@pytest.mark.parametrize("sdk, expected", {
    "openai": {"chat": SYNTHETIC, "chat_stream": SYNTHETIC, "response": SYNTHETIC,
               "response_stream": SYNTHETIC, "embedding": [1, 0, 0], "models": ["tower-synthetic"],
               "upload": "file-synthetic"},
    "anthropic": {"message": SYNTHETIC, "message_stream": SYNTHETIC, "beta": SYNTHETIC, "count": 0,
                  "models": ["tower-synthetic"]},
    "gemini": {"content": SYNTHETIC, "content_stream": SYNTHETIC},
    "stripe": {"create": "tower_synthetic", "list": []},
    "github": {"content": "tower-synthetic", "issues": [], "moved": "tower-synthetic"},
    "s3": {"put": 200, "put_stream": 200, "get": "", "list": 0},
}.items(), ids=lambda value: value if isinstance(value, str) else "")
def test_synthetic_replies_satisfy_the_sdk(world, sdk, expected):
    results = world.sdk(sdk, operator="trial")

    assert {name: results[name] for name in expected} == expected
    assert world.api.requests == []
    assert len(world.rows(verdict="synthetic", environment="sandbox")) >= len(expected)
