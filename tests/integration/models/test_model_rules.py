"""`models`, and what `explain` and `suggest` make of it."""

import json

import pytest

from support import websocket
from support.apis import answer
from support.models import HELLO, form
from support.newcomer import blocks
from support.waiting import wait_for

SMALL_ONLY = [{"name": name, "models": ["small-*"]} for name in ("anthropic", "openai", "gemini")]


@pytest.mark.parametrize("call", [
    "anthropic.messages.create({model: $model, max_tokens: 8, messages: $hello})",
    "anthropic.beta.messages.create({model: 'small-1', max_tokens: 8, "
    "fallbacks: [{model: $model}]})",
    "anthropic.messages.batches.create({requests: [{params: {model: 'small-1'}}, "
    "{params: {model: $model}}]})",
    "openai.responses.create({input: 'x'.repeat(3e6), model: $model})",
    "openai.audio.transcriptions.create({file: new File(['x'.repeat(3e6)], 'f'), model: $model})",
    "gemini.models.generateContent({model: $model, contents: 'Hi'})",
    "gemini.interactions.create({model: $model, input: 'Hi'})"])
def test_only_listed_models_are_called(govern, api, call):
    runtime = govern(*SMALL_ONLY)
    refusal = runtime.sdk(call, model="large-1", hello=HELLO)
    assert "may not use the model large-1" in refusal["error"]
    assert [row["model"] for row in runtime.rows(verdict="deny")] == ["large-1"]

    runtime.sdk(call, model="small-2", hello=HELLO)
    assert len(runtime.wait_rows(verdict="allow", status=200)) == 1


def test_a_call_must_name_its_model_unless_it_runs_none(govern, api):
    runtime = govern(*SMALL_ONLY)
    assert runtime.verdict("/openai/v1/responses", {"input": "Hi"}) == "capability_denied"
    assert runtime.verdict("/openai/v1/responses", {"input": "x" * 999_999}) == "capability_denied"
    assert runtime.verdict("/openai/v1/files", *form(("file", b"notes"))) == "ok"
    assert runtime.outcome("GET", "/proxy/openai/v1/models/large-1") == "ok"


def test_a_sessions_model_holds_for_its_turns_and_a_reload_ends_it(govern, api):
    api.fallback = websocket.serve(lambda _: [{"type": "response.done"}])
    runtime = govern(*SMALL_ONLY)
    assert runtime.call("GET", "/proxy/openai/v1/realtime?model=large-1",
                        *websocket.UPGRADE).refusal == (403, "capability_denied")
    with websocket.Socket(runtime, "/proxy/openai/v1/realtime?model=small-1") as socket:
        assert socket.send({"type": "response.create"}).receive() == {"type": "response.done"}
        runtime.change(providers=[{"name": "openai", "models": ["other"]}])
        assert socket.wire.closes()


def test_a_tool_is_allowed_only_with_its_own_rules_models(govern):
    runtime = govern({"name": "openai", "models": ["small"], "server_tools": ["web_search"]},
                     {"name": "openai", "models": ["large"]})
    verdicts = [runtime.verdict("/openai/v1/responses", {"model": model, "tools": tools})
                for model in ("small", "large") for tools in ([], [{"type": "web_search"}])]
    assert verdicts == ["ok", "ok", "ok", "capability_denied"]


def test_a_model_can_be_denied_or_held(govern, tower):
    runtime = govern("openai", {"name": "openai", "models": ["never*"], "deny": True},
                     {"name": "openai", "models": ["large"], "approve": True})
    assert runtime.verdict("/openai/v1/responses", {"model": "small"}) == "ok"
    assert runtime.verdict("/openai/v1/responses", {"model": "NEVER-1"}) == "capability_denied"
    with runtime.begin("/openai/v1/responses", {"input": "x" * 999_999, "model": "large"}) as wire:
        held, = wait_for(lambda: json.loads(tower("approvals", "--json").stdout), "an approval")
        assert held["model"] == "large" and "model large" in tower("approvals").stdout
        tower("approve", held["id"])
        assert wire.reply().status == 200

    runtime.tune(max_held_body="64KiB")
    assert runtime.verdict("/openai/v1/responses",
                           {"input": "x" * 999_999, "model": "large"}) == "too_large"


def test_explain_judges_as_the_gateway_does(govern):
    runtime = govern({"name": "anthropic", "models": ["small"], "server_tools": ["web_fetch"]},
                     connect=["ok.test"])

    def reason(*flags):
        return runtime.json("explain", "/proxy/anthropic/v1/messages", *flags)["reason"]

    assert reason() == reason("--model", "small", "--server-tool", "web_fetch_20250910") == ""
    assert reason("--model", "large") == reason("--server-tool", "other") == "capability_denied"
    assert reason("--fetch", "https://ok.test/a") == ""
    assert reason("--fetch", "https://ok.test/a", "--fetch", "http://ok.test") == "host_not_allowed"


def test_suggest_proposes_the_model_and_no_wildcard(govern):
    runtime = govern(*SMALL_ONLY)
    for model in "large-1", "large-2", "*", "a b":
        assert runtime.verdict("/openai/v1/responses", {"model": model}) == "capability_denied"
    assert runtime.take_suggestions() == [{"name": "openai", "methods": ["POST"],
                                           "paths": ["/v1/responses"],
                                           "models": ["large-1", "large-2"]}]
    assert runtime.verdict("/openai/v1/responses", {"model": "large-2"}) == "ok"
    assert runtime.take_suggestions() == []


def test_the_manuals_api_file_works(govern, tower, api):
    (tower.dir / "own.yaml").write_text(blocks("docs/apis.md", "yaml")[0])
    tower.config["providers"]["plain"]["api"] = "own.yaml"
    api.fallback = answer({"billing": {"read": 3, "written": 4}})
    runtime = govern({"name": "plain", "models": ["small"]})

    assert [runtime.verdict("/plain/generate", body) for body in (
        {"engine": "large"}, {"engine": "small", "attachment": {"href": "http://a.test"}},
        {"engine": "small"})] == ["capability_denied", "host_not_allowed", "ok"]
    assert runtime.verdict("/plain/keys/1", {}) == "capability_denied" and runtime.spent(1) == 7


@pytest.mark.parametrize("rule, advice", [
    ({"name": "plain", "models": ["m"]}, "api: openai"),
    ({"name": "openai", "tools": ["web_search"]}, "server_tools"),
    ({"name": "openai", "models": "a, b"}, "Write a list"),
    ({"name": "openai", "models": []}, "is empty"),
    ({"name": "plain", "branches": ["main"], "deny": True}, "push")])
def test_a_rule_that_could_bind_nothing_is_an_error(tower, rule, advice):
    tower.config["profiles"]["p"] = {"providers": [rule]}
    tower.configure()
    result = tower("check", check=False)
    assert result.returncode and advice in result.stderr
