"""The golden image in QEMU, with OVMF and swtpm and no network.

The guest gets three things that the real image lacks, added to a copy of the disk: control.py,
which runs commands sent over a virtio port; read-only views of this tree and of the host's pytest;
and kernel arguments that suit an emulated processor.
"""

import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from support.instance import REPOSITORY
from support.waiting import wait_for

PATIENCE = 1800
OVMF = Path("/usr/share/OVMF")
EMULATION = ("mitigations=off cryptomgr.notests init_on_alloc=0 "
             "systemd.default_timeout_start_sec=900")
CONTROL_UNIT = """\
[Service]
ExecStartPre=udevadm wait /dev/virtio-ports/control
ExecStart=/usr/bin/python3 /usr/lib/tower/control.py
TimeoutStartSec=infinity
"""


def accelerator():
    """A /dev/kvm with no hardware behind it, such as PVM's, cannot boot Debian's kernel."""
    has_hardware = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    return "kvm" if has_hardware and os.access("/dev/kvm", os.W_OK) else "tcg"


def offset_of(disk, partition):
    listing = subprocess.run(["sfdisk", "--json", disk], check=True, capture_output=True).stdout
    table = json.loads(listing)["partitiontable"]
    start = next(each["start"] for each in table["partitions"] if each["name"] == partition)
    return start * table["sectorsize"]


def debugfs(disk, commands, *options):
    root = f"{disk}?offset={offset_of(disk, 'tower-root')}"
    return subprocess.run(["debugfs", *options, "-f", "-", root], input=commands, check=True,
                          capture_output=True, text=True).stdout


def add_kernel_arguments(disk, arguments):
    mcopy = ["mcopy", "-o", "-i", f"{disk}@@{offset_of(disk, 'tower-esp')}"]
    menu = subprocess.check_output([*mcopy, "::EFI/debian/grub.cfg", "-"], text=True)
    subprocess.run([*mcopy, "-", "::EFI/debian/grub.cfg"], check=True, text=True,
                   input=menu.replace(" ro ", f" ro {arguments} "))


class Machine:
    def __init__(self, image, folder):
        self.folder, self.disk = folder, folder / "disk.img"
        self.console = folder / "console.log"
        self.processes = []
        (folder / "tpm").mkdir()
        (folder / "control.service").write_text(CONTROL_UNIT)
        subprocess.run(["cp", "--sparse=always", image, self.disk], check=True)
        os.truncate(self.disk, 12 << 30)
        add_kernel_arguments(self.disk, EMULATION)
        units = "/etc/systemd/system"
        debugfs(self.disk, f"""
            write {Path(__file__).with_name("control.py")} /usr/lib/tower/control.py
            write {folder}/control.service {units}/control.service
            symlink {units}/multi-user.target.wants/control.service ../control.service
        """, "-w")

    def _qemu(self, secure_boot):
        variables = self.folder / f"OVMF_VARS_4M{'.ms' if secure_boot else ''}.fd"
        if not variables.exists():
            variables.write_bytes((OVMF / variables.name).read_bytes())
        share = "local,security_model=none,readonly=on,multidevs=remap"
        return f"""
            qemu-system-x86_64 -machine q35,smm=on -cpu Westmere -m 4G -nodefaults -nic none
            -accel {accelerator()}
            -smp {os.environ.get("VM_CPUS", 2)} -display none -no-reboot -serial file:console.log
            -global driver=cfi.pflash01,property=secure,value=on
            -drive if=pflash,format=raw,readonly=on,file={OVMF}/OVMF_CODE_4M.secboot.fd
            -drive if=pflash,format=raw,file={variables.name}
            -drive if=virtio,format=raw,cache=unsafe,file=disk.img
            -chardev socket,id=tpm,path=tpm.sock -tpmdev emulator,id=tpm,chardev=tpm
            -device tpm-tis,tpmdev=tpm -device virtio-rng -device virtio-serial
            -chardev socket,id=control,path=control.sock
            -device virtserialport,chardev=control,name=control
        """.split() + [
            "-virtfs", f"{share},mount_tag=tree,path={REPOSITORY}",
            "-virtfs", f"{share},mount_tag=python,path={Path(pytest.__file__).parents[1]}"]

    def boot(self, secure_boot=True):
        for name in ("tpm.sock", "control.sock"):
            (self.folder / name).unlink(missing_ok=True)
        self._start(["swtpm", "socket", "--tpm2", "--tpmstate", "dir=tpm",
                     "--ctrl", "type=unixio,path=tpm.sock"])
        wait_for((self.folder / "tpm.sock").exists, "swtpm")
        with socket.create_server(str(self.folder / "control.sock"), family=socket.AF_UNIX) as door:
            door.settimeout(60)
            self._start(self._qemu(secure_boot))
            self.channel, _ = door.accept()
        self.replies = self.channel.makefile()
        self._receive(PATIENCE)

    def _start(self, command):
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL))

    def _receive(self, timeout):
        self.channel.settimeout(timeout)
        try:
            return json.loads(self.replies.readline())
        except (OSError, ValueError) as error:
            console = self.console.read_text(errors="replace")[-4000:]
            raise AssertionError(f"the guest did not answer. Its console:\n{console}") from error

    def _send(self, script):
        self.channel.sendall(json.dumps(script).encode() + b"\n")

    def attempt(self, script, timeout=PATIENCE):
        """Runs a bash script as root; returns its status and output."""
        self._send(script)
        return self._receive(timeout)

    def run(self, script):
        status, output = self.attempt(script)
        assert status == 0, (f"{script}\nexited {status}:\n{output}\n"
                             + self.attempt("journalctl -b -n 120 --no-hostname")[1])
        return output.strip()

    def shut_down(self):
        self._send("systemctl poweroff")
        self.processes[-1].wait(PATIENCE)
        self.cut_power()

    def cut_power(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()
