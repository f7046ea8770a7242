"""Numbered calls to the provider `echo`, to be found again in the audit log."""

import contextlib
import http.client
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

from support.waiting import wait_for

CALLERS = 4


@contextlib.contextmanager
def steady_calls(tower, provider):
    """Gives a function that waits until some more of them have reached the provider."""
    token, numbers, done = tower.token(), itertools.count(), threading.Event()

    def keep_calling():
        while not done.is_set():
            with contextlib.suppress(OSError, http.client.HTTPException):
                tower.request("GET", f"/proxy/echo/{next(numbers)}", token)

    def wait_for_traffic():
        goal = len(provider.requests) + 30
        wait_for(lambda: len(provider.requests) > goal, "traffic", 60)

    with ThreadPoolExecutor(CALLERS) as pool:
        try:
            for _ in range(CALLERS):
                pool.submit(keep_calling)
            yield wait_for_traffic
        finally:
            done.set()


def assert_all_sent_are_logged(tower, provider):
    logged = {"/base" + row["target"] for row in tower.rows(verdict="allow")}
    assert {request.target for request in provider.requests} <= logged
    tower("log", "--verify")
