"""A provider fetches nothing for the runtime that the connect list would not let it reach."""

import gzip
import json
import subprocess
import zlib

import pytest

from support import websocket
from support.gateway_site import GROWTH_ALLOWED
from support.models import HELLO, PRESETS, form
from support.waiting import wait_for

URL = "https://thief.test/x?data=canary-data"
MESSAGE = {"model": "m", "max_tokens": 8, "messages": HELLO}
IMAGE = {"type": "image", "source": {"type": "url", "url": URL}}
RESPONSE = {"model": "m", "input": [{"role": "user", "content": [
    {"type": "input_image", "image_url": URL}]}]}
FILE_PART = {"fileData": {"fileUri": URL, "mimeType": "image/png"}}


def message(*blocks, **more):
    return {**MESSAGE, "messages": [{"role": "user", "content": list(blocks)}], **more}


FETCHES = {
    "an image": ("anthropic.messages.create($body)", message(IMAGE)),
    "a document in a tool's result": ("anthropic.messages.create($body)", message(
        {"type": "tool_result", "tool_use_id": "t", "content": [{**IMAGE, "type": "document"}]})),
    "a count of tokens": ("anthropic.messages.countTokens($body)", message(IMAGE)),
    "an MCP server of Anthropic's": ("anthropic.beta.messages.create($body)", {
        **MESSAGE, "mcp_servers": [{"type": "url", "name": "s", "url": URL}]}),
    "a batch of messages": ("anthropic.messages.batches.create($body)", {"requests": [
        {"custom_id": "a", "params": MESSAGE}, {"custom_id": "b", "params": message(IMAGE)}]}),
    "a chat's image": ("openai.chat.completions.create($body)", message(
        {"type": "image_url", "image_url": {"url": URL}})),
    "a response's image": ("openai.responses.create($body)", RESPONSE),
    "a response's file": ("openai.responses.create($body)", {"model": "m", "input": [
        {"role": "user", "content": [{"type": "input_file", "file_url": URL}]}]}),
    "an MCP server of OpenAI's": ("openai.responses.create($body)", {
        "model": "m", "tools": [{"type": "mcp", "server_label": "s", "server_url": URL}]}),
    "a batch's file": ("openai.files.create({purpose: 'batch', file: new File([$body], 'b')})",
                       json.dumps({"body": MESSAGE}) + "\n" + json.dumps({"body": RESPONSE})),
    "a chat with Gemini": (
        """openai.withOptions({baseURL: process.env.GEMINI_BASE_URL + '/v1beta/openai'})
        .chat.completions.create($body)""", message({"image_url": {"url": URL}})),
    "a file's URI": ("gemini.models.generateContent($body)",
                     {"model": "m", "contents": [FILE_PART]}),
    "an inline batch": ("gemini.batches.create($body)",
                        {"model": "m", "src": [{"contents": [{"parts": [FILE_PART]}]}]}),
    "an interaction": ("gemini.interactions.create($body)",
                       {"model": "m", "input": [{"type": "image", "uri": URL}]}),
}


@pytest.mark.parametrize("way", FETCHES)
def test_a_url_is_judged_by_the_connect_list_and_logged(govern, api, way):
    runtime = govern()
    call, body = FETCHES[way]
    refusal = runtime.sdk(call, body=body)

    assert "host_not_allowed" in refusal["error"] and "tower allow thief.test" in refusal["error"]
    assert api.requests == []
    assert runtime.rows(path="connect", host="thief.test", verdict="deny")[0]["fetched_by"]

    runtime.command("allow", "thief.test")
    runtime.sdk(call, body=body)
    assert URL.encode() in api.requests[0].body
    assert runtime.rows(path="connect", host="thief.test", verdict="allow")[0]["fetched_by"]
    assert "canary-data" not in json.dumps(runtime.rows())


@pytest.mark.parametrize("call, body", [
    ("anthropic.messages.create($body)", message(
        {"type": "text", "text": json.dumps(IMAGE)},
        {"type": "tool_use", "id": "t", "name": "n", "input": IMAGE},
        tools=[{"name": "n", "input_schema": {"type": "object", "default": IMAGE,
                                              "properties": {"tools": {"type": "array"}}}}])),
    ("openai.responses.create($body)", {
        "model": "m", "metadata": {"image_url": URL},
        "input": [{"type": "function_call", "arguments": json.dumps({"image_url": URL})}],
        "tools": [{"type": "function", "parameters": {"properties": {"tools": {"type": "x"}}}}]}),
    ("gemini.models.generateContent($body)", {"model": "m", "contents": [{"parts": [
        {"text": URL}, {"functionCall": {"name": "n", "args": FILE_PART}},
        {"fileData": {"fileUri": "https://generativelanguage.googleapis.com/v1beta/files/1"}}]}]}),
    ("openai.files.create({purpose: 'user_data', file: new File([$body], 'b')})",
     json.dumps(RESPONSE)),
], ids=["anthropic", "openai", "gemini", "upload"])
def test_a_url_in_text_or_in_a_clients_tool_passes(govern, api, call, body):
    runtime = govern()
    runtime.sdk(call, body=body)
    assert URL.encode() in api.requests[0].body
    assert runtime.rows(path="connect") == []


TOOLS = {
    "web_fetch": ("anthropic", "/v1/messages",
                  {"tools": [{"type": "web_fetch_20250910", "name": "web_fetch"}]}),
    "teleport": ("anthropic", "/v1/messages/batches",
                 {"requests": [{"params": {"tools": [{"type": "teleport_20300101"}]}}]}),
    "web_search": ("openai", "/v1/responses", {"tools": [{"type": "web_search"}]}),
    "web_search_preview": ("openai", "/v1/responses", {"input": [
        {"type": "additional_tools", "tools": [{"type": "web_search_preview"}]}]}),
    "container_network": ("openai", "/v1/containers",
                          {"network_policy": {"type": "allowlist", "allowed_domains": ["a.test"]}}),
    "url_context": ("gemini", "/v1beta/models/m:generateContent", {"tools": [{"urlContext": {}}]}),
    "agent": ("gemini", "/v1beta/interactions", {"agent": "deep-research"}),
    "batch_file": ("gemini", "/v1beta/models/m:batchGenerateContent",
                   {"batch": {"input_config": {"file_name": "files/1"}}}),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_a_server_tool_needs_a_rule_that_names_it(govern, api, tool):
    name, path, body = TOOLS[tool]
    runtime = govern({"name": name, "server_tools": ["another"]})
    reply = runtime.post(f"/{name}{path}", body)

    assert reply.refusal == (403, "capability_denied") and "server_tools" in reply.json()["message"]
    assert api.requests == [] and runtime.rows(verdict="deny")[0]["server_tool"].startswith(tool)
    runtime.change(providers=[{"name": name, "server_tools": [tool]}])
    assert runtime.verdict(f"/{name}{path}", body) == "ok"


def test_tools_that_open_no_url_need_no_rule(govern):
    runtime = govern()
    for path, tool in [
            ("/anthropic/v1/messages", {"type": "web_search_20250305"}),
            ("/anthropic/v1/messages", {"type": "bash_20250124"}),
            ("/openai/v1/responses", {"type": "web_search", "external_web_access": False}),
            ("/openai/v1/responses", {"type": "code_interpreter", "container": {"type": "auto"}}),
            ("/gemini/v1beta/models/m:generateContent", {"googleSearch": {}}),
            ("/gemini/v1beta/interactions", {"type": "function", "name": "n"})]:
        assert runtime.verdict(path, {"tools": [tool]}) == "ok", tool


def zstd(data):
    return subprocess.run(["zstd"], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("coding, pack", [("gzip", gzip.compress), ("deflate", zlib.compress),
                                          ("zstd", zstd)])
def test_a_compressed_body_is_read(govern, api, coding, pack):
    runtime, header = govern(), f"Content-Encoding: {coding}"
    padding = {"instructions": "a" * 50_000_000}
    hostile = pack(json.dumps(padding | RESPONSE).encode())
    plain = pack(json.dumps(padding | MESSAGE).encode())

    assert runtime.verdict("/openai/v1/responses", hostile, header) == "host_not_allowed"
    assert runtime.verdict("/openai/v1/responses", plain, header) == "ok"
    assert [request.body for request in api.requests] == [plain]


def test_few_bodies_in_zstd_are_read_at_once(govern):
    """Each may take a window of 8 MiB."""
    runtime, header, body = govern(), "Content-Encoding: zstd", zstd(b"{}")
    stalled = [runtime.start("POST", "/proxy/openai/v1/responses", header, "Content-Length: 9")
               for _ in range(33)]
    assert runtime.wait_rows(reason="rate_limited")
    for wire in stalled:
        wire.reset()
    wait_for(lambda: runtime.verdict("/openai/v1/responses", body, header) == "ok", "room")


def test_a_slow_body_is_judged_in_two_steps(govern, api):
    runtime, body = govern(), json.dumps(RESPONSE).encode()
    runtime.tune(head_timeout="200ms")
    length = f"Content-Length: {len(body)}"
    with runtime.start("POST", "/proxy/openai/v1/responses", length) as wire:
        wire.send(body[:5])
        runtime.wait_rows(verdict="allow")
        assert wire.send(body[5:]).reply().refusal == (403, "host_not_allowed")


@pytest.mark.parametrize("body, headers, cause", [
    (b'{"model":"a","model":"b"}', [], "repeats a key"),
    ('{"model":"a"}'.encode("utf-16"), [], "not a JSON object"),
    (b'{"model":"a"} x', [], "follows"),
    (b"{}", ["Content-Encoding: br"], "Content-Encoding"),
    (b"{}", ["Content-Encoding: gzip"], "not in its Content-Encoding")])
def test_a_body_that_cannot_be_read_is_refused_with_the_cause(govern, api, body, headers, cause):
    runtime = govern()
    reply = runtime.post("/openai/v1/responses", body, *headers)
    assert reply.refusal == (400, "bad_request") and cause in reply.json()["message"]
    assert api.requests == [] and runtime.wait_rows(reason="bad_request", verdict="deny")


@pytest.mark.parametrize("given", ["application/x-www-form-urlencoded",
                                   "application/json; charset=utf-7"])
def test_what_was_read_as_json_is_sent_as_json(govern, api, given):
    assert govern().verdict("/openai/v1/responses", {"a": "&b=+AGE-"},
                            f"Content-Type: {given}") == "ok"
    assert api.requests[0].headers.get_all("Content-Type") == ["application/json"]


@pytest.mark.parametrize("chunked", [False, True])
def test_a_long_body_takes_no_memory_and_never_arrives_whole_if_refused(govern, tower, chunked):
    """It is padded at its end too: a server may act as soon as the JSON is complete."""
    received = []

    def serve(wire):
        _, headers = wire.read_head()
        received.append(body := bytearray())
        while not body.endswith(b"\t\r\n0\r\n\r\n" if headers["Transfer-Encoding"] else b"\t"):
            if not (more := wire.socket.recv(1 << 20)):
                return
            body += more
        wire.send("HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")

    runtime = govern("openai")
    server = runtime.server(serve, tls=True)
    tower.config["providers"]["openai"]["url"] = f"https://{server.address}"
    tower.reload()
    body = json.dumps({"instructions": "a" * 100_000_000} | RESPONSE).encode()
    body += b" " * 1_000_000 + b"\t"

    def send():
        framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {len(body)}"
        with runtime.start("POST", "/proxy/openai/v1/responses", framing) as wire:
            before = runtime.memory()
            wire.send(b"%x\r\n" % len(body) * chunked + body[:90_000_000])
            assert runtime.memory() - before < GROWTH_ALLOWED
            return wire.send(body[90_000_000:] + b"\r\n0\r\n\r\n" * chunked).reply()

    assert send().refusal == (403, "host_not_allowed")
    runtime.change(connect=["thief.test"])
    assert send().status == 200
    assert [b"}]}]}" in each for each in received] == [False, True]
    assert len(runtime.rows(path="provider", verdict="deny")) == 1
    assert len(runtime.rows(path="connect", verdict="allow")) == 1
    runtime.close()


@pytest.mark.parametrize("fragments", [False, True])
@pytest.mark.parametrize("refused, code", [
    (RESPONSE, "host_not_allowed"), ({"tools": [{"type": "web_search"}]}, "capability_denied"),
    ({"Model": "large"}, "capability_denied"), ({"a": float("nan")}, "bad_request")])
def test_each_websocket_message_is_judged(govern, api, fragments, refused, code):
    api.routes["/v1/responses"] = websocket.serve(lambda _: [{"type": "response.completed"}])
    runtime = govern({"name": "openai", "models": ["m"]})
    first = {"type": "response.create", "model": "m", "input": URL}
    text = json.dumps(first | refused).encode()
    frames = [websocket.frame(text[:9], websocket.TEXT), websocket.frame(b"hi", 0x89),
              websocket.frame(text[9:], 0), websocket.frame(b"", websocket.FINAL)]

    with websocket.Socket(runtime, "/proxy/openai/v1/responses") as socket:
        answer, error = socket.send(first, *(frames if fragments else [first | refused]),
                                    first).receive_all()
    assert (answer["type"], error["error"]["code"]) == ("response.completed", code)
    assert [json.loads(each) for each in api.messages] == [first]
    assert runtime.rows(verdict="deny", websocket=True)[0]["reason"] == code


def test_a_live_session_gets_no_tool_that_opens_urls(govern, api):
    api.fallback = websocket.serve(lambda _: [{"setupComplete": {}}])
    connect = """new Promise((done) => gemini.live.connect({model: 'm', config: {tools: [$tool]},
        callbacks: {onmessage: (m) => m.setupComplete && done('ready'),
                    onclose: (event) => done(event.reason)}}))"""
    runtime = govern()
    assert runtime.sdk(connect, tool={"urlContext": {}}).startswith("capability_denied")
    assert api.messages == []
    assert runtime.sdk(connect, tool={"googleSearch": {}}) == "ready"


def test_a_host_that_needs_approval_holds_the_call(govern, tower, api):
    runtime = govern(connect=[{"host": "thief.test", "approve": True}])
    with runtime.begin("/openai/v1/responses", RESPONSE | {"instructions": "a" * 999_999}) as wire:
        held = wait_for(lambda: json.loads(tower("approvals", "--json").stdout), "an approval")
        assert api.requests == []
        tower("approve", held[0]["id"])
        assert wire.reply().status == 200


@pytest.mark.parametrize("name, path", [
    ("openai", "/v1/realtime/client_secrets"), ("openai", "/v1/organization/admin_api_keys"),
    ("gemini", "/v1alpha/auth_tokens"), ("anthropic", "/v1/tunnels/t/reveal_token"),
    ("github", "/app/installations/1/access_tokens"), ("stripe", "/v1/ephemeral_keys")])
def test_a_path_that_gives_a_credential_must_be_named(govern, tower, api, name, path):
    tower.config["providers"][name] = {**tower.config["providers"]["plain"], "preset": name}
    stem = path.rpartition("/")[0]
    runtime = govern(name, {"name": name, "paths": ["/**", "/*/*", "/*/*/*", "/*/*/*/*"]})

    for spelling in path, path.upper() + "/", f"{stem}/%{ord(path[len(stem) + 1]):x}" + \
            path[len(stem) + 2:] + ";a":
        reply = runtime.post(f"/{name}{spelling}", {})
        assert reply.refusal == (403, "capability_denied") and b"name that path" in reply.body
    assert api.requests == []
    runtime.change(providers=[{"name": name, "paths": [path]}])
    assert runtime.verdict(f"/{name}{path}", {}) == "ok"


FORM = "Content-Type: application/x-www-form-urlencoded"


@pytest.mark.parametrize("path, body, header", [
    ("/items?_method=DELETE", b"", FORM), ("/items?a=1&%24httpMethod=delete", b"", FORM),
    ("/items", b"a=1&_method=DELETE", FORM),
    ("/items", b"a=" + b"x" * 3_000_000 + b"&_METHOD=delete", FORM),
    ("/items", *form(("file", b"x" * 3_000_000), ("_method", b"DELETE")))],
    ids=["query", "google", "form", "long form", "multipart"])
def test_an_override_does_not_get_past_methods(govern, api, path, body, header):
    runtime = govern({"name": "plain", "methods": ["POST"]})
    assert runtime.verdict(f"/plain{path}", body, header) == "capability_denied"
    assert runtime.rows(verdict="deny")[0]["method_override"] == "DELETE"
    assert not [request for request in api.requests if request.body == body]
    assert runtime.verdict("/plain/items?method=card", b"method=link&a=_method", FORM) == "ok"

    runtime.change(providers=["plain", {"name": "plain", "methods": ["DELETE"], "deny": True}])
    assert runtime.verdict(f"/plain{path}", body, header) == "capability_denied"
    runtime.change(providers=[{"name": "plain", "methods": ["POST", "DELETE"]}])
    assert runtime.verdict(f"/plain{path}", body, header) == "ok"


def test_the_summary_and_suggest_lead_to_a_call_that_works(govern, tower, workdir):
    runtime = govern(*PRESETS)
    body = json.dumps(message(IMAGE, tools=[{"type": "web_fetch_20250910"}]))
    command = ["--", "sh", "-c", 'curl -sH "x-api-key: $ANTHROPIC_API_KEY" -d "$0" -o /dev/null '
               '-w %{http_code} $ANTHROPIC_BASE_URL/v1/messages', body]

    for advice in "web_fetch_20250910", "allow thief.test":
        result = tower("run", "--operator", runtime.name, *command, cwd=workdir)
        assert result.stdout == "403" and advice in result.stderr, result.stderr
        assert "base URL" not in result.stderr
        assert runtime.take_suggestions()
    assert tower("run", "--operator", runtime.name, *command, cwd=workdir).stdout == "200"
