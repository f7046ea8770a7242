"""One operator's runs, however many, leave room for the others."""

import contextlib
import socket

from support.raw_http import Wire


def test_connections_are_limited_by_operator(own_site):
    own_site.tune(max_connections=40, max_connections_per_sandbox=20)
    with contextlib.ExitStack() as stack:
        def held(sandbox, operator, tries):
            address = stack.enter_context(own_site.listener(sandbox, operator))
            wires = [stack.enter_context(Wire(socket.create_connection(address)))
                     for _ in range(tries)]
            return sum(is_served(wire) for wire in wires)

        def is_served(wire):
            with contextlib.suppress(ConnectionError):
                return wire.send(own_site.head("GET", "/v1/x")).reply().status == 200
            return False

        assert sum(held(f"run{n}", "trial", 20) for n in range(3)) == 30
        assert held("other", "default", 5) == 5


def test_rows_are_limited_by_operator(own_site):
    tower, quota = own_site.tower, 20
    tower.config["audit"] = {"row_quota": quota}
    tower.reload()

    def served(sandbox, operator):
        token = tower.token(operator)
        with own_site.listener(sandbox, operator) as address, \
                Wire(socket.create_connection(address)) as wire:
            request = own_site.head("GET", "/v1/x", token=token)
            return sum(wire.send(request).reply().status == 200 for _ in range(quota))

    assert [served(f"run{n}", "trial") for n in range(5)] == [quota] * 3 + [0] * 2
    assert served("other", "default") == quota
