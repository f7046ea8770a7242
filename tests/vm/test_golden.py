"""The golden image through its life. A boot takes minutes under emulation, so the tests share one
machine and run in this order."""

import json
import re

import pytest

from machine import Machine, debugfs
from support.instance import REPOSITORY, SECRET

IMAGE = REPOSITORY / "build/image/tower.img"
RUNTIME = "$(docker ps -q -f label=com.docker.compose.service=agent-runtime)"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    guest = Machine(IMAGE, tmp_path_factory.mktemp("vm"))
    yield guest
    guest.cut_power()
    guest.disk.unlink()


def finish_booting(machine):
    return machine.attempt("systemctl is-system-running --wait")[1].strip()


def pytest_in(machine, tests):
    """PYTHONPATH would lend the host's modules to Compose as well."""
    start = "import sys; sys.path += ['/mnt/python', 'tests/stack']; import pytest"
    print(machine.run(f"""cd /mnt/tree; export TOWER_GOLDEN=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
        python3 -Bc "{start}; sys.exit(pytest.main())" -x --tb=short {tests}"""))


def test_the_image_holds_no_identity():
    def names(folder):
        return set(re.findall(r"^/(?:\d+/){4}([^/]+)/", debugfs(IMAGE, f"ls -p {folder}"), re.M))

    def text(path):
        return debugfs(IMAGE, f"cat {path}").partition("\n")[2]

    assert "machine-id" in names("/etc") and text("/etc/machine-id") == ""
    assert "sshd_config" in names("/etc/ssh")
    assert not [name for name in names("/etc/ssh") if "key" in name]
    assert "random-seed" not in names("/var/lib/systemd")
    for folder in ("/data", "/etc/tower", "/var/lib/tower"):
        assert names(folder) == {".", ".."}
    passwords = {line.split(":")[1] for line in text("/etc/shadow").splitlines()}
    assert passwords and passwords <= {"*", "!", "!*"}


def test_the_first_boot_encrypts_seals_and_starts(machine):
    machine.boot()
    finish_booting(machine)
    machine.run("systemctl is-active tower-stack && ! systemctl --failed --quiet | grep .")
    assert "Secure boot enabled" in machine.run("dmesg")

    kind, size = machine.run("lsblk -nbo TYPE,SIZE $(findmnt -no SOURCE /data)").split()
    assert kind == "crypt" and int(size) > 7 << 30
    header = json.loads(machine.run(
        "cryptsetup luksDump --dump-json-metadata /dev/disk/by-partlabel/tower-data"))
    assert [token["tpm2-pcrs"] for token in header["tokens"].values()] == [[7]]
    machine.run("cryptsetup open --test-passphrase --key-file /data/recovery/data.key "
                "/dev/disk/by-partlabel/tower-data")

    vault = json.loads(machine.run("tower vault status --json"))
    assert (vault["status"], vault["root"]["source"]["type"]) == ("ok", "tpm")
    recovery = re.search(r"(\w{4,}-){4,}\w+", machine.run("cat /data/recovery/vault.txt"))[0]
    assert recovery not in machine.run("journalctl") + machine.console.read_text(errors="replace")


def test_the_promise_holds_under_gvisor(machine):
    pytest_in(machine, "tests/stack/test_promise.py")


def test_after_a_power_cut_it_unseals_and_pins(machine):
    machine.run("sync")
    machine.cut_power()
    machine.boot()
    finish_booting(machine)
    machine.run("systemctl is-active tower-stack && tower log --verify")
    pins = json.loads(machine.run("tower status --json"))["pins"]
    assert {kind for pin in pins for kind in ("cgroup", "interface", "bridge")
            if pin.get(kind) and pin["state"] == "enforced"} == {"cgroup", "interface", "bridge"}
    assert json.loads(machine.run("tower vault status --json"))["status"] == "ok"

    # The provider is gone. That the gateway gets as far as dialling it shows that the key opened.
    assert "upstream_" in machine.run(f"""docker exec {RUNTIME} bash -c '
        curl -si -H "x-api-key: $(<$NAIVE_RUNTIME_TOKEN_FILE)" $TOWER_GATEWAY/proxy/echo/x'""")


def test_the_host_units_serve_and_survive_an_upgrade(machine):
    pytest_in(machine, "tests/vm/host_units.py")
    machine.shut_down()
    assert SECRET.encode() not in machine.console.read_bytes()


def test_with_secure_boot_off_it_stays_inert(machine):
    machine.boot(secure_boot=False)
    finish_booting(machine)
    assert "did not release the key" in machine.run("journalctl -b -u tower-data")
    states = machine.attempt("systemctl is-active docker tower-agent tower-stack tower-vaultd")[1]
    assert states.split() == ["inactive"] * 4
    assert machine.run("find /data /etc/tower /var/lib/tower -mindepth 1") == ""
