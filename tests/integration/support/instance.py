"""A throwaway instance, driven through the real `tower` command."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import yaml

from support.network import free_port
from support.waiting import wait_for

REPOSITORY = Path(__file__).resolve().parents[3]
BIN = Path(os.environ.get("TOWER_BIN", REPOSITORY / "build/bin")).resolve()
SECRET = "sk-canary-5f1c9e07b3d2a846"
ALARM = re.compile(r"Sanitizer|runtime error:|broke an invariant")


class Instance:
    def __init__(self, init=True):
        self.home = Path(tempfile.mkdtemp(prefix="tower-test-"))
        self.dir = self.home / "instance"
        self.root_file = self.home / "root.key"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config, self.bin = {}, BIN
        if init:
            self.init_output = self("init", "--dev-root-file", self.root_file).stdout

    def command(self, *arguments):
        return [str(each) for each in (self.bin / "tower", "--dir", self.dir, *arguments)]

    def __call__(self, *arguments, check=True, timeout=120, text=True, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run(self.command(*arguments), capture_output=True, text=text,
                                timeout=timeout, **options)
        assert not check or result.returncode == 0, (
            f"tower {arguments} exited {result.returncode}:\n{result.stderr}\n{self.logs()}")
        return result

    def configure(self, config=None):
        """Writes tower.yaml from `config`, or from self.config as the test has edited it."""
        if config is not None:
            self.config = config
        self.config.setdefault("version", 1)
        self.config.setdefault("gateway", {}).setdefault("listen", f"127.0.0.1:{self.port}")
        self.config["gateway"].setdefault("stop_timeout", "1s")  # Tests leave streams open.
        (self.dir / "tower.yaml").write_text(yaml.safe_dump(self.config, sort_keys=False))

    def reload(self):
        self.configure()
        self("reload")

    @staticmethod
    def standard_config(provider):
        """`default` is a production operator and `trial` a sandbox one. Both may call the provider
        `echo` and the region API, and tunnel to the provider's host."""
        upstream = {"ca_file": str(provider.authority.certificate)}
        tenant = {"company": "acme", "tenant_user": "u1", "agent_profile": "coding"}
        return {
            "region_api": {"url": provider.url, **upstream},
            "providers": {"echo": {
                "url": f"{provider.url}/base", **upstream,
                "inject": {"header": "Authorization", "format": "Bearer {secret}"}}},
            "profiles": {"coding": {
                "region_api": True, "providers": ["echo"],
                "connect": [{"host": provider.name, "port": provider.port}]}},
            "operators": {"default": {**tenant, "environment": "production"},
                          "trial": {**tenant, "environment": "sandbox"}},
        }

    def start_standard(self, provider):
        self.configure(self.standard_config(provider))
        self.up()
        self.set_secret("echo", SECRET)

    def up(self, *service):
        self("up", "--detach", *service)

    def down(self, *service):
        self("down", *service)

    def status(self):
        return json.loads(self("status", "--json", check=False).stdout)

    def pid(self, service):
        return self.status()["services"][service]["pid"]

    def kill(self, service):
        """kill -9, then waits until the service has been restarted."""
        old = self.pid(service)
        os.kill(old, 9)

        def restarted():
            now = self.status()["services"][service]
            return now["state"] == "running" and now["pid"] != old
        wait_for(restarted, f"{service} to restart")

    def set_secret(self, provider, value, operator="default"):
        self("secret", "set", provider, "--operator", operator, input=value)

    def token(self, operator="default"):
        return self("token", "create", operator).stdout.strip()

    def rows(self, **fields):
        """The audit rows that have these fields."""
        rows = map(json.loads, self("log", "--json").stdout.splitlines())
        return [row for row in rows if all(row.get(key) == fields[key] for key in fields)]

    def wait_rows(self, **fields):
        return wait_for(lambda: self.rows(**fields), f"an audit row with {fields}")

    def connection(self, timeout=20):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout)

    def request(self, method, target, token=None, body=None, headers=None):
        """One request to the gateway. The reply's body is in `.body`."""
        authorization = {"Authorization": f"Bearer {token}"} if token else {}
        connection = self.connection()
        try:
            connection.request(method, target, body, {**authorization, **(headers or {})})
            reply = connection.getresponse()
            reply.body = reply.read()
            return reply
        finally:
            connection.close()

    def socket_path(self, service):
        name = "vault/vaultd" if service == "vaultd" else f"{service}/{service}"
        return self.dir / "run" / f"{name}.sock"

    def call(self, service, method, **params):
        """One JSON call as root; returns the whole reply."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(30)
            connection.connect(str(self.socket_path(service)))
            message = {"id": 1, "method": method, "params": params}
            connection.sendall(json.dumps(message).encode() + b"\n")
            return json.loads(connection.makefile().readline())

    def logs(self):
        return "".join(f"--- {log.name}\n{log.read_text(errors='replace')[-4000:]}"
                       for log in sorted(self.dir.glob("log/*.log")))

    def destroy(self, quiet=False):
        if self.dir.exists():
            self("down", check=False)
            print("" if quiet else self.logs(), end="")  # pytest shows it only beside a failure.
        alarms = [line for log in self.dir.glob("log/*.log")
                  for line in log.read_text(errors="replace").splitlines() if ALARM.search(line)]
        shutil.rmtree(self.home)
        assert not alarms, "a service was restarted in silence"
