"""A gateway that is taken over gets no key without the governor's word."""

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from support.faults import Clock
from support.instance import SECRET
from support.vault import ACME, RIVAL, Caller, ticket


def test_only_a_fresh_ticket_for_that_tenant_and_provider_opens_a_key(vault):
    vault.tower.set_secret("echo", SECRET)
    assert vault.bearer() == SECRET
    for wrong in [None, "", "*", ticket()[:-8], ticket(RIVAL), ticket(ref="other"),
                  ticket({"company_id": "acm", "tenant_user_id": "eu1"}), ticket(life=0),
                  ticket(life=3600), ticket(key=Ed25519PrivateKey.generate())]:
        assert vault.use(ticket=wrong)["error"]["code"] == "bad_ticket", wrong


@pytest.mark.parametrize("end", ["time", "reload"])
def test_an_answer_that_vaultd_remembers_ends_with_its_ticket(make_vault, end):
    vault = make_vault()
    clock, kept = Clock(vault.tower), ticket()
    vault.start().tower.set_secret("echo", SECRET)
    assert "result" in vault.use(ticket=kept) and "result" in vault.use(ticket=kept)
    if end == "time":
        clock.shift(41)
    else:
        del vault.tower.config["vault"]
        vault.tower.reload()
    assert vault.use(ticket=kept)["error"]["code"] == "bad_ticket"


def test_the_gateways_user_can_neither_ask_for_a_key_nor_sign_for_one(tower):
    assert tower.request("GET", "/proxy/echo/x", tower.token()).status == 200
    [row] = tower.call("vaultd", "secret.list")["result"]["rows"]
    path = tower.socket_path("vaultd")
    with Caller(path, path.stat().st_uid) as gateway:
        reply = gateway("use", ctx=ACME, ref="echo", destination=row["destination"])
    assert reply["error"]["code"] == "bad_ticket"

    key, shown = (tower.dir / "state/governor/ticket.key").stat(), tower.dir / "run/governor"
    assert key.st_mode & 0o077 == 0 and shown.stat().st_mode & 0o022 == 0
    assert path.stat().st_uid not in (key.st_uid, shown.stat().st_uid)
