"""tower secret: storing, binding, listing, export and import."""

import json
import os
import pty
import subprocess
import termios
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.instance import SECRET
from support.vault import ACME, RIVAL, seal, tenant_key, ticket, unseal, write_private
from support.waiting import wait_for

SET = ("secret", "set", "echo", "--operator", "default")


def foreign_row(vault, value, ctx=ACME, ref="echo"):
    key = os.urandom(32)
    return {**ctx, "ref": ref, "wrapped_dek": seal(tenant_key(vault.root, ctx), key),
            "wrapped_value": seal(key, value)}


def test_secrets_are_stored_while_the_services_are_down(make_vault):
    vault = make_vault()
    wanted = [(ref, name) for ref in ("echo", "other") for name in ("default", "rival")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda pair: vault.tower.set_secret(pair[0], "-".join(pair), pair[1]),
                      wanted))
    assert vault.status()["running"] is False

    vault.start()
    assert vault.bearer("echo", ACME) == "echo-default"
    assert vault.bearer("other", RIVAL) == "other-rival"
    assert len(vault.listing()) == 4


def test_a_change_reaches_a_gateway_that_repeats_its_call(vault):
    vault.tower.set_secret("echo", "first")
    call = {"ctx": ACME, "ref": "echo", "destination": vault.destination(), "ticket": ticket()}

    with vault.as_gateway() as gateway:
        assert gateway("use", **call)["result"] == gateway("use", **call)["result"]
        vault.tower.set_secret("echo", "second")
        assert gateway("use", **call)["result"]["mask"] == ["second"]
        vault.tower("secret", "rm", "echo", "--operator", "default")
        error = gateway("use", **call, operator="default")["error"]
        assert gateway("use", **call)["error"]["code"] == error["code"] == "not_found"
    assert "tower secret set echo --operator default" in error["message"]


def test_a_file_as_editors_save_it_gives_the_same_key(vault):
    for content in (b"key", b"key\n", b"key\r\n", b"\xef\xbb\xbfkey\r\n"):
        vault.tower.set_secret("echo", "other")
        vault.tower(*SET, "--file", write_private(vault.tower.home / "key", content))
        assert vault.bearer() == "key"


def test_bad_values_are_refused_and_change_nothing(vault):
    vault.tower.set_secret("echo", SECRET)
    for value, cause in [(b"", "empty"), (b"\n", "empty"), (b"key\n\n", "more than one line"),
                         (b"key\r\nX-Evil: 1", "more than one line"), (b"k\rey", "one line"),
                         (b"k\0ey", "control character"), (b"key \n", "space"),
                         (b"k\xe9y", "UTF-8"), ("key".encode("utf-16"), "UTF-16"),
                         (b"k" * 40000, "32 KiB")]:
        result = vault.tower(*SET, input=value, text=False, check=False)
        assert result.returncode == 1 and cause in result.stderr.decode(), value[:20]

    open_file = write_private(vault.tower.home / "open", "key")
    open_file.chmod(0o640)
    for path, cause in [(open_file, "chmod 600"), (vault.tower.home / "absent", "does not exist"),
                        (vault.tower.home, "folder")]:
        assert cause in vault.tower(*SET, "--file", path, check=False).stderr

    result = vault.tower(*SET, "sk-typed", check=False)
    assert result.returncode == 2 and "sk-typed" not in result.stderr
    assert vault.bearer() == SECRET


@pytest.mark.parametrize("typed, stored", [(b"sk-typed\n", "sk-typed"), (b"one\ntwo\n", SECRET),
                                           (b"k" * 5000 + b"\n", SECRET)],
                         ids=["a line", "a pasted file", "a line that the terminal cuts"])
def test_the_prompt_is_hidden_and_takes_one_whole_line(vault, typed, stored):
    vault.tower.set_secret("echo", SECRET)
    keyboard, terminal = pty.openpty()
    with subprocess.Popen(vault.tower.command(*SET), stdin=terminal, stderr=terminal) as process:
        shown = bytearray()
        wait_for(lambda: shown.extend(os.read(keyboard, 999)) or b"hidden" in shown, "the prompt")
        os.write(keyboard, typed)
    assert (process.returncode == 0) == (stored != SECRET)
    assert typed[:8] not in os.read(keyboard, 9999)
    assert termios.tcgetattr(terminal)[3] & termios.ECHO
    assert vault.bearer() == stored
    os.close(keyboard)
    os.close(terminal)


def test_a_secret_serves_only_its_own_tenant_ref_and_destination(vault):
    vault.tower.set_secret("echo", SECRET)
    bound = vault.destination()
    assert vault.bearer() == SECRET

    assert vault.use(ctx=RIVAL)["error"]["code"] == "not_found"
    assert vault.use("other", destination=bound)["error"]["code"] == "not_found"
    for change, part in [({"url": "https://evil.test"}, "URL"), ({"trust": "x"}, "trust roots"),
                         ({"inject": {"type": "query", "query": "k"}}, "injection")]:
        error = vault.use(destination={**bound, **change})["error"]
        assert error["code"] == "destination_mismatch"
        assert part in error["message"] and "tower secret set echo" in error["message"]


def test_bind_lets_a_secret_follow_its_provider(vault):
    vault.tower.set_secret("echo", SECRET)
    before = vault.destination()
    vault.tower.config["providers"]["echo"]["url"] = "https://moved.test"
    vault.tower.configure()
    assert vault.listing()[0]["state"] == "provider_changed"

    result = vault.tower("secret", "bind", "echo", "--operator", "default")
    assert "echo.test" in result.stdout and "tower reload" in result.stderr
    assert vault.listing()[0]["state"] == "ok"
    assert vault.destination()["url"] == "https://moved.test" and vault.bearer() == SECRET
    assert vault.use(destination=before)["error"]["code"] == "destination_mismatch"


@pytest.mark.parametrize("edit", [
    "SET (wrapped_dek, wrapped_value, binding) = (SELECT wrapped_dek, wrapped_value, binding"
    " FROM vault_entries WHERE ref = 'other')",
    "SET (wrapped_dek, wrapped_value, binding, destination) = (SELECT wrapped_dek, wrapped_value,"
    " binding, destination FROM vault_entries WHERE ref = 'other')",
    "SET (wrapped_dek, wrapped_value, binding) = (SELECT wrapped_dek, wrapped_value, binding"
    " FROM vault_entries WHERE company_id = 'rival')",
    "SET destination = replace(destination, 'echo.test', 'evil.test')",
    "SET binding = x''",
], ids=["another ref's", "a whole row", "another tenant's", "a new URL", "no binding"])
def test_rows_edited_in_the_database_fail(vault, edit):
    vault.tower.set_secret("echo", SECRET)
    vault.tower.set_secret("other", "other-key")
    vault.tower.set_secret("echo", "rival-key", "rival")
    assert vault.bearer() == SECRET

    vault.sql(f"UPDATE vault_entries {edit} WHERE ref = 'echo' AND company_id = 'acme'")
    assert vault.use()["error"]["code"] in ("binding_failed", "decrypt_failed")
    assert [row["state"] for row in vault.listing()] == ["damaged", "ok", "ok"]
    assert vault.tower("secret", "bind", *SET[2:], check=False).returncode == 1


def test_list_shows_no_value_and_rm_reaches_a_former_operator(vault):
    vault.tower.set_secret("echo", SECRET)
    vault.tower.set_secret("echo", SECRET, "rival")
    del vault.tower.config["operators"]["rival"]
    vault.tower.configure()

    table = vault.tower("secret", "list").stdout
    assert "acme/u1" in table and SECRET not in table + json.dumps(vault.listing())
    assert [(row["operators"], row["state"]) for row in vault.listing()] == [
        (["default"], "ok"), ([], "unused")]

    remove = ("secret", "rm", "echo", "--company", "rival", "--tenant-user", "u1")
    ciphertext = vault.sql("SELECT wrapped_value FROM vault_entries WHERE company_id = 'rival'")
    vault.tower(*remove)
    assert ciphertext[0][0] not in vault.database.read_bytes()
    assert "no secret is stored" in vault.tower(*remove, check=False).stderr


def test_exported_rows_are_plain_envelopes_and_import_elsewhere(vault, make_vault):
    vault.tower.set_secret("echo", SECRET)
    (row,) = vault.export()
    assert SECRET not in json.dumps(row)
    data_key = unseal(tenant_key(vault.root, ACME), row["wrapped_dek"])
    assert unseal(data_key, row["wrapped_value"]) == SECRET.encode()

    twin = make_vault("--dev-root-file", vault.tower.root_file)
    twin.load([row])
    assert twin.start().bearer() == SECRET
    assert "another root key" in make_vault().load([row], check=False).stderr


def test_many_rows_pass_the_message_limit_both_ways(vault):
    tenants = [{"company_id": f"c{number:03}", "tenant_user_id": "u"} for number in range(600)]
    rows = [foreign_row(vault, b"k" * 500, ctx) for ctx in tenants]
    vault.tower("secret", "import", input="\ufeff" + json.dumps(rows, indent=2))
    assert [row["wrapped_value"] for row in vault.export()] == [r["wrapped_value"] for r in rows]
    assert vault.bearer(ctx=tenants[-1]) == "k" * 500


def test_one_bad_row_stops_the_whole_import(vault):
    vault.tower.set_secret("echo", SECRET)
    (exported,) = vault.export()
    good = foreign_row(vault, b"fine", ref="other")
    for row, cause in [
        (foreign_row(vault, b"a\r\nb", RIVAL), "more than one line"),
        (foreign_row(vault, b"x", ref="unknown"), "unknown"),
        (foreign_row(vault, b"newer"), "--replace"),
        (good, "an earlier row"),
        ({**exported, "destination": {**exported["destination"], "url": "https://e"}}, "altered"),
        ({**exported, "wrapped_value": good["wrapped_value"]}, "does not decrypt"),
        ({**exported, "wrapped_dek": "*"}, "base64"),
        ({**exported, "version": 2}, "version 2"),
        ({"ref": "echo"}, "company_id"),
    ]:
        error = vault.load([good, row], check=False).stderr
        assert "row 2" in error and cause in error
    not_json = f"{json.dumps(good)}\nsk-oops"
    error = vault.tower("secret", "import", input=not_json, check=False).stderr
    assert ":2:" in error and "sk-oops" not in error
    assert vault.export() == [exported]

    vault.load([exported])
    vault.load([foreign_row(vault, b"newer")], "--replace")
    assert vault.bearer() == "newer"


def test_a_key_pasted_with_what_stood_around_it_is_refused(vault):
    for pasted, cause in [
            (f"export API_KEY={SECRET}", "assignment"), (f"API_KEY={SECRET}", "assignment"),
            (f'"{SECRET}"', "in quotes"), (f"'{SECRET}'\n", "in quotes"),
            (f"\u201c{SECRET}\u201d", "in quotes"), (f"Bearer {SECRET}", "Bearer"),
            (f"authorization: Bearer {SECRET}", "header's name"),
            (f"{SECRET}\u00a0", "no-break space"), (f"\u200b{SECRET}", "invisible")]:
        refused = vault.tower("secret", "set", "echo", "--operator", "default", check=False,
                              input=pasted.encode(), text=False)
        assert cause in refused.stderr.decode() and SECRET.encode() not in refused.stderr, pasted
        assert vault.listing() == []
    for key in "ABCD1234==", "it's", "Bearerless", "a=b":
        vault.tower.set_secret("echo", key)
        assert vault.bearer() == key
