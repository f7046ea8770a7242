"""A software TPM, and a tap on its bus."""

import socket
import socketserver
import subprocess
import threading

from support.network import free_port
from support.waiting import wait_for


def _read_message(connection):
    """A TPM command or response: its size is in bytes 2 to 6."""
    head = connection.recv(6, socket.MSG_WAITALL)
    if len(head) < 6:
        return b""
    return head + connection.recv(int.from_bytes(head[2:], "big") - 6, socket.MSG_WAITALL)


class Swtpm:
    def __init__(self, folder, tcp=False):
        self.folder, self.state, self.process = folder, "first", None
        self.path = folder / "tpm.sock"
        self.port = tcp and free_port()
        self.tcti = f"swtpm:host=127.0.0.1,port={self.port}" if tcp else f"swtpm:path={self.path}"
        self.power_on()

    def power_on(self):
        (self.folder / self.state).mkdir(exist_ok=True)
        server, control = (
            (f"type=tcp,port={self.port}", f"type=tcp,port={self.port + 1}") if self.port else
            (f"type=unixio,path={self.path}", f"type=unixio,path={self.path}.ctrl"))
        self.process = subprocess.Popen(
            ["swtpm", "socket", "--tpm2", "--tpmstate", f"dir={self.folder / self.state}",
             "--server", server, "--ctrl", control, "--flags", "not-need-init,startup-clear"])
        wait_for(lambda: self.tool("getrandom", "1", check=False).returncode == 0, "swtpm")
        self.extend(7)  # As firmware would.

    def power_off(self):
        """With no orderly shutdown."""
        self.process.kill()
        self.process.wait()

    def reboot(self, state=None):
        """With another `state` it comes back as a different TPM."""
        self.power_off()
        self.state = state or self.state
        self.power_on()

    def tool(self, name, *arguments, check=True, tcti=None, **options):
        return subprocess.run([f"tpm2_{name}", "-T", tcti or self.tcti, *map(str, arguments)],
                              capture_output=True, check=check, cwd=self.folder, **options)

    def extend(self, pcr):
        self.tool("pcrextend", f"{pcr}:sha256={'ab' * 32}")

    def handles(self):
        kinds = ("transient", "persistent", "nv-index", "loaded-session", "saved-session")
        return b"".join(self.tool("getcap", f"handles-{kind}").stdout for kind in kinds).split()


class Tap(socketserver.UnixStreamServer):
    """Relays to a Swtpm and keeps `traffic`. `before(code)` runs ahead of each command."""

    def __init__(self, tpm):
        path = tpm.folder / "tap.sock"
        super().__init__(str(path), None)
        path.with_name("tap.sock.ctrl").symlink_to(f"{tpm.path}.ctrl")
        self.tpm, self.tcti = tpm, f"swtpm:path={path}"
        self.traffic, self.before = bytearray(), lambda code: None

    def finish_request(self, client, _):
        while command := _read_message(client):
            self.before(int.from_bytes(command[6:10], "big"))
            with socket.socket(socket.AF_UNIX) as upstream:
                upstream.connect(str(self.tpm.path))
                upstream.sendall(command)
                response = _read_message(upstream)
            self.traffic += command + response
            client.sendall(response)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
