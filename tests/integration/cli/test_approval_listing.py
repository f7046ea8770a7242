"""What `tower approvals` shows of a body."""

import contextlib

import pytest

from support.waiting import wait_for


@pytest.mark.parametrize("body, is_cut", [
    ("1" * 400, False), ("1" * 400 + "\n", False), ("1" * 400 + "0", True)
], ids=["fits", "line end", "one more"])
def test_no_byte_is_left_out_in_silence(tower, body, is_cut):
    tower.config["profiles"]["coding"]["providers"] = [{"name": "echo", "approve": True}]
    tower.reload()
    with contextlib.closing(tower.connection()) as held:
        held.request("POST", "/proxy/echo/pay", body, {"x-api-key": tower.token()})
        wait_for(lambda: "body:" in tower("approvals").stdout, "the request to be listed")
        assert ("There is more" in tower("approvals").stdout) == is_cut
