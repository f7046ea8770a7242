"""The socket's methods, who may call them, and how vaultd is confined."""

import base64
import json
import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

from support.instance import BIN, SECRET
from support.vault import (ACME, RIVAL, VECTORS, Caller, Vault, b64, memory_of, tenant_key,
                           ticket, unseal, write_private)

NOBODY = 65534


@pytest.mark.parametrize("vector", VECTORS, ids=lambda vector: vector["root_hex"][:8])
def test_known_answers(make_instance, vector):
    tower = make_instance(init=False)
    write_private(tower.root_file, vector["root_hex"])
    vault = Vault(tower).start()
    ctx = {key: vector[key] for key in ACME}

    opened = vault.admin("decryptDataKey", ctx=ctx, wrapped=vector["wrapped_dek"])
    assert opened["result"] == {"plaintext": b64(bytes.fromhex(vector["dek_hex"]))}

    made = vault.admin("generateDataKey", ctx=ctx)["result"]
    assert b64(unseal(bytes.fromhex(vector["kek_hex"]), made["wrapped"])) == made["plaintext"]

    vault.load([{"ref": "echo", **ctx, "wrapped_dek": vector["wrapped_dek"],
                 "wrapped_value": vector["wrapped_value"]}])
    assert vault.bearer(ctx=ctx) == vector["secret"]


def test_data_keys_are_fresh_and_move_between_tenants_only_by_re_encrypt(vault):
    first, second = (vault.admin("generateDataKey", ctx=ACME)["result"] for _ in range(2))
    assert first["plaintext"] != second["plaintext"]
    assert first["wrapped"][:16] != second["wrapped"][:16]
    assert len(base64.b64decode(first["plaintext"])) == 32

    refused = vault.admin("decryptDataKey", ctx=RIVAL, wrapped=first["wrapped"])
    assert refused["error"]["code"] == "decrypt_failed"
    moved = vault.admin("reEncrypt", ctx=ACME, wrapped=first["wrapped"], to_ctx=RIVAL)["result"]
    assert list(moved) == ["wrapped"]
    assert b64(unseal(tenant_key(vault.root, RIVAL), moved["wrapped"])) == first["plaintext"]


def test_every_flipped_bit_and_every_cut_of_a_wrapped_key_is_an_error(vault):
    wrapped = base64.b64decode(vault.admin("generateDataKey", ctx=ACME)["result"]["wrapped"])
    number = int.from_bytes(wrapped, "big")
    damaged = [(number ^ 1 << bit).to_bytes(len(wrapped), "big") for bit in range(8 * len(wrapped))]
    damaged += [wrapped[:length] for length in range(len(wrapped))] + [wrapped + b"\0"]

    with Caller(vault.socket_path, 0) as admin:
        assert "result" in admin("decryptDataKey", ctx=ACME, wrapped=b64(wrapped))
        for each in damaged:
            reply = admin("decryptDataKey", ctx=ACME, wrapped=b64(each))
            assert reply["error"]["code"] == "decrypt_failed"


def test_ids_that_could_share_a_key_are_refused(vault):
    wrapped = vault.admin("generateDataKey", ctx=ACME)["result"]["wrapped"]
    for company, user in [("a|b", "c"), ("a", "b|c"), ("", "c"), ("a", ""), (1, "c"), ("a", None)]:
        ctx = {"company_id": company, "tenant_user_id": user}
        assert vault.admin("generateDataKey", ctx=ctx)["error"]["code"] == "bad_params"
        reply = vault.admin("reEncrypt", ctx=ACME, wrapped=wrapped, to_ctx=ctx)
        assert reply["error"]["code"] == "bad_params"
    with_nul = {"company_id": "acme\0x", "tenant_user_id": "u1"}
    assert "error" in vault.tower.call("vaultd", "generateDataKey", ctx=with_nul)


def test_each_method_is_gated_by_uid(vault):
    vault.tower.set_secret("echo", SECRET)
    call = {"ctx": ACME, "ref": "echo", "destination": vault.destination(), "ticket": ticket()}
    admin_only = ["generateDataKey", "decryptDataKey", "reEncrypt", "status", "reload",
                  "root.record", "root.unseal", "root.replace", "rows.next",
                  *(f"secret.{verb}" for verb in "set bind remove list export import".split())]

    with vault.as_gateway() as gateway:
        assert gateway("health")["result"] == {"status": "ok"}
        assert SECRET in json.dumps(gateway("use", **call))
        for method in admin_only:
            assert gateway(method, **call)["error"]["code"] == "forbidden", method
        assert gateway("reveal", **call)["error"]["code"] == "unknown_method"

    # The very line that vaultd has just answered, and remembers.
    assert vault.admin("use", **call)["error"]["code"] == "forbidden"
    assert vault.admin("reveal", **call)["error"]["code"] == "unknown_method"

    assert stat.S_IMODE(vault.socket_path.stat().st_mode) == 0o600
    with pytest.raises(PermissionError):
        Caller(vault.socket_path, NOBODY)
    vault.socket_path.chmod(0o666)
    with Caller(vault.socket_path, NOBODY) as stranger:
        assert json.loads(stranger.replies.readline())["error"]["code"] == "forbidden"


def test_a_configured_admin_has_a_socket_of_its_own(make_vault):
    vault = make_vault()
    vault.tower.config["vault"] = {"admin_uid": 4242}
    vault.tower.configure()
    vault.start()

    with Caller(vault.socket_path.with_name("admin.sock"), 4242) as admin:
        assert "result" in admin("generateDataKey", ctx=ACME)
        assert admin("use")["error"]["code"] == "forbidden"

        # It can neither act under another name nor take its rows away.
        assert "result" in admin("secret.export", actor="root")
        assert admin("rows.next")["error"]["code"] == "forbidden"
    assert vault.sql("SELECT row ->> '$.events[0].actor' FROM audit_outbox")[-1] == ("uid 4242",)


def test_bad_messages_get_errors_and_vaultd_lives_on(vault):
    pid = vault.tower.pid("vaultd")
    limit = 256 * 1024
    health = b'{"id":1,"method":"health"}'

    with Caller(vault.socket_path, 0) as admin:
        for line in [b"", b"[]", b"\xff", b'{"id":1,"id":2}', b"[" * 100000]:
            assert admin.exchange(line)["error"]["code"] == "bad_request"
        for method in ["decryptDataKey", "secret.set", "secret.bind", "secret.remove",
                       "secret.import", "root.unseal", "root.replace"]:
            for params in [{}, {"ctx": ACME, "ref": "echo", "destination": 1, "rows": [1],
                                "value": "eA==", "wrapped": "*", "root": "", "record": []}]:
                assert "error" in admin(method, **params), method
        assert "result" in admin.exchange(health.ljust(limit))
        assert admin.exchange(health.ljust(limit + 1))["error"]["code"] == "too_large"
    assert vault.tower.pid("vaultd") == pid


def test_vaultd_is_confined(vault):
    pid = vault.tower.pid("vaultd")
    process = Path(f"/proc/{pid}")
    status = dict(re.findall(r"(\w+):\s*(.*)", (process / "status").read_text()))
    uid = int(status["Uid"].split()[0])

    assert uid not in (0, vault.socket_path.stat().st_uid)
    assert (int(status["CapPrm"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert int(status["VmLck"].split()[0]) >= 4096
    assert re.search(r"Max core file size +0 +0", (process / "limits").read_text())
    assert (process / f"task/{pid}/children").read_text() == ""

    assert os.readlink(process / "ns/net") != os.readlink("/proc/self/ns/net")
    assert (process / "net/route").read_text().count("\n") <= 1

    def own_user_reads_memory_of(target):
        return subprocess.run(["head", "-c1", f"/proc/{target}/environ"], user=uid, group=uid,
                              capture_output=True).returncode == 0

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=uid, group=uid) as control:
        assert own_user_reads_memory_of(control.pid)
    assert not own_user_reads_memory_of(pid)


def test_vaultd_refuses_a_network_that_it_cannot_leave(make_vault, remote):
    command = ["setpriv", "--bounding-set=-sys_admin", BIN / "vaultd", "--dir",
               make_vault().tower.dir]
    result = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert result.returncode == 1 and "network_mode: none" in result.stderr


@pytest.mark.parametrize("inject", [{"header": "X-Key"}, {"query": "key"},
                                    {"type": "basic", "username": "u"},
                                    {"type": "oauth2", "token_url": "https://a.test",
                                     "client_id": "c", "client_auth": "body"}],
                         ids=["header", "query", "basic", "oauth2"])
def test_no_plaintext_stays_in_memory_between_calls(vault, inject):
    vault.provide(inject, SECRET)
    for _ in range(3):
        assert SECRET in vault.use()["result"]["mask"]
    vault.admin("health")

    memory = memory_of(vault.tower.pid("vaultd"))
    assert vault.root in memory  # The search does see its keys.
    for form in (SECRET, b64(SECRET.encode()), b64(f"u:{SECRET}".encode())):
        assert form[-16:].encode() not in memory
