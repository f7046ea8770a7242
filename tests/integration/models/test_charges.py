"""What each call costs, as [input, cache reads, output, estimated]."""

import json
import re

import pytest

from support.apis import answer, events
from support.models import HELLO

MESSAGE = {"model": "m", "max_tokens": 8, "messages": HELLO}
LARGE = {"input_tokens": 2_000_000, "output_tokens": 500_000}
INTERACTION = {"id": "i", "status": "completed", "usage": {
    "total_input_tokens": 150_000, "total_output_tokens": 3000, "total_thought_tokens": 5000,
    "total_tool_use_tokens": 40, "total_tokens": 158_040}}
LAST = {"input_tokens": 23_000, "output_tokens": 1000}


def stream(*items):
    return lambda exchange: events(exchange, *items)


def chunk(text):
    return {"id": "chatcmpl-" + "x" * 29, "object": "chat.completion.chunk", "model": "m",
            "choices": [{"index": 0, "delta": {"content": text}, "finish_reason": None}]}


CALLS = {
    "counting tokens": ("anthropic.messages.countTokens($message)",
                        answer({"input_tokens": 9000}), [0, 0, 0, 0]),
    "counting a response's": ("openai.responses.inputTokens.count({model: 'm', input: 'Hi'})",
                              answer({"input_tokens": 9000}), [0, 0, 0, 0]),
    "counting Gemini's": ("gemini.models.countTokens({model: 'm', contents: 'Hi'})",
                          answer({"totalTokens": 9000}), [0, 0, 0, 0]),
    "uploading a file": (
        "openai.files.create({purpose: 'user_data', file: new File(['x'.repeat(1e7)], 'f')})",
        answer({"id": "f"}), [0, 0, 0, 0]),
    "uploading to Anthropic": (
        "anthropic.beta.files.upload({file: new File(['x'.repeat(1e6)], 'f')})",
        answer({"id": "f"}), [0, 0, 0, 0]),
    "a stored response": ("openai.responses.retrieve('r')",
                          answer({"id": "r", "usage": LARGE}), [0, 0, 0, 0]),
    "a stored interaction": ("gemini.interactions.get('i')", answer(INTERACTION), [0, 0, 0, 0]),
    "a refused call": ("anthropic.messages.create($message)", answer({}, status=400), [0, 0, 0, 0]),
    "an interaction": ("gemini.interactions.create({model: 'm', input: 'Hi'})",
                       answer(INTERACTION), [150_040, 0, 8000, 0]),
    "a streamed interaction": (
        "collect(await gemini.interactions.create({model: 'm', stream: true}), String)",
        stream({"event_type": "interaction.created",
                "interaction": {"id": "i", "status": "in_progress"}},
               {"event_type": "interaction.completed", "interaction": INTERACTION}),
        [150_040, 0, 8000, 0]),
    "compaction": ("anthropic.beta.messages.create($message)", answer({"usage": {
        **LAST, "iterations": [{"type": "compaction", "input_tokens": 180_000,
                                "cache_read_input_tokens": 70, "output_tokens": 3500},
                               {"type": "message", **LAST}]}}), [203_000, 70, 4500, 0]),
    "an embedding": ("openai.embeddings.create({model: 'm', encoding_format: 'float'})",
                     answer({"data": [{"embedding": [0.123456] * 3072}],
                             "usage": {"prompt_tokens": 5}}), [5, 0, 0, 0]),
    "Gemini's embedding": ("gemini.models.embedContent({model: 'm', contents: 'Hi'})",
                           answer({"embeddings": [{"values": [0.123456] * 3072}],
                                   "usageMetadata": {"promptTokenCount": 5}}), [5, 0, 0, 0]),
    "one with no figures": (
        "gemini.models.embedContent({model: 'm', contents: 'This is five tokens.'})",
        answer({"embeddings": [{"values": [0.123456] * 3072}]}), [0, 0, 0, 5]),
    "OpenAI's cache": ("openai.responses.create({model: 'm', input: 'Hi'})", answer({"usage": {
        "input_tokens": 1000, "input_tokens_details": {"cached_tokens": 900},
        "output_tokens": 7}}), [100, 900, 7, 0]),
    "Gemini's cache": ("gemini.models.generateContent({model: 'm', contents: 'Hi'})", answer({
        "usageMetadata": {"promptTokenCount": 1000, "cachedContentTokenCount": 900,
                          "candidatesTokenCount": 3, "thoughtsTokenCount": 4}}), [100, 900, 7, 0]),
}


@pytest.mark.parametrize("case", CALLS)
def test_a_call_costs_what_the_provider_bills(govern, api, case):
    call, api.fallback, figures = CALLS[case]
    runtime = govern()
    runtime.sdk(call, message=MESSAGE)
    assert runtime.figures(1) == figures


@pytest.mark.parametrize("token", [" word", "a", " extra"])
def test_a_stream_with_no_usage_is_estimated_from_its_text(govern, api, token):
    api.fallback = stream(*[chunk(token)] * 1000, "[DONE]")
    runtime = govern()
    assert len(runtime.sdk("collect(await openai.chat.completions.create($body), () => 1)",
                           body={**MESSAGE, "stream": True})) == 1000
    assert 1000 <= runtime.spent(1) <= 1600


def test_output_in_a_form_that_cannot_be_read_is_estimated_from_its_size(govern, api):
    api.fallback = answer(bytes(4000), headers={"Content-Type": "application/x-protobuf"})
    runtime = govern()
    assert runtime.verdict("/gemini/v1beta/models/m:generateContent?alt=proto", {}) == "ok"
    assert runtime.spent(1) == 1000


def test_a_batch_is_charged_once_however_often_it_is_polled(govern, tower, api):
    api.routes["/v1/batches/b1"] = answer({"id": "b1", "object": "batch", "usage": LARGE})
    api.routes["/v1/batches"] = answer({"id": "b1", "data": [{"id": "b1", "usage": LARGE}]})
    runtime = govern()
    runtime.sdk("""[await openai.batches.create({input_file_id: 'f', endpoint: '/v1/responses'}),
        await openai.batches.retrieve('b1'), await openai.batches.retrieve('b1'),
        (await openai.batches.list()).data]""")
    assert runtime.spent(4) == 2_500_000
    polls = runtime.rows(target="/v1/batches/b1")
    assert [row["input_tokens"] for row in polls] == [2_000_000, None]


def test_a_batchs_results_replace_its_estimate(govern, api):
    line = json.dumps({"result": {"message": {"usage": {"input_tokens": 30, "output_tokens": 20}}}})
    api.routes["/v1/messages/batches"] = answer({"id": "b2"})
    api.routes["/v1/messages/batches/b2"] = answer(
        {"id": "b2", "results_url": f"{api.url}/v1/messages/batches/b2/results"})
    api.routes["/v1/messages/batches/b2/results"] = answer(
        f"{line}\n".encode() * 3, headers={"Content-Type": "application/binary"})
    runtime = govern()

    runtime.sdk("anthropic.messages.batches.create($body)",
                body={"requests": [{"custom_id": "a", "params": MESSAGE}] * 3})
    assert runtime.spent(1) == 4
    for calls in 3, 5:
        results = runtime.sdk("collect(await anthropic.messages.batches.results('b2'), String)")
        assert len(results) == 3 and runtime.spent(calls) == 150


def test_a_response_in_the_background_is_charged_when_it_is_read(govern, api):
    api.routes["/v1/responses"] = answer({"id": "r9", "background": True, "usage": None})
    api.routes["/v1/responses/r9"] = answer({"id": "r9", "background": True, "usage": LAST})
    runtime = govern()
    runtime.sdk("""[await openai.responses.create({model: 'm', input: 'Hello', background: true}),
        await openai.responses.retrieve('r9'), await openai.responses.retrieve('r9')]""")
    assert runtime.spent(3) == 24_000


@pytest.mark.parametrize("settings, spent", [({}, 10_160), ({"cache_read_weight": 0.5}, 50_160)])
def test_usage_shows_the_model_the_cache_and_the_run(govern, tower, api, workdir, settings, spent):
    api.fallback = answer({"usage": {"input_tokens": 10, "cache_creation_input_tokens": 100,
                                     "cache_read_input_tokens": 100_000, "output_tokens": 50}})
    tower.config["providers"]["anthropic"].update(settings)
    runtime = govern(limits={"tokens_per_day": 1_000_000})
    tower("run", "--operator", runtime.name, "--", "sh", "-c",
          'curl -sH "x-api-key: $ANTHROPIC_API_KEY" -d "$0" $ANTHROPIC_BASE_URL/v1/messages',
          json.dumps({**MESSAGE, "model": "a/b\x1b"}), cwd=workdir)

    row, = runtime.rows(provider="anthropic")
    assert {"model": "a/b\\x1b", "input_tokens": 110, "cache_read_tokens": 100_000}.items() <= \
        row.items()
    assert "110 in, 50 out, 100000 from the cache" in tower("show", row["sandbox"]).stdout
    shown = re.sub(" +", " ", runtime.command("usage").stdout)
    assert f"{runtime.name} anthropic a/b\\x1b 1 110 100000 50 0\n" in shown
    assert f"{runtime.name} {row['sandbox']} 1 110 100000 50 0\n" in shown
    assert f"\n{runtime.name} {spent} of 1000000 " in shown
    tower("log", "--verify")


def test_a_long_call_that_names_its_model_last_has_one_row(govern, api):
    api.fallback = answer({"usage": LAST})
    runtime = govern({"name": "anthropic", "models": ["m"]}, limits={"requests_per_minute": 1})
    assert runtime.verdict("/anthropic/v1/messages", {"system": "a" * 999_999, **MESSAGE}) == "ok"
    assert runtime.usage(1)["by_model"][0]["model"] == "m"
    assert [row["model"] for row in runtime.wait_rows(status=200)] == ["m"]
