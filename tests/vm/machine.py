"""The golden image in QEMU, with OVMF and swtpm and no network.

The image is built with guest/ as its FILES. That adds control.py, which runs commands sent over a
virtio port, and shows this tree at /mnt.
"""

import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

from support.instance import REPOSITORY
from support.waiting import wait_for

PATIENCE = 1800
OVMF = Path("/usr/share/OVMF")
BUILT = REPOSITORY / "build/vm/image"
OWNER = REPOSITORY / "build/vm/owner"
ESP_START, DATA_START = 1 << 20, 4161 << 20


def accelerator():
    """A /dev/kvm with no hardware behind it, such as PVM's, cannot boot Debian's kernel."""
    has_hardware = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    return "kvm" if has_hardware and os.access("/dev/kvm", os.W_OK) else "tcg"


def in_workshop(folder, *command):
    subprocess.run([REPOSITORY / "scripts/workshop.sh", "trixie", "env", "-C", folder, *command],
                   env={**os.environ, "SHARE": str(folder)}, check=True, capture_output=True)


class Machine:
    """Its firmware has Secure Boot on, with Microsoft's keys."""

    def __init__(self, folder):
        self.folder, self.disk = folder, folder / "disk.img"
        self.console = folder / "console.log"
        self.processes = []
        (folder / "tpm").mkdir()
        for name, source in (("on", "OVMF_VARS_4M.ms.fd"), ("off", "OVMF_VARS_4M.fd")):
            (folder / f"{name}.fd").write_bytes((OVMF / source).read_bytes())
        with open(self.disk, "w") as disk:
            disk.truncate(12 << 30)

    def write_image(self, image=BUILT / "tower.img", conversion="notrunc,sparse"):
        subprocess.run(["dd", f"if={image}", f"of={self.disk}", "bs=1M", f"conv={conversion}",
                        "status=none"], check=True)

    def enrol(self, certificate):
        """As docs/image.md says."""
        in_workshop(self.folder, "virt-fw-vars", "--inplace", "on.fd", "--add-db",
                    "00000000-0000-0000-0000-000000000000", certificate)

    def esp(self, tool, *arguments, **options):
        return subprocess.run([tool, "-i", f"{self.disk}@@{ESP_START}", *arguments], check=True,
                              stdout=subprocess.PIPE, **options).stdout

    def systems(self):
        return sorted(Path(line).name for line in self.esp("mdir", "-b", "::EFI/Linux", text=True)
                      .split())

    def replace_system(self, name, change):
        original = self.esp("mcopy", f"::EFI/Linux/{name}", "-")
        self.esp("mcopy", "-o", "-", f"::EFI/Linux/{name}", input=change(original))
        return original

    @contextlib.contextmanager
    def system_replaced(self, name, change):
        original = self.replace_system(name, change)
        try:
            yield
        finally:
            self.cut_power()
            self.replace_system(name, lambda _: original)

    def _qemu(self, secure_boot, data_of):
        second = (f"-drive if=none,id=second,format=raw,snapshot=on,offset={DATA_START},"
                  f"file={data_of.name} -device virtio-blk,drive=second,serial=second"
                  if data_of else "")
        return f"""
            qemu-system-x86_64 -machine q35,smm=on -cpu Westmere -m 4G -nodefaults -nic none
            -accel {accelerator()}
            -smp {os.environ.get("VM_CPUS", 2)} -display none -no-reboot -serial file:console.log
            -global driver=cfi.pflash01,property=secure,value=on
            -drive if=pflash,format=raw,readonly=on,file={OVMF}/OVMF_CODE_4M.secboot.fd
            -drive if=pflash,format=raw,file={"on" if secure_boot else "off"}.fd
            -drive if=none,id=disk,format=raw,cache=unsafe,file={self.disk.name}
            -device virtio-blk,drive=disk,bootindex=0
            -chardev socket,id=tpm,path=tpm.sock -tpmdev emulator,id=tpm,chardev=tpm
            -device tpm-tis,tpmdev=tpm -device virtio-rng -device virtio-serial
            -chardev socket,id=control,path=control.sock
            -device virtserialport,chardev=control,name=control
            {second}
        """.split() + ["-virtfs", "local,security_model=none,readonly=on,multidevs=remap,"
                                  f"mount_tag=tree,path={REPOSITORY}"]

    def power_on(self, secure_boot=True, data_of=None):
        """`data_of` is a disk whose /data is attached as well."""
        for name in ("tpm.sock", "control.sock"):
            (self.folder / name).unlink(missing_ok=True)
        self.console.write_text("")
        self._start(["swtpm", "socket", "--tpm2", "--tpmstate", "dir=tpm",
                     "--ctrl", "type=unixio,path=tpm.sock"])
        wait_for((self.folder / "tpm.sock").exists, "swtpm")
        with socket.create_server(str(self.folder / "control.sock"), family=socket.AF_UNIX) as door:
            door.settimeout(60)
            self._start(self._qemu(secure_boot, data_of))
            self.channel, _ = door.accept()
        self.replies = self.channel.makefile()

    def boot(self, **options):
        self.power_on(**options)
        self._receive(PATIENCE)

    def finish_booting(self):
        self.attempt("systemctl is-system-running --wait")

    def printed(self):
        return self.console.read_text(errors="replace")

    def stops_with(self, words):
        """It gets as far as printing them, and never starts control.py."""
        self.power_on()
        self.channel.setblocking(False)

        def has_stopped():
            with contextlib.suppress(BlockingIOError):
                assert not self.channel.recv(1), "it booted"
            return words in self.printed()

        try:
            wait_for(has_stopped, f"'{words}' on the console", 600)
        finally:
            self.cut_power()

    def _start(self, command):
        self.processes.append(subprocess.Popen(command, cwd=self.folder, stdin=subprocess.DEVNULL))

    def _receive(self, timeout):
        self.channel.settimeout(timeout)
        try:
            return json.loads(self.replies.readline())
        except (OSError, ValueError) as error:
            raise AssertionError(f"the guest did not answer:\n{self.printed()[-4000:]}") from error

    def _send(self, script):
        self.channel.sendall(json.dumps(script).encode() + b"\n")

    def attempt(self, script, timeout=PATIENCE):
        """Runs a bash script as root; returns its status and output."""
        self._send(script)
        return self._receive(timeout)

    def run(self, script):
        status, output = self.attempt(script)
        assert status == 0, (f"{script}\nexited {status}:\n{output}\n"
                             + self.attempt("journalctl -b -n 60 --no-hostname")[1])
        return output.strip()

    def pytest(self, arguments):
        print(self.run(f"""cd /mnt; export TOWER_GOLDEN=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
            PYTHONPATH=tests/stack python3 -Bm pytest -x --tb=short {arguments}"""))

    def await_end(self):
        """It powers off or reboots by itself."""
        self.processes[-1].wait(PATIENCE)
        self.cut_power()

    def shut_down(self):
        self._send("systemctl poweroff")
        self.await_end()

    def cut_power(self):
        while self.processes:
            process = self.processes.pop()
            process.kill()
            process.wait()
