"""What `make image` refuses, before its slow steps or at the last moment."""

import os
import shutil
import subprocess

import pytest

from machine import BUILT, OWNER
from support.instance import REPOSITORY
from support.network import shell


def run(script, *arguments, **settings):
    return subprocess.run([REPOSITORY / "image/golden" / script, *arguments], text=True,
                          capture_output=True, env={"PATH": os.environ["PATH"], **settings})


def test_a_key_is_made_once_and_kept_private(tmp_path):
    assert "Back" in run("check.sh", SIGNING_KEY=tmp_path / "new").stdout
    made = {path: path.read_bytes() for path in tmp_path.glob("new/*")}
    again = run("check.sh", SIGNING_KEY=tmp_path / "new")
    assert (again.returncode, again.stdout) == (0, "")
    assert len(made) == 2 and made == {path: path.read_bytes() for path in made}
    assert not (tmp_path / "new/key.pem").stat().st_mode & 0o077


@pytest.mark.parametrize("make, cause", [
    ("openssl genpkey -algorithm ed25519 -out key.pem", "RSA key of 2048 bits"),
    ("openssl genrsa -aes128 -passout pass:word -out key.pem 2048", "no passphrase"),
    (f"openssl genrsa -out key.pem 2048; cp {OWNER}/cert.pem .", "is not the certificate"),
    (f"cp {OWNER}/cert.pem .", "key.pem is missing")])
def test_an_unusable_key_is_named(tmp_path, make, cause):
    shell(f"cd {tmp_path}; {make}")
    result = run("check.sh", SIGNING_KEY=tmp_path)
    assert result.returncode == 1 and cause in result.stderr


def test_the_key_cannot_enter_the_image(tmp_path):
    shutil.copytree(OWNER, tmp_path / "files/srv")
    (tmp_path / "none.tar").touch()
    result = run("root.sh", BUILT / "base", max(REPOSITORY.glob("build/trixie/tower_*.deb")),
                 tmp_path, tmp_path, SIGNING_KEY=OWNER, FILES=tmp_path / "files")
    assert result.returncode == 1 and "would enter the image, as /srv/key.pem" in result.stderr
