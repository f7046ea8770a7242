"""The root key in a TPM: sealing, what keeps it sealed, and the ways back."""

import base64
import json
import shutil
import subprocess

import pytest

from support.instance import SECRET
from support.swtpm import Tap
from support.vault import ACME

UNSEAL = 0x15E


@pytest.fixture
def sealed(make_vault, tpm):
    """Running on the TPM, with SECRET stored."""
    vault = make_vault("--tpm", tpm.tcti).start()
    vault.tower.set_secret("echo", SECRET)
    return vault


def assert_inert(vault, cause, words):
    assert vault.admin("health")["result"] == {"status": "sealed"}
    assert vault.use()["error"]["code"] == "sealed"
    assert vault.admin("generateDataKey", ctx=ACME)["error"]["code"] == "sealed"
    assert vault.status()["cause"] == cause
    shown = vault.tower("vault", "status", check=False)
    assert shown.returncode == 1 and words in shown.stdout and "vault recover" in shown.stdout


def test_it_unseals_after_a_reboot_over_tcp(make_vault, make_tpm):
    tpm = make_tpm(tcp=True)
    vault = make_vault("--tpm", tpm.tcti)
    vault.tower.set_secret("echo", SECRET)
    tpm.reboot()
    assert vault.start().bearer() == SECRET
    assert vault.status()["root"]["source"] == {"type": "tpm", "tcti": tpm.tcti, "pcrs": "7"}


def test_it_leaves_nothing_in_the_tpm(sealed, tpm):
    sealed.tower("vault", "rotate")
    assert tpm.handles() == []
    tpm.tool("createprimary", "-C", "o", "-G", "ecc")  # Still with no owner password.


def test_a_changed_pcr_keeps_it_sealed_until_recovery(sealed, tpm):
    tpm.extend(8)
    sealed.restart()
    assert sealed.bearer() == SECRET

    tpm.extend(7)
    sealed.restart()
    assert_inert(sealed, "pcr_changed", "PCR 7 changed")
    for command in (("vault", "reseal"), ("vault", "rotate"),
                    ("secret", "set", "echo", "--operator", "default")):
        assert "PCR 7 changed" in sealed.tower(*command, input="key", check=False).stderr

    pid = sealed.tower.pid("vaultd")
    sealed.recover()
    assert sealed.bearer() == SECRET and sealed.tower.pid("vaultd") == pid
    sealed.restart()
    assert sealed.bearer() == SECRET


def test_the_sealed_object_opens_by_policy_alone(sealed, tpm):
    seal = sealed.admin("root.record")["result"]["record"]["seal"]
    (tpm.folder / "public").write_bytes(base64.b64decode(seal["public"]))
    shown = subprocess.run(["tpm2_print", "-t", "TPM2B_PUBLIC", tpm.folder / "public"],
                           capture_output=True, text=True, check=True).stdout
    assert "fixedtpm|fixedparent|adminwithpolicy|noda\n" in shown


def test_a_swapped_tpm_is_named_and_never_sent_a_key(sealed, tpm):
    tpm.reboot("second")
    assert "different TPM" in sealed.tower("vault", "rotate", check=False).stderr
    sealed.restart()
    assert_inert(sealed, "wrong_tpm", "different TPM")

    sealed.recover()
    sealed.restart()
    assert sealed.bearer() == SECRET


def test_without_its_tpm_it_never_falls_back_to_the_old_file(vault, tpm):
    vault.tower.set_secret("echo", SECRET)
    assert "still holds" in vault.tower("vault", "reseal", "--tpm", tpm.tcti).stdout
    assert json.loads(vault.database.with_name("root-source.json").read_text())["type"] == "tpm"
    tpm.power_off()
    vault.restart()
    assert vault.tower.root_file.exists()
    assert_inert(vault, "no_tpm", "no TPM answers")

    tpm.power_on()
    vault.restart()
    assert vault.bearer() == SECRET


def test_reseal_moves_to_other_pcrs(sealed, tpm):
    tpm.extend(11)
    sealed.tower("vault", "reseal", "--pcrs", "7+11")
    sealed.tower("vault", "rotate")
    sealed.restart()
    assert sealed.bearer() == SECRET

    tpm.extend(11)
    sealed.restart()
    assert_inert(sealed, "pcr_changed", "PCR 11 changed")


def test_a_backup_and_the_recovery_key_open_on_a_new_machine(sealed, make_vault, make_tpm, tpm):
    sealed.tower("vault", "rotate")
    tpm.power_off()
    new = make_vault()
    new.database.unlink()
    shutil.copy(sealed.database, new.database)

    new.recover("--tpm", make_tpm().tcti, key=sealed.recovery_key)
    assert new.start().bearer() == SECRET


def test_ten_unclean_power_offs(sealed, tpm):
    sealed.tower.down("vaultd")
    for _ in range(10):
        tpm.reboot()
        assert sealed.status()["status"] == "ok"
    assert b"LOCKOUT_COUNTER: 0x0\n" in tpm.tool("getcap", "properties-variable").stdout


def test_a_pcr_that_moves_during_the_policy_is_retried(make_vault, tpm):
    with Tap(tpm) as tap:
        vault = make_vault("--tpm", tap.tcti)
        attempts = []

        def disturb(code):
            if code == UNSEAL:
                attempts.append(code)
                if len(attempts) <= 3:
                    tpm.extend(10)

        tap.before = disturb
        assert vault.status()["status"] == "ok"
        assert len(attempts) == 4


def test_the_root_key_never_crosses_the_bus_in_the_clear(vault, tpm):
    with Tap(tpm) as tap:
        vault.tower("vault", "reseal", "--tpm", tap.tcti)
        vault.restart()
        vault.recover()
        assert vault.status()["status"] == "ok" and len(tap.traffic) > 2000
        assert not any(vault.root[start:start + 8] in tap.traffic for start in range(25))

        # The control: tpm2-tools seals with no encrypted session, and the tap sees the key.
        tpm.tool("createprimary", "-G", "ecc", "-c", "parent")
        tpm.tool("flushcontext", "-t")
        tpm.tool("create", "-C", "parent", "-i", "-", tcti=tap.tcti, input=vault.root)
        assert vault.root in tap.traffic


def test_an_owner_password_needs_only_the_shared_storage_key(make_instance, make_vault, tpm):
    tpm.tool("changeauth", "-c", "o", "password")
    refused = make_instance(init=False)("init", "--tpm", tpm.tcti, check=False)
    assert "owner password" in refused.stderr

    tpm.tool("createprimary", "-P", "password", "-G", "ecc", "-c", "parent")
    tpm.tool("evictcontrol", "-P", "password", "-c", "parent", "0x81000001")
    vault = make_vault("--tpm", tpm.tcti)
    tpm.reboot()
    assert vault.status()["status"] == "ok"
    assert tpm.handles() == [b"-", b"0x81000001"]


def test_an_owner_password_that_is_set_later_is_named_with_two_remedies(sealed, tpm):
    tpm.tool("changeauth", "-c", "o", "password")
    sealed.restart()
    assert_inert(sealed, "owner_password", "tpm2_changeauth -c owner -p PASSWORD")
    tpm.tool("changeauth", "-c", "owner", "-p", "password")
    sealed.restart()
    assert sealed.bearer() == SECRET

    tpm.tool("changeauth", "-c", "o", "password")
    tpm.tool("createprimary", "-P", "password", "-G", "ecc", "-c", "parent")
    tpm.tool("evictcontrol", "-P", "password", "-c", "parent", "0x81000001")
    tpm.reboot()
    sealed.restart()
    assert_inert(sealed, "owner_password", "tower vault recover")
    sealed.recover()
    sealed.restart()
    assert sealed.bearer() == SECRET


def test_a_record_cannot_name_a_command_as_its_tpm(sealed):
    mark = sealed.tower.home / "ran"
    sealed.sql("UPDATE vault_root SET record = json_set(record, '$.seal.tcti', ?)",
               f"cmd:touch {mark}")
    sealed.restart()
    assert "does not name a TPM" in json.dumps(sealed.status()) and not mark.exists()
