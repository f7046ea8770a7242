"""Model calls, as agents make them, against model.c."""

import contextlib
import json
import selectors
import socket
import time

from rig import LOAD_CORE, SECONDS, Group, wrk
from servers import HOST, MODEL_PORT
from support.instance import BIN, REPOSITORY, SECRET

PATH = "/proxy/anthropic/v1/messages"


def provider(authority):
    return Group("model", LOAD_CORE).serving(MODEL_PORT, BIN.parent / "bench/model",
                                             str(MODEL_PORT), *authority.issue(HOST), SECRET)


def conversation(size):
    """Turns in which a tool reads this project's source, until the request has that size."""
    request = {"model": "claude-sonnet-4-5", "max_tokens": 4096, "stream": True,
               "tools": [{"name": "Read", "input_schema": {"type": "object"}}],
               "messages": [{"role": "user", "content": "Explain the gateway."}]}
    for number, path in enumerate(sorted(REPOSITORY.glob("gateway/*/*.c"))):
        if (room := size - len(json.dumps(request))) <= 0:
            break
        request["messages"] += [
            {"role": "assistant", "content": [{"type": "tool_use", "id": f"t{number}",
                                               "name": "Read", "input": {"path": path.name}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": f"t{number}",
                                          "content": path.read_text()[:room]}]}]
    return json.dumps(request, separators=(",", ":"))


def poster(folder, reply, request_size):
    """Gives a function that measures a proxy's CPU for one such call, in µs."""
    script = folder / f"{reply}.lua"
    script.write_text('wrk.method = "POST"; wrk.headers["Content-Type"] = "application/json"\n'
                      f"wrk.body = [========[{conversation(request_size)}]========]")

    def measure(proxy):
        before = proxy.group.cpu_microseconds()
        load = wrk(f"http://127.0.0.1:{proxy.port}{PATH}?{reply}", proxy.token, 8, script=script)
        return (proxy.group.cpu_microseconds() - before) / load.requests
    return measure


def cpu_per_slow_event(proxy, streams=1000):
    """Measured once all streams are flowing, so that their starts do not count."""
    def events_until(deadline):
        count = 0
        while time.monotonic() < deadline:
            for key, _ in selector.select(0.1):
                count += key.fileobj.recv(65536).count(b"\ndata: ")
        return count

    body = conversation(0)
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as held:
        for _ in range(streams):
            client = held.enter_context(socket.create_connection(("127.0.0.1", proxy.port)))
            client.sendall(f"POST {PATH}?slow HTTP/1.1\r\nHost: gateway\r\nAuthorization: Bearer "
                           f"{proxy.token}\r\nContent-Type: application/json\r\n"
                           f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
            selector.register(client, selectors.EVENT_READ)
        for key in selector.get_map().values():
            assert key.fileobj.recv(65536).startswith(b"HTTP/1.1 200")
        events_until(time.monotonic() + 1)
        before = proxy.group.cpu_microseconds()
        events = events_until(time.monotonic() + SECONDS)
        used = proxy.group.cpu_microseconds() - before
    time.sleep(3)  # The gateway waits two seconds for the usage of a stream that was left.
    return used / events
