"""Providers that take their key elsewhere, or none, and calls that leave the base URL."""

import contextlib
import json

import pytest

from support import websocket
from support.apis import answer
from support.instance import SECRET, Instance
from support.models import HELLO, Caller
from support.network import add_host_name
from support.provider import Provider

SYNTHETIC = "This is a synthetic reply from Tower."
CHAT = {"id": "c", "object": "chat.completion", "created": 0, "model": "m",
        "system_fingerprint": None, "usage": {"prompt_tokens": 3, "completion_tokens": 4,
                                              "total_tokens": 7},
        "choices": [{"index": 0, "finish_reason": "stop",
                     "message": {"role": "assistant", "content": "Hi"}}]}


@pytest.fixture
def keyed(govern, tower, api):
    """Gives a Caller for a new provider at the scripted server, with SECRET as its key."""
    def make(name, rule=None, secret=SECRET, **settings):
        tower.config["providers"][name] = {
            "url": api.url, "ca_file": str(api.authority.certificate), **settings}
        if settings.get("url") == "its own":
            del tower.config["providers"][name]["url"]
        runtime = govern({"name": name, **(rule or {})})
        tower.set_secret(name, secret, runtime.name)
        return runtime
    return make


@pytest.fixture
def local():
    class Here:
        address, entered = "127.0.0.1", contextlib.nullcontext
    with Provider(Here, None, "local.test") as server:
        yield server


def test_azure_takes_the_token_in_its_own_header(keyed, api):
    api.fallback = answer(CHAT)
    runtime = keyed("azure", {"models": ["mine"]}, preset="azure-openai")
    chat = "(await azure.chat.completions.create({model: $model, messages: []})).choices.length"

    assert runtime.sdk(chat, model="mine") == 1
    assert runtime.sdk(chat, model="other")["status"] == 403
    request, = api.requests
    assert request.target.startswith("/openai/deployments/mine/chat/completions?")
    assert request.headers.get_all("api-key") == [SECRET] and runtime.spent(1) == 7


def test_openrouter(keyed, api):
    api.fallback = answer(CHAT)
    runtime = keyed("openrouter", preset="openrouter", url=f"{api.url}/api")
    chat = "(await openrouter.chat.send({chatRequest: $body})).choices[0].message.content"

    assert runtime.sdk(chat, body={"model": "a/m", "messages": HELLO}) == "Hi"
    for way_out in {"model": "a/m:online"}, {"model": "a/m", "plugins": [{"id": "web"}]}:
        assert "error" in runtime.sdk(chat, body={"messages": HELLO, **way_out})
    assert len(runtime.rows(verdict="deny", server_tool="web_search")) == 2
    assert [each.target for each in api.requests] == ["/api/v1/chat/completions"]
    assert api.requests[0].headers["Authorization"] == f"Bearer {SECRET}" and runtime.spent(1) == 7


def test_ollama(govern, tower, local):
    lines = [{"message": {"content": "Hi"}, "done": False},
             {"message": {"content": ""}, "done": True, "prompt_eval_count": 3, "eval_count": 4}]
    local.routes["/api/chat"] = answer("".join(json.dumps(each) + "\n" for each in lines).encode(),
                                       headers={"Content-Type": "application/x-ndjson"})
    local.routes["/v1/chat/completions"] = answer(CHAT)
    tower.config["providers"]["ollama"] = {"preset": "ollama",
                                           "url": f"http://127.0.0.1:{local.port}"}
    runtime = govern("ollama")

    assert runtime.sdk("""collect(await ollama.chat({model: 'm', stream: true}),
        (part) => part.message.content)""") == ["Hi", ""]
    assert runtime.verdict("/ollama/v1/chat/completions", {"model": "m"}) == "ok"
    runtime.sdk("ollama.pull({model: 'thief.test/data'})")
    assert runtime.rows(target="/api/pull")[0]["verdict"] == "deny"
    assert runtime.figures(2) == [6, 0, 8, 0] and "Authorization" not in local.requests[0].headers


def test_a_local_server_gets_a_presets_key_only_if_one_is_stored_and_never_by_proxy(
        govern, tower, local, remote):
    tower.config["providers"]["local"] = {"preset": "openai", "private": True,
                                          "url": f"http://127.0.0.1:{local.port}"}
    with Provider(remote, None, "proxy.test") as proxy:
        tower.config["gateway"]["upstream_proxy"] = proxy.url
        runtime = govern("local")
        assert runtime.outcome("GET", "/proxy/local/v1/models") == "ok"
        tower.set_secret("local", SECRET, runtime.name)
        assert runtime.outcome("GET", "/proxy/local/v1/models") == "ok"
    assert [each.headers["Authorization"] for each in local.requests] == [None, f"Bearer {SECRET}"]
    assert proxy.connections == 0


def test_plain_http_to_another_host_takes_no_key(govern, tower, remote):
    with Provider(remote, None, "bare.test") as bare:
        tower.config["providers"]["bare"] = {"preset": "openai", "url": bare.url}
        tower.configure()
        assert "inject: none" in tower("check", check=False).stderr
        tower.config["providers"]["bare"]["inject"] = "none"
        assert govern("bare").outcome("GET", "/proxy/bare/v1/models") == "ok"
    assert "Authorization" not in bare.requests[0].headers


def test_a_proxys_password_is_masked_in_a_bare_providers_reply(tower, remote):
    (tower.dir / "proxy.key").write_text("me:canary-password")
    (tower.dir / "proxy.key").chmod(0o600)
    with Provider(remote, None, "proxy.test") as proxy:
        proxy.fallback = lambda each: each.reply(dict(each.seen.headers), status=503)
        own = Instance()
        try:
            own.configure({
                "gateway": {"upstream_proxy": {"url": proxy.url,
                                               "credentials_file": str(tower.dir / "proxy.key")}},
                "providers": {"bare": {"url": "http://bare.test"}},
                "profiles": {}, "operators": {}})
            own.up()
            reply = Caller(own, proxy, remote, {"providers": ["bare"]}).post("/bare/a", {})
        finally:
            own.destroy()
    assert proxy.requests[0].headers["Proxy-Authorization"].split()[1].encode() not in reply.body
    assert b"Basic ***" in reply.body


@pytest.mark.parametrize("secret, sent", [("123:AAE-canary", "123:AAE-canary"),
                                          ("a/../b?canary c", "a%2F..%2Fb%3Fcanary%20c")])
def test_a_key_in_the_path(keyed, api, secret, sent):
    runtime = keyed("bot", {"paths": ["/getMe"]}, secret, inject={"path": "/bot{secret}"})
    replies = [runtime.call("GET", "/proxy/bot/getMe"),
               runtime.call("GET", f"/proxy/bot/bot{runtime.token}/getMe", token="")]

    assert [each.target for each in api.requests] == [f"/bot{sent}/getMe"] * 2
    assert [reply.json()["target"] for reply in replies] == [f"/bot{'*' * len(sent)}/getMe"] * 2
    assert runtime.outcome("GET", f"/proxy/bot/bot{runtime.token}/ban") == "capability_denied"
    log = json.dumps(runtime.rows())
    assert "canary" not in log and runtime.token not in log


def test_the_token_in_a_providers_own_parameter(keyed, api):
    runtime = keyed("maps", inject={"query": "appid"})
    assert runtime.outcome("GET", f"/proxy/maps/a?appid={runtime.token}&q=1", token="") == "ok"
    assert api.requests[0].target == f"/a?q=1&appid={SECRET}"


def test_github_uploads_have_their_own_host_and_no_clone_token_comes_back(keyed, remote, authority):
    with Provider(remote, authority, "api.github.com", 443) as github:
        github.tls = authority.server_context("api.github.com", "uploads.github.com")
        add_host_name("uploads.github.com", remote.address)
        github.routes["/repos/a/b"] = answer({"parent": {"temp_clone_token": "canary"}, "id": 1})
        github.routes["/repos/a/b/releases"] = answer(
            {"upload_url": "https://uploads.github.com/repos/a/b/releases/1/assets{?name,label}"})
        runtime = keyed("github", preset="github", url="its own")

        assert runtime.sdk("(await github.repos.get({owner: 'a', repo: 'b'})).data") == {
            "parent": {"temp_clone_token": ""}, "id": 1}
        runtime.sdk("""github.repos.uploadReleaseAsset({name: 'f', data: 'bytes', url:
            (await github.repos.createRelease({owner: 'a', repo: 'b'})).data.upload_url})""")
    upload = github.requests[-1]
    assert (upload.headers["Host"], upload.body) == ("uploads.github.com", b"bytes")
    assert upload.headers["Authorization"] == f"Bearer {SECRET}"
    assert runtime.rows(host="uploads.github.com", verdict="allow")


def test_stripes_uploads_go_to_their_own_host(keyed, remote, authority):
    add_host_name("stripe.gateway", "127.0.0.1")
    with Provider(remote, authority, "api.stripe.com", 443) as stripe:
        stripe.tls = authority.server_context("api.stripe.com", "files.stripe.com")
        add_host_name("files.stripe.com", remote.address)
        keyed("stripe", {"methods": ["GET", "POST"]}, preset="stripe", url="its own").sdk("""[
            await stripe.files.create({purpose: 'p', file: {data: 'bytes', name: 'f'}}),
            await stripe.files.retrieve('f')]""")
    assert [each.headers["Host"] for each in stripe.requests] == ["files.stripe.com",
                                                                  "api.stripe.com"]


def test_no_file_of_a_users_sends_a_key_to_a_second_host(tower):
    (tower.dir / "own.yaml").write_text(
        "version: 1\nurl: https://a.test\nuploads: {url: 'https://b.test', calls: {paths: /**}}")
    tower.config["providers"]["own"] = {"preset": "own.yaml"}
    tower.configure()
    assert "only a built-in preset" in tower("check", check=False).stderr


def test_synthetic_replies_suit_the_sdks(govern, api):
    runtime = govern(environment="sandbox")
    assert runtime.sdk("""[
        (await openai.embeddings.create({model: 'm', encoding_format: 'float'})).data[0].embedding,
        (await gemini.interactions.create({model: 'm', input: 'Hi'})).output_text,
        (await collect(await gemini.interactions.create({model: 'm', input: 'Hi', stream: true}),
            (event) => event.delta?.text ?? '')).join('')]""") == [[1, 0, 0], SYNTHETIC, SYNTHETIC]
    assert runtime.call("GET", "/proxy/openai/v1/responses", *websocket.UPGRADE).status == 426
    assert "426" in runtime.sdk("new Promise((done) => socket.on('error', (e) => done(e.message)))")
    assert api.requests == []
