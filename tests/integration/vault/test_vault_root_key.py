"""Enrolment, the root file, the recovery key, and rotation with a kill at every step."""

import contextlib
import itertools
import os
import subprocess

import pytest

from support.instance import BIN, SECRET
from support.vault import ACME, RIVAL, recovery_key_in, write_private
from support.waiting import wait_for


def test_init_changes_nothing_on_bad_input(make_instance):
    tower = make_instance(init=False)
    open_file = write_private(tower.home / "open", "ab" * 32)
    open_file.chmod(0o644)
    for flags, cause in [
        (("--dev-root-file", write_private(tower.home / "empty", "")), "empty"),
        (("--dev-root-file", write_private(tower.home / "short", "abcd")), "64 hex digits"),
        (("--dev-root-file", open_file), "open to others"),
        (("--dev-root-file", tower.home / "absent/key"), "folder"),
        (("--tpm", f"device:{tower.home}/tpm"), "--dev-root-file"),
        (("--tpm", "device:/dev/null"), "there is no TPM at /dev/null"),
        (("--tpm", f"swtpm:path={tower.home}/tpm"), "no TPM answers"),
        (("--tpm", "swtpm:path=tpm"), "absolute"),
        (("--tpm", f"swtpm:path={tower.home}/tpm", "--pcrs", "7+24"), "0 to 23"),
    ]:
        result = tower("init", *flags, check=False)
        assert result.returncode != 0 and cause in result.stderr, flags
        assert not tower.dir.exists()


def test_of_several_inits_at_once_one_makes_a_whole_vault(make_instance):
    for _ in range(10):
        tower = make_instance(init=False)
        command = tower.command("init", "--dev-root-file", tower.root_file)
        racers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(6)]
        assert sorted(racer.wait() for racer in racers) == [0, 1, 1, 1, 1, 1]
        assert (tower.dir / "tower.yaml").exists() and (tower.dir / "state/vault/vault.db").exists()


def test_init_never_overwrites_and_stores_no_recovery_key(make_vault):
    vault = make_vault()
    before = vault.database.read_bytes()
    again = vault.tower("init", "--dev-root-file", vault.tower.home / "new", check=False)
    assert again.returncode == 1 and "Recovery" not in again.stdout
    assert vault.database.read_bytes() == before and not (vault.tower.home / "new").exists()
    assert vault.root not in before and bytes.fromhex(vault.recovery_key[:8]) not in before


def test_a_bad_root_file_stops_the_start_and_recovery_makes_a_new_one(make_vault):
    vault = make_vault()
    vault.tower.set_secret("echo", SECRET)
    path, root = vault.tower.root_file, vault.root
    for spoil, cause in [(lambda: path.chmod(0o644), "open to others"),
                         (lambda: write_private(path, ""), "empty"),
                         (lambda: write_private(path, "ab" * 32), "not hold this vault's"),
                         (path.unlink, "does not exist")]:
        spoil()
        result = vault.tower("up", "--detach", "vaultd", check=False)
        assert result.returncode != 0 and cause in result.stderr

    other = write_private(vault.tower.home / "other", "ab" * 32)
    assert "left alone" in vault.recover("--dev-root-file", other, check=False).stderr
    vault.recover()
    assert vault.root == root and vault.start().bearer() == SECRET


@pytest.mark.parametrize("by", ["flag", "credential"])
def test_as_in_a_container_the_root_key_is_a_mounted_file(make_vault, by):
    vault = make_vault()
    vault.tower.set_secret("echo", SECRET)
    mounted = vault.tower.root_file.rename(vault.tower.home / "root-key")
    command = ["unshare", "--net", "setpriv", "--bounding-set=-sys_admin", BIN / "vaultd",
               "--dir", vault.tower.dir, *(["--dev-root-file", mounted] if by == "flag" else [])]
    credentials = {"CREDENTIALS_DIRECTORY": str(mounted.parent)} if by == "credential" else {}

    with subprocess.Popen(command, env={**os.environ, **credentials}) as service:
        try:
            wait_for(lambda: vault.status()["running"], "vaultd")
            mounted.unlink()
            assert vault.bearer() == SECRET
        finally:
            service.terminate()
    assert service.returncode == 0


def test_a_uid_mapping_that_hides_a_key_file_is_named(make_vault):
    tower = make_vault().tower
    key = write_private(tower.home / "key", "key")
    os.chown(key, 4242, 4242)
    command = tower.command("secret", "set", "echo", "--operator", "default", "--file", key)
    result = subprocess.run(["unshare", "--map-root-user", *command], capture_output=True,
                            text=True)
    assert result.returncode == 1 and "uid mapping" in result.stderr


def test_the_recovery_key_forgives_its_spelling_but_not_a_mistake(vault, make_vault):
    key = vault.recovery_key
    mistyped = ("1" if key[0] == "0" else "0") + key[1:]
    for given, cause in [(mistyped, "typing mistake"), (key[:-9], "nine groups"),
                         (make_vault().recovery_key, "not this vault's")]:
        assert cause in vault.recover(key=given, check=False).stderr
    for given in (key.upper(), key.replace("-", ""), f"    {key.replace('-', ' ')}\r\n\r\n"):
        vault.tower("vault", "recover", "--key-file", write_private(vault.tower.home / "k", given))


def test_rotation_rewraps_everything_and_ends_the_old_root(vault):
    vault.tower.set_secret("echo", SECRET)
    vault.tower.set_secret("other", "rival-key", "rival")
    old_root, old_rows = vault.root, vault.export()
    (old_wrapping,), _ = vault.sql("SELECT wrapped_dek FROM vault_entries")

    assert "rewrapped 2 secrets" in vault.tower("vault", "rotate").stdout
    assert vault.root != old_root and old_wrapping not in vault.database.read_bytes()
    assert (vault.bearer(), vault.bearer("other", RIVAL)) == (SECRET, "rival-key")
    stale = vault.admin("decryptDataKey", ctx=ACME, wrapped=old_rows[0]["wrapped_dek"])
    assert stale["error"]["code"] == "decrypt_failed"

    write_private(vault.tower.root_file, old_root.hex())
    vault.tower.down("vaultd")
    assert vault.status()["cause"] == "root_file"


def test_a_new_recovery_key_ends_the_old_one(vault):
    output = vault.tower("vault", "rotate", "--new-recovery-key").stdout
    assert vault.recover(check=False).returncode == 1
    vault.recover(key=recovery_key_in(output))


def test_rotation_refuses_a_planted_recovery_key_and_a_damaged_secret(vault, make_vault):
    vault.tower.set_secret("echo", SECRET)
    vault.tower.set_secret("other", "x")
    root = vault.root
    vault.sql("UPDATE vault_entries SET wrapped_dek = x'00' WHERE ref = 'other'")
    assert "other (acme/u1)" in vault.tower("vault", "rotate", check=False).stderr
    assert vault.root == root and vault.bearer() == SECRET

    ((planted,),) = make_vault().sql("SELECT json_extract(record, '$.recovery') FROM vault_root")
    vault.sql("UPDATE vault_root SET record = json_set(record, '$.recovery', json(?))", planted)
    vault.restart()
    assert "altered" in vault.tower("vault", "rotate", check=False).stderr


def test_a_newer_format_is_refused_by_name(make_vault):
    vault = make_vault()
    vault.sql("UPDATE vault_root SET record = json_set(record, '$.version', 4)")
    assert "version 4" in vault.tower("vault", "status", check=False).stderr
    vault.sql("PRAGMA user_version = 3")
    assert "version 3" in vault.tower("vault", "status", check=False).stderr


def kill_at(call, number):
    """strace's arguments for SIGKILL just before a process's nth use of a system call."""
    return ["strace", "-o", "/dev/null", "-e", f"trace={call}",
            "-e", f"inject={call}:signal=KILL:when={number}"]


@contextlib.contextmanager
def running(vault):
    """vaultd with no supervisor, so that only the test restarts it."""
    with subprocess.Popen([BIN / "vaultd", "--dir", vault.tower.dir]) as service:
        try:
            wait_for(lambda: is_healthy(vault), "vaultd")
            yield service
        finally:
            service.kill()


def is_healthy(vault):
    with contextlib.suppress(OSError):
        return vault.admin("health")["result"] == {"status": "ok"}


def run_and_kill(victim, killer, vault, service, command):
    """Returns whether the kill came before the command's end."""
    def run(*wrapper):
        return subprocess.run([*wrapper, *vault.tower.command("vault", command)],
                              capture_output=True, input=vault.recovery_key.encode(),
                              env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"}).returncode != 0

    if victim == "command":
        return run(*killer)
    with subprocess.Popen([*killer, "-p", str(service.pid)], stderr=subprocess.PIPE) as tracer:
        assert b"attached" in tracer.stderr.readline()
        failed = run()
        tracer.terminate()
    return failed or service.poll() is not None  # Early on, the command starts its own vaultd.


@pytest.mark.parametrize("home, command, victim, calls", [
    ("file", "rotate", "command", "sendmsg fsync"),
    ("file", "rotate", "vaultd", "fdatasync unlink sendmsg"),
    ("tpm", "rotate", "command", "sendmsg connect"),
    ("tpm", "rotate", "vaultd", "pwrite64 unlink"),
    ("tpm", "recover", "command", "sendmsg"),
    ("tpm", "recover", "vaultd", "fdatasync"),
])
def test_a_kill_at_any_step_loses_nothing(make_vault, tpm, home, command, victim, calls):
    vault = make_vault(*(("--tpm", tpm.tcti) if home == "tpm" else ()))
    vault.tower.set_secret("echo", SECRET)
    vault.tower.set_secret("other", "rival-key", "rival")

    def assert_whole():
        assert (vault.bearer(), vault.bearer("other", RIVAL)) == (SECRET, "rival-key")

    for call in calls.split():  # Each command to swtpm starts with a connect().
        for number in itertools.count(1):
            with running(vault) as service:
                assert_whole()
                killed = run_and_kill(victim, kill_at(call, number), vault, service, command)
                if victim == "command":
                    assert_whole()
            if not killed:
                break
            assert number < 100, "the command never finishes"
        assert number > 1, f"{call} is never called"

    assert vault.status()["root"]["rotation_unfinished"] is False
    vault.recover("--dev-root-file", vault.tower.home / "recovered")
    vault.start()
    assert_whole()
