"""Requests per minute, and LLM tokens per day."""

import contextlib
import json
import threading
import time

import pytest

from support.faults import frozen
from support.waiting import wait_for

EVENTS = {"Content-Type": "text/event-stream"}
ANTHROPIC_START = {"type": "message_start",
                   "message": {"usage": {"input_tokens": 30, "output_tokens": 1}}}
GEMINI = [{"usageMetadata": {"promptTokenCount": 30}},
          {"usageMetadata": {"promptTokenCount": 30, "candidatesTokenCount": 12}}]

# Each reports 30 tokens in and 12 out. A tuple is a stream of events.
REPLIES = {
    "openai": {"usage": {"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 42}},
    "openai stream": ({"choices": [{}], "usage": None},
                      {"usage": {"prompt_tokens": 30, "completion_tokens": 12}}),
    "openai responses stream": ({"type": "response.completed", "response": {
        "usage": {"input_tokens": 30, "output_tokens": 12}}},),
    "anthropic": {"usage": {"input_tokens": 10, "cache_creation_input_tokens": 20,
                            "output_tokens": 12}},
    "anthropic stream": (ANTHROPIC_START, {"type": "message_delta",
                                           "usage": {"output_tokens": 12}}),
    "gemini": GEMINI[1],
    "gemini stream": tuple(GEMINI),
    "gemini array": GEMINI,
}


def event(data):
    return b"data: %s\n\n" % json.dumps(data).encode()


def answer_with(provider, reply, status=200):
    provider.routes["/base/chat"] = lambda exchange: (
        exchange.stream(map(event, reply), headers=EVENTS) if isinstance(reply, tuple)
        else exchange.reply(reply, status))


def chat(runtime, name="llm"):
    return runtime.outcome("POST", f"/proxy/{name}/chat", body=b"x" * 400)


def charged(runtime, requests=1, name="llm"):
    """(input, output, estimated), once that many calls have been counted."""
    def counted():
        return [(row["input_tokens"], row["output_tokens"], row["estimated_tokens"])
                for row in runtime.json("usage")["usage"]
                if (row["provider"], row["requests"]) == (name, requests)]
    return wait_for(counted, f"{requests} calls in `tower usage`")[0]


def begin_stream(runtime, provider):
    """An Anthropic stream that stalls after 30 tokens in, one out, and text for 250 more."""
    sent = event(ANTHROPIC_START) + event({"delta": {"text": "word " * 200}})
    provider.resume = threading.Event()

    def chunks():
        yield sent
        provider.resume.wait(60)
        raise OSError("the provider breaks off")

    provider.routes["/base/chat"] = lambda exchange: exchange.stream(chunks(), headers=EVENTS)
    wire, got = runtime.start("POST", "/proxy/llm/chat", body=b"{}"), b""
    assert wire.reply(with_body=False).status == 200
    while got != sent:
        got += wire.read_chunk()
    return wire


@pytest.mark.parametrize("api", REPLIES)
def test_usage_is_read_from_the_reply(govern, provider, api):
    runtime = govern(providers=["llm"])
    answer_with(provider, REPLIES[api])
    assert chat(runtime) == "ok"
    assert charged(runtime) == (30, 12, 0)


def test_a_spent_budget_stops_that_operators_metered_calls(govern, provider, host):
    runtime = govern(providers=["llm", "git"], connect=[host.rule], limits={"tokens_per_day": 80})
    sibling = govern(like=runtime)
    answer_with(provider, REPLIES["anthropic"])
    assert [chat(runtime), chat(runtime)] == ["ok", "ok"]
    charged(runtime, 2)

    reply = runtime.call("POST", "/proxy/llm/chat", body=b"{}")
    assert reply.refusal == (403, "budget_exceeded") and b"84 of its 80" in reply.body
    assert len(provider.requests) == 2
    assert runtime.json("explain", "/proxy/llm/chat")["reason"] == "budget_exceeded"
    assert runtime.outcome("CONNECT", host.address) == "ok" and chat(sibling) == "ok"
    assert runtime.outcome("GET", "/proxy/git/acme/site/info/refs") == "ok"
    runtime.change(limits={"tokens_per_day": 100})
    assert chat(runtime) == "ok"


@pytest.mark.parametrize("name, status, estimate", [("llm", 200, 400 // 4 + 40 // 4),
                                                    ("llm", 500, 0), ("api", 200, 0)])
def test_a_reply_without_usage_is_estimated_where_usage_is_expected(govern, provider, name, status,
                                                                    estimate):
    runtime = govern(providers=[name])
    answer_with(provider, b"y" * 40, status)
    chat(runtime, name)
    assert charged(runtime, name=name) == (0, 0, estimate)


@pytest.mark.parametrize("cut", ["client", "provider", "revocation", "gateway", "governor",
                                 "gateway, unheard"])
def test_a_stream_that_is_cut_short_is_charged(govern, tower, provider, cut):
    runtime = govern(providers=["llm"])
    wire = begin_stream(runtime, provider)
    with wire:
        if cut == "client":
            wire.reset()
        elif cut == "provider":
            provider.resume.set()
        elif cut == "revocation":
            runtime.command("token", "revoke")
        elif cut == "gateway, unheard":
            with frozen(tower.pid("governor")):
                tower.down("gateway")
            tower.up("gateway")
        else:
            tower.down(cut)
            with contextlib.suppress(ConnectionResetError):
                wire.read_to_end()
            tower.up(cut)
        assert charged(runtime) == (30, 1, 250)
    provider.resume.set()


def test_usage_and_the_rate_outlast_restarts(govern, tower, provider):
    spent = govern(providers=["llm"], limits={"tokens_per_day": 42})
    hurried = govern(providers=["api"], limits={"requests_per_minute": 1})
    answer_with(provider, REPLIES["openai"])
    assert chat(spent) == chat(hurried, "api") == "ok"
    charged(spent)
    tower.down()
    tower.up()
    assert (chat(spent), chat(hurried, "api")) == ("budget_exceeded", "rate_limited")
    tower.kill("governor")
    assert charged(spent) == (30, 12, 0)


def test_the_rate_counts_allowed_requests_on_every_path(govern, host, provider):
    runtime = govern(providers=["api"], connect=[host.rule], region_api=True,
                     limits={"requests_per_minute": 3})
    sibling = govern(like=runtime)
    assert runtime.outcome("GET", "/proxy/llm/items") == "capability_denied"
    requests = [("GET", "/proxy/api/items"), ("GET", "/v1/agents"), ("CONNECT", host.address)]
    assert [runtime.outcome(*request) for request in requests] == ["ok"] * 3
    for request in requests:
        reply = runtime.call(*request)
        assert reply.refusal == (429, "rate_limited")
        assert 1 <= int(reply.headers["Retry-After"]) <= 60
    assert len(provider.requests) == 2
    assert sibling.outcome(*requests[0]) == "ok"


def test_concurrent_requests_cannot_pass_the_rate(govern):
    runtime = govern(providers=["api"], limits={"requests_per_minute": 5})
    statuses = []
    for wire in [runtime.start("GET", "/proxy/api/items") for _ in range(20)]:
        with wire:
            statuses.append(wire.reply().status)
    assert sorted(statuses) == [200] * 5 + [429] * 15


def test_usage_is_shown_by_operator_and_provider(govern, tower, provider):
    live = govern(providers=["llm", "api"],
                  limits={"tokens_per_day": 1000, "requests_per_minute": 50})
    trial = govern("sandbox", like=live)
    answer_with(provider, REPLIES["gemini"])
    assert {chat(trial), chat(live), chat(live), chat(live, "api")} == {"ok"}
    charged(live, 2)
    charged(live, name="api")

    today = time.strftime("%Y-%m-%d", time.gmtime())
    lines = [" ".join(line.split()) for line in tower("usage", "--days", "7").stdout.splitlines()]
    assert [line for line in lines if {live.name, trial.name} & set(line.split())] == [
        f"{today} {live.name} api - 1 30 0 12 0", f"{today} {live.name} llm - 2 60 0 24 0",
        f"{live.name} 126 of 1000 3 of 50", f"{trial.name} 0 of 1000 1 of 50"]
    assert "kept for 93 days" in tower("usage", "--days", "94", check=False).stderr
