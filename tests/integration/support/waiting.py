"""Tests wait for a condition, never for a length of time."""

import time

DAY = 86400


def wait_for(condition, what, timeout=20.0):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value:
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what}")
        time.sleep(0.02)


def keep_clear_of_midnight():
    """Usage starts afresh at 00:00 UTC, which a test of it may not straddle."""
    wait_for(lambda: time.time() % DAY < DAY - 60, "midnight to pass", timeout=90)
