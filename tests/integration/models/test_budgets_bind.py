"""However calls are made, the day ends at most one call over its budget."""

import json
import select
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from support import websocket
from support.apis import events
from support.models import HELLO
from support.raw_http import Wire
from support.waiting import wait_for

COST = 5000
USAGE = {"input_tokens": COST - 100, "output_tokens": 100}
FOR_TWO = {"tokens_per_day": 2 * COST}
CREATE = {"type": "response.create", "model": "m", "input": "Hello"}
MESSAGE = {"model": "m", "max_tokens": 100, "messages": HELLO}


def complete(_):
    return [{"type": "response.created", "response": {"usage": None}},
            {"type": "response.completed", "response": {"usage": USAGE}}]


def slowly(exchange):
    time.sleep(0.2)
    exchange.reply({"usage": USAGE})


def test_forty_turns_on_one_websocket(govern, api):
    api.routes["/v1/responses"] = websocket.serve(complete)
    runtime = govern(limits=FOR_TWO)
    turns, error = runtime.sdk("""new Promise((done) => {
        let turns = 0;
        socket.on('response.completed', () => ++turns < 40 ? socket.send($create) : done([turns]));
        socket.on('error', (error) => done([turns, error.message]));
        socket.send($create);
    })""", create=CREATE)

    assert turns == len(api.messages) == 2 and "budget_exceeded" in error
    rows = wait_for(lambda: runtime.rows(websocket=True, status=200), "the turns' rows")
    assert [(row["model"], row["input_tokens"]) for row in rows] == [("m", COST - 100)] * 2


@pytest.mark.parametrize("nonsense", [[], [{"type": "nonsense"}]], ids=["plain", "with errors"])
def test_turns_that_are_sent_without_waiting(govern, api, nonsense):
    """The provider answers nonsense at once, and each turn only later."""
    def serve(exchange):
        def answer(message):
            if message["type"] == "nonsense":
                return [{"type": "error"}]
            owed.extend(complete(message))
            return []

        def read(count):
            """In this thread, since two may not use one TLS connection."""
            if owed and not tls.pending() and not select.select([tls], [], [], 0.3)[0]:
                tls.sendall(b"".join(websocket.frame(each, mask=b"") for each in owed))
                owed.clear()
            return Wire(tls).read(count) if count else b""

        tls, owed = exchange.connection, []
        exchange.rfile = SimpleNamespace(read=read, close=exchange.rfile.close)
        websocket.serve(answer)(exchange)

    api.routes["/v1/responses"] = serve
    runtime = govern(limits=FOR_TWO)
    with websocket.Socket(runtime, "/proxy/openai/v1/responses") as socket:
        replies = socket.send(*[CREATE, *nonsense] * 40).receive_all()
    assert [each["type"] for each in replies].count("response.completed") == 2
    assert replies[-1]["error"]["code"] == "budget_exceeded"


@pytest.mark.parametrize("target, message, reply", [
    ("/gemini/ws/google.ai.v1beta.GenerativeService.BidiGenerateContent",
     {"realtimeInput": {"audio": {"data": "AAAA"}}},
     {"usageMetadata": {"promptTokenCount": COST - 100, "responseTokenCount": 100}}),
    ("/openai/v1/realtime?model=m", {"type": "input_audio_buffer.append", "audio": "AAAA"},
     {"type": "response.done", "response": {"usage": USAGE}}),
    ("/openai/v1/responses", {"type": "a.new.event"}, {"response": {"usage": USAGE}}),
    ("/plain/chat", {"say": "Hello"}, {"usage": USAGE})],
    ids=["gemini", "openai", "unknown to the preset", "no preset"])
def test_turns_that_the_provider_starts(govern, api, target, message, reply):
    api.fallback = websocket.serve(lambda _: [reply])
    runtime = govern(target.split("/")[1], limits=FOR_TWO)
    with websocket.Socket(runtime, f"/proxy{target}") as socket:
        assert [socket.send(message).receive() for _ in range(2)] == [reply] * 2
        assert socket.send(message).receive()["error"]["code"] == "budget_exceeded"
    assert len(api.messages) == 2


def test_late_errors_free_no_reservation(govern, api):
    """The provider answers in order, so each error comes just as a turn has ended."""
    unfinished, most = [], []

    def serve(exchange):
        def finish(message):
            time.sleep(0.1)
            replies = [{"type": "error"}]
            if message == CREATE:
                replies = complete(unfinished.pop())
            exchange.wfile.write(b"".join(websocket.frame(each, mask=b"") for each in replies))

        def take(message):
            unfinished.extend([message] * (message == CREATE))
            most.append(len(unfinished))
            in_order.submit(finish, message)
            return []

        with ThreadPoolExecutor(1) as in_order:
            websocket.serve(take)(exchange)

    api.routes["/v1/responses"] = serve
    runtime = govern(limits={"tokens_per_day": 1_200_000})  # A turn reserves 1,128,000.
    with websocket.Socket(runtime, "/proxy/openai/v1/responses") as socket:
        socket.send(*[CREATE, {"type": "nonsense"}] * 6)
        assert [socket.receive()["type"] for _ in range(18)].count("response.completed") == 6
    assert max(most) == 2


def test_a_turn_that_fails_gives_its_reservation_back(govern, api):
    api.routes["/v1/responses"] = websocket.serve(
        lambda message: complete(message) if message["input"] else [{"type": "error"}])
    runtime = govern(limits=FOR_TWO)
    with websocket.Socket(runtime, "/proxy/openai/v1/responses") as socket:
        assert socket.send(CREATE | {"input": ""}).receive() == {"type": "error"}
        assert socket.send(CREATE).receive()["type"] == "response.created"
    assert runtime.spent(3) == COST  # The socket is a call too.


@pytest.mark.parametrize("call", ["anthropic.messages.create($body)",
                                  "openai.responses.create({model: 'm', input: 'Hello'})"])
def test_fifty_calls_at_once(govern, api, call):
    api.fallback = slowly
    runtime = govern(limits=FOR_TWO)
    statuses = runtime.sdk(f"""Promise.all(Array.from({{length: 50}}, () =>
        {call}.then(() => 'ok', (error) => error.message)))""", body=MESSAGE)

    served = statuses.count("ok")
    assert served in (2, 3) and len(api.requests) == served
    assert sum("budget_exceeded" in status for status in statuses) == 50 - served
    assert runtime.spent(served) == served * COST


def test_calls_that_fit_run_side_by_side(govern, api):
    together = threading.Barrier(20)
    api.fallback = lambda exchange: (together.wait(30), exchange.reply({"usage": USAGE}))
    runtime = govern(limits={"tokens_per_day": 200_000})
    for wire in [runtime.begin("/anthropic/v1/messages", MESSAGE) for _ in range(20)]:
        with wire:
            assert wire.reply().status == 200


@pytest.fixture
def stream(api):
    """Each call reports its input, and ends once `stream` is set."""
    finish = threading.Event()

    def answer(exchange):
        def chunks():
            yield b"data: %s\n\n" % json.dumps({"message": {"usage": USAGE}}).encode()
            finish.wait(60)
        exchange.stream(chunks(), headers={"Content-Type": "text/event-stream"})

    api.routes["/v1/messages"] = answer
    yield finish
    finish.set()


def leases(tower):
    return tower.call("governor", "status")["result"]["leases"]


def test_figures_are_charged_as_they_arrive_and_shrink_the_reservation(govern, stream):
    runtime = govern(limits={"tokens_per_day": 100_000})
    unseen = MESSAGE | {"container": "c"}  # So it first reserves a whole context.
    with runtime.begin("/anthropic/v1/messages", unseen) as first, \
            runtime.begin("/anthropic/v1/messages", unseen) as second:
        assert first.reply(with_body=False).status == second.reply(with_body=False).status == 200
        wait_for(lambda: runtime.spent(0) == 2 * COST, "both charges")


@pytest.mark.parametrize("ending", ["room", "no limit", "its client", "its token", "its rule"])
def test_a_call_that_waits(govern, tower, api, stream, ending):
    runtime = govern("anthropic", "openai", limits=FOR_TWO)
    large = MESSAGE | {"max_tokens": 64000}
    with runtime.begin("/anthropic/v1/messages", large) as running:
        assert running.reply(with_body=False).status == 200
        with runtime.begin("/openai/v1/responses", large) as waiting:
            wait_for(lambda: leases(tower) == 2, "the second call")
            assert runtime.outcome("GET", "/proxy/openai/v1/models") == "ok"
            assert [each.target for each in api.requests] == ["/v1/messages", "/v1/models"]

            if ending == "its client":
                waiting.reset()
                assert runtime.wait_rows(target="/v1/responses")[0]["verdict"] == "deny"
            elif ending == "its token":
                runtime.command("token", "revoke")
                assert waiting.reply().refusal == (401, "invalid_token")
            elif ending == "its rule":
                runtime.change(providers=["anthropic"])
                assert waiting.reply().refusal == (403, "capability_denied")
            else:
                stream.set() if ending == "room" else runtime.change(limits={})
                assert waiting.reply().status == 200
    assert len(api.requests) == 2 + (ending in ("room", "no limit"))


def test_operators_do_not_wait_for_each_other(govern, api, stream):
    api.routes["/v1/responses"] = lambda exchange: events(exchange, *complete(None))
    busy, other = govern(limits=FOR_TWO), govern(limits=FOR_TWO)
    with busy.begin("/anthropic/v1/messages", MESSAGE | {"max_tokens": 64000}) as running:
        assert running.reply(with_body=False).status == 200
        assert other.verdict("/openai/v1/responses", MESSAGE) == "ok"
