"""The golden image through its life. A boot takes a minute under emulation, so the tests share one
machine and run in this order."""

import json
import os
import re
import subprocess

import pytest

from machine import BUILT, OWNER, Machine, in_workshop
from support.instance import REPOSITORY, SECRET
from support.network import shell

RUNTIME = "$(docker ps -q -f label=com.docker.compose.service=agent-runtime)"
DATA = "/dev/vda4"
SECOND_ROOT = (1 + 512 + 1792) << 20
UPGRADE = BUILT / "next.upgrade"
INSTALL = f"tower-system upgrade /mnt/{UPGRADE.relative_to(REPOSITORY)}"
STRANGER = REPOSITORY / "build/vm/stranger"
recovery_keys = {}


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    subprocess.run([REPOSITORY / "image/golden/check.sh"], cwd=REPOSITORY, check=True,
                   env={**os.environ, "SIGNING_KEY": str(STRANGER)})
    guest = Machine(tmp_path_factory.mktemp("vm"))
    guest.write_image()
    yield guest
    guest.cut_power()
    for disk in guest.folder.glob("*.img"):
        disk.unlink()


def build_upgrade(folder, kernel_arguments=""):
    """The same system, with one more file."""
    shell(f"""cd {folder}; mkdir parts; cp {BUILT}/parts/root.squashfs {BUILT}/parts/vmlinuz \\
            {BUILT}/parts/initrd parts
        echo {folder.name} >edition; mksquashfs edition parts/root.squashfs -quiet -no-recovery \\
            -root-mode 755
        SIGNING_KEY={OWNER} KERNEL_ARGS="$KERNEL_ARGS {kernel_arguments}" \\
            {REPOSITORY}/image/golden/sign.sh parts {UPGRADE}; rm -r parts""")


def signed(machine, key, system):
    """For Secure Boot alone. Its signature of PCR 11 stays as it was."""
    (machine.folder / "system.efi").write_bytes(system)
    in_workshop(machine.folder, "sbattach", "--remove", "system.efi")
    in_workshop(machine.folder, "sbsign", "--key", key / "key.pem", "--cert", key / "cert.pem",
                "--output", "signed.efi", "system.efi")
    return (machine.folder / "signed.efi").read_bytes()


def with_changed_initramfs(system):
    """A digit of its first file's date."""
    place = system.index((BUILT / "parts/initrd").read_bytes()[:200]) + 53
    return system[:place] + (b"1" if system[place] == ord("0") else b"0") + system[place + 1:]


def with_changed_command_line(system):
    assert system.count(b"noresume panic=10") == 1
    return system.replace(b"noresume panic=10", b"noresume panic=11")


def why_the_vault_is_sealed(machine, partition, measure=""):
    """Even for one who has /data's recovery key."""
    status = json.loads(machine.run(f"""printf {recovery_keys["data"]} >/run/key
        systemd-cryptsetup attach opened {partition} /run/key "headless,{measure}" 2>/dev/null
        mkdir -p /run/copy/state; mount --mkdir -o ro /dev/mapper/opened /run/opened
        cp -r /run/opened/state/vault /run/copy/state; cp -r /run/opened/config/. /run/copy
        tower --dir /run/copy vault status --json || true"""))
    assert status["status"] == "sealed"
    return status["message"]


def assert_inert(machine):
    machine.finish_booting()
    assert "did not release the key" in machine.run("journalctl -b -u tower-data")
    states = machine.attempt("systemctl is-active docker tower-agent tower-stack tower-vaultd")[1]
    assert states.split() == ["inactive"] * 4
    assert machine.run("find /data /etc/tower /var/lib/tower -mindepth 1") == ""


def assert_serving(machine):
    machine.run("systemctl is-active tower-stack && tower log --verify && tower vault status")
    # The provider is gone. That the gateway gets as far as dialling it shows that the key opened.
    assert "upstream_" in machine.run(f"""docker exec {RUNTIME} bash -c '
        curl -si -H "x-api-key: $(<$NAIVE_RUNTIME_TOKEN_FILE)" $TOWER_GATEWAY/proxy/echo/x'""")


def test_the_image_holds_no_identity():
    root = BUILT / "parts/root.squashfs"
    paths = set(shell(f"unsquashfs -l -d '' {root}").splitlines())
    assert shell(f"unsquashfs -cat {root} etc/machine-id") == ""
    assert "/etc/ssh/sshd_config" in paths and "/var/lib/systemd/random-seed" not in paths
    private = "/etc/ssh/ssh_host", "/data/", "/etc/tower/", "/var/lib/tower/"
    assert not [path for path in paths if path.startswith(private)]
    shadow = shell(f"unsquashfs -cat {root} etc/shadow").splitlines()
    assert shadow and {line.split(":")[1] for line in shadow} <= {"*", "!", "!*"}


def test_the_firmware_starts_it_only_once_the_key_is_enrolled(machine):
    machine.stops_with("Access Denied")
    machine.esp("mcopy", "::tower.cer", machine.folder)
    machine.enrol("tower.cer")
    machine.enrol(STRANGER / "cert.pem")


def test_the_first_boot_encrypts_seals_and_starts(machine):
    machine.boot()
    machine.finish_booting()
    machine.run("systemctl is-active tower-stack && ! systemctl --failed --quiet | grep .")
    assert "Secure boot enabled" in machine.run("dmesg")
    assert machine.run("cat /etc/debian_version").startswith("13.")
    assert "verified" in machine.run("veritysetup status $(findmnt -no SOURCE /)")
    assert "Read-only" in machine.attempt("mount -o remount,rw / || touch /usr/new")[1]

    kind, size = machine.run("lsblk -nbo TYPE,SIZE $(findmnt -no SOURCE /data)").split()
    assert kind == "crypt" and int(size) > 7 << 30
    (token,) = json.loads(machine.run(f"cryptsetup luksDump --dump-json-metadata {DATA}"))[
        "tokens"].values()
    assert (token["tpm2-pcrs"], token["tpm2_pubkey_pcrs"]) == ([7, 12, 15], [11])

    vault = json.loads(machine.run("tower vault status --json"))
    source = vault["root"]["source"]
    assert (vault["status"], source["pcrs"], source["signed"]) == ("ok", "7+15", True)
    recovery_keys["data"] = machine.run("cat /data/recovery/data.key")
    recovery_keys["vault"] = machine.run("cat /data/recovery/vault.txt")
    shown = machine.run("journalctl") + machine.printed()
    assert recovery_keys["data"] not in shown
    assert re.search(r"(\w{4,}-){4,}\w+", recovery_keys["vault"])[0] not in shown
    machine.run("ssh -i /mnt/build/vm/login -o StrictHostKeyChecking=accept-new localhost true")


def test_the_promise_holds_under_gvisor(machine):
    """What is left out is slow here, and runs under runc in `make test`."""
    choice = os.environ.get("VM_CHOICE", "not (commit or no_key_shows or no_privilege)")
    machine.pytest("tests/stack/test_promise.py tests/stack/test_agents.py "
                   f"tests/vm/both_compilers.py -k '{choice}'")


def test_a_bad_upgrade_is_refused(machine):
    foreign = signed(machine, STRANGER, (BUILT / "parts/system.efi").read_bytes())
    (machine.folder / "system.efi").write_bytes(foreign)
    shell(f"tar -C {machine.folder} -cf {BUILT}/foreign.upgrade system.efi")
    for file, cause in (("foreign.upgrade", "not signed by this system's key"),
                        ("tower.upgrade", "is the system that is running"),
                        ("tower.cer", "is no tower.upgrade")):
        status, output = machine.attempt(f"tower-system upgrade /mnt/build/vm/image/{file}")
        assert status == 1 and cause in output


def test_an_upgrade_and_a_power_cut_keep_everything(machine, tmp_path):
    build_upgrade(tmp_path)
    status, output = machine.attempt(
        f"head -c 100M {INSTALL.split()[-1]} >/tmp/short; tower-system upgrade /tmp/short")
    assert status == 1 and "cut short" in output and machine.systems() == ["tower-1.efi"]

    identity = machine.run("cat /etc/machine-id")
    machine.run(f"docker exec {RUNTIME} touch /var/tmp/kept")
    machine.run(f"{INSTALL}; journalctl --sync; sync")
    machine.cut_power()
    machine.boot()
    machine.finish_booting()
    assert machine.run("cat /edition /etc/machine-id").split() == [tmp_path.name, identity]
    assert machine.systems() == ["tower-1.efi", "tower-2.efi"]
    assert_serving(machine)
    machine.run(f"docker exec {RUNTIME} ls /var/tmp/kept")
    assert machine.run("journalctl -q -b -1 -t tower-agent TOWER_PORT=5432")
    machine.run("ssh -i /mnt/build/vm/login -o StrictHostKeyChecking=yes localhost true")
    pins = json.loads(machine.run("tower status --json"))["pins"]
    assert {kind for pin in pins for kind in ("cgroup", "interface", "bridge")
            if pin.get(kind) and pin["state"] == "enforced"} == {"cgroup", "interface", "bridge"}


def test_after_a_failed_upgrade_the_last_system_returns(machine, tmp_path):
    edition = machine.run("cat /edition")
    build_upgrade(tmp_path, "systemd.mask=docker.service")
    machine.run(INSTALL)
    machine.shut_down()
    machine.power_on()
    machine.await_end()
    print(machine.printed())
    assert "Restarting system" in machine.printed()

    # That this system also serves is shown by the recovery below.
    machine.boot()
    assert machine.run("systemctl start tower-data; cat /edition") == edition
    assert machine.systems() == ["tower-2.efi", "tower-3+0-1.efi"]
    assert "echo" in machine.run("cat /etc/tower/tower.yaml; sync")
    machine.cut_power()


@pytest.mark.parametrize("change", [with_changed_initramfs, with_changed_command_line])
def test_the_firmware_refuses_a_changed_system(machine, change):
    with machine.system_replaced("tower-2.efi", change):
        machine.stops_with("Access denied")


def test_a_changed_root_does_not_start(machine):
    def flip():
        with open(machine.disk, "r+b") as disk:
            place = SECOND_ROOT + (BUILT / "parts/root.squashfs").stat().st_size // 2
            os.pwrite(disk.fileno(), bytes([os.pread(disk.fileno(), 1, place)[0] ^ 1]), place)

    flip()
    try:
        machine.stops_with("dm-verity device corrupted")
    finally:
        flip()


def test_a_changed_system_that_the_firmware_accepts_stays_inert(machine):
    """The owner's own certificate leaves PCR 7 as it was, so this is PCR 11 alone."""
    with machine.system_replaced(
            "tower-2.efi", lambda system: signed(machine, OWNER, with_changed_initramfs(system))):
        machine.boot()
        assert_inert(machine)
        assert "not signed" in why_the_vault_is_sealed(machine, DATA, "tpm2-measure-pcr=15")


def test_with_secure_boot_off_it_stays_inert(machine):
    with machine.system_replaced("tower-2.efi", with_changed_command_line):
        machine.boot(secure_boot=False)
        assert_inert(machine)
        assert "Secure Boot is off" in machine.attempt("tower-system recover /edition /edition")[1]


def test_another_data_volume_gets_neither_key(machine):
    """It is one that this TPM opens, and its code runs as root."""
    real, machine.disk = machine.disk, machine.folder / "swapped.img"
    try:
        machine.write_image()
        os.truncate(machine.disk, 8 << 30)
        machine.boot(data_of=real)
        machine.run("systemctl stop tower-stack docker.socket docker; systemctl start tower-data")
        partition = "/dev/disk/by-id/virtio-second"
        attach = f"systemd-cryptsetup attach stolen {partition} - tpm2-device=auto,headless"
        assert machine.attempt(attach)[0] != 0
        machine.run(f"""printf {recovery_keys["data"]} >/run/key  # The control has no PCR 15.
            systemd-cryptenroll --unlock-key-file=/run/key --tpm2-device=auto --tpm2-pcrs=7+12 \\
                {partition}
            {attach}; cryptsetup close stolen""")
        assert "PCR 15 changed" in why_the_vault_is_sealed(machine, partition)
    finally:
        machine.cut_power()
        machine.disk = real


def test_under_another_certificate_it_stays_inert(machine):
    """The system is the same, and so is PCR 11: this is PCR 7 alone."""
    machine.replace_system("tower-2.efi", lambda system: signed(machine, STRANGER, system))
    machine.boot()
    assert_inert(machine)


def test_the_recovery_keys_seal_it_anew(machine):
    machine.run(f"""cd /run; echo {recovery_keys["data"]} >data.key; echo 00 >wrong.key
        cat >vault.txt <<'END'\n{recovery_keys["vault"]}\nEND""")
    refusal = machine.attempt("tower-system recover /run/wrong.key /run/vault.txt")[1]
    assert "Nothing was changed" in refusal
    machine.run("tower-system recover /run/data.key /run/vault.txt")
    assert "PCR 7 changed" in machine.run("journalctl -b -u tower-stack")
    assert_serving(machine)


def test_the_host_units_serve_and_survive_a_new_package(machine):
    machine.run("""systemctl stop tower-stack; cd /run
        for top in usr etc; do
            mkdir $top.upper $top.work
            mount -t overlay -o lowerdir=/$top,upperdir=$top.upper,workdir=$top.work overlay /$top
        done
        mount --bind /data/config /etc/tower; cp /run/machine-id /etc""")
    machine.pytest("tests/vm/host_units.py")
    assert SECRET not in machine.printed()
