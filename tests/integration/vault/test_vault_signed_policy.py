"""A root key that opens on whichever system its owner has signed, as systemd-measure signs one."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

from support.instance import SECRET

SIGNATURES = Path("/run/systemd/tpm2-pcr-signature.json")


def openssl(*arguments, **options):
    return subprocess.check_output(["openssl", *arguments], **options)


class Signer:
    def __init__(self, tpm, name):
        self.tpm, self.key, self.public = tpm, tpm.folder / name, tpm.folder / f"{name}.pem"
        openssl("genrsa", "-out", self.key, "2048")
        openssl("pkey", "-in", self.key, "-pubout", "-out", self.public)

    def signature(self):
        """Of PCR 11 as it is now."""
        self.tpm.tool("createpolicy", "--policy-pcr", "-l", "sha256:11", "-L", "policy")
        self.tpm.tool("flushcontext", "--loaded-session")
        policy = (self.tpm.folder / "policy").read_bytes()
        signed = openssl("dgst", "-sha256", "-sign", self.key, input=policy)
        return {"pcrs": [11], "pol": policy.hex(), "sig": base64.b64encode(signed).decode()}


def publish(*signatures):
    SIGNATURES.parent.mkdir(exist_ok=True)
    SIGNATURES.write_text(json.dumps({"sha256": signatures}))


@pytest.fixture
def owner(tpm):
    signer = Signer(tpm, "owner")
    publish(signer.signature())
    yield signer
    SIGNATURES.unlink(missing_ok=True)


@pytest.fixture
def vault(make_vault, tpm, owner):
    made = make_vault("--tpm", tpm.tcti, "--pcr-key", owner.public)
    made.tower.set_secret("echo", SECRET)
    return made


def test_it_opens_on_the_owners_next_system_and_on_no_other(vault, tpm, owner):
    earlier, stranger = owner.signature(), Signer(tpm, "stranger")
    tpm.extend(11)
    assert vault.status()["cause"] == "not_signed"
    publish(earlier, stranger.signature(), {**earlier, "pol": owner.signature()["pol"]}, {"sig": 1})
    assert vault.status()["cause"] == "not_signed"

    publish(earlier, stranger.signature(), owner.signature())
    assert vault.start().bearer() == SECRET
    assert "PCR 7 and a signed PCR 11" in vault.tower("vault", "status").stdout
    assert tpm.handles() == []


def test_a_signature_does_not_stand_in_for_pcr_7(vault, tpm):
    tpm.extend(7)
    assert vault.status()["cause"] == "pcr_changed"


def test_the_signer_outlasts_rotation_and_recovery_until_it_is_removed(vault, tpm):
    vault.tower("vault", "rotate")
    vault.recover()
    SIGNATURES.unlink()
    assert "--pcr-key" in vault.status()["message"]
    assert vault.recover(check=False).returncode == 1
    vault.recover("--pcr-key", "none")
    assert vault.start().bearer() == SECRET and "signed" not in vault.status()["root"]["source"]


def test_bad_flags_change_nothing(vault, owner):
    for flags, cause in ((["--pcr-key", owner.key], "no public RSA key"),
                         (["--pcr-key", "absent.pem"], "cannot read"),
                         (["--pcrs", "7+11"], "Leave 11 out")):
        assert cause in vault.tower("vault", "reseal", *flags, check=False).stderr
    owner.public.write_bytes(b"\xef\xbb\xbf" + owner.public.read_bytes().replace(b"\n", b"\r\n"))
    vault.tower("vault", "reseal", "--pcr-key", owner.public)
    assert vault.status()["root"]["source"]["signed"]
