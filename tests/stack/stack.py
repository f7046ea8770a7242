"""The compose stack, driven through `tower stack` and `docker`.

    the test host ---- the box ---- tower-front  10.247.0.0/24   gateway .2, panel .3
    198.51.100.2                    tower-agent  10.247.1.0/24   gateway .2, runtimes from .128
                                    tower-data   10.247.2.0/24   governor .4, postgres .5
"""

import json
import os
import shlex
import subprocess
from pathlib import Path

from support.instance import REPOSITORY, Instance
from support.network import RemoteHost
from support.waiting import wait_for

GATEWAY = "10.247.1.2:8470"
PATIENCE = 600
CALL_BY_BASH = """exec 3<>/dev/tcp/127.0.0.1/${TOWER_GATEWAY##*:}
printf '%s\\r\\n' 'GET /proxy/echo/x HTTP/1.1' 'Host: gateway' 'Connection: close' \\
    "x-api-key: $NAIVE_RUNTIME_TOKEN" '' >&3
cat <&3"""


def docker(*arguments, check=True):
    result = subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True,
                            stdin=subprocess.DEVNULL, timeout=PATIENCE)
    assert not check or result.returncode == 0, f"docker {arguments}:\n{result.stderr}"
    return result


def inspect(container):
    return json.loads(docker("inspect", container).stdout)[0]


def namespace_of(container):
    return f"/proc/{inspect(container)['State']['Pid']}/ns/net"


def staged_keys():
    return os.listdir("/run/tower-keys")


class Engine:
    """A dockerd of the box's own, which the `docker` command then talks to."""

    def __init__(self, folder, settings):
        tools = REPOSITORY / "build/docker"
        os.environ["PATH"] = f"{tools}/usr/bin:{tools}/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin"
        os.environ["DOCKER_HOST"] = "unix:///run/docker.sock"
        os.environ["DOCKER_CONFIG"] = str(folder / "client")
        self.folder = folder
        # In memory, since overlay2 cannot sit on every file system.
        os.mkdir("/run/docker-data")
        subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run/docker-data"], check=True)
        if "version 20." in subprocess.check_output(["dockerd", "--version"], text=True):
            settings["deprecated-key-path"] = str(folder / "key.json")  # Else in /etc/docker.
        (folder / "daemon.json").write_text(json.dumps({
            **settings, "data-root": "/run/docker-data", "exec-opts": [
                "native.cgroupdriver=cgroupfs"], "shutdown-timeout": 2}))
        self.start()

    def start(self):
        with open(self.folder / "dockerd.log", "a") as log:
            self.daemon = subprocess.Popen(
                ["dockerd", "--config-file", self.folder / "daemon.json"], stdout=log, stderr=log)
        wait_for(lambda: docker("version", check=False).returncode == 0, "dockerd", 120)

    def stop(self):
        self.daemon.terminate()
        self.daemon.wait(120)


class SystemInstance(Instance):
    """The instance that the golden image made at its first boot."""

    def __init__(self):
        self.dir, self.port, self.config = Path("/etc/tower"), 8470, {}

    def command(self, *arguments):
        return ["tower", *map(str, arguments)]


class Stack:
    def __init__(self, tower, runtime):
        self.tower, self.runtime = tower, runtime
        self.state = Path("/var/lib/tower") if runtime == "runsc" else tower.dir / "state"

    def configure(self, provider):
        config = Instance.standard_config(provider)
        authority = self.tower.dir / "test-ca.pem"
        authority.write_bytes(provider.authority.certificate.read_bytes())
        for upstream in (config["region_api"], config["providers"]["echo"]):
            upstream["ca_file"] = authority.name
        self.tower.configure({**config, "gateway": {"governor_timeout": "20s"},
                              "stack": {"runtime": self.runtime}})

    def allow_name(self, name, server, **terms):
        """The gateway's container finds the name at the test host."""
        with open(inspect(self.container("egress-gateway"))["HostsPath"], "a") as hosts:
            print(RemoteHost.address, name, file=hosts)
        self.tower.config["profiles"]["coding"]["connect"].append(
            {"host": name, "port": server.port, **terms})
        self.tower.reload()

    def up(self, *flags, check=True):
        result = self.tower("stack", "up", *flags, check=False, timeout=PATIENCE)
        assert not check or result.returncode == 0, result.stderr + self.logs()
        return result

    def down(self):
        self.tower("stack", "down", timeout=PATIENCE)

    def logs(self):
        return self.tower("stack", "compose", "logs", "--no-color", timeout=PATIENCE).stdout

    @staticmethod
    def container(service):
        return docker("ps", "--all", "--quiet", "--filter",
                      f"label=com.docker.compose.service={service}").stdout.strip()

    def shell(self, script, container=None):
        """Runs bash in the agent's container, with its token in $token."""
        return docker("exec", container or self.container("agent-runtime"), "bash", "-c",
                      f'token=$(<"$NAIVE_RUNTIME_TOKEN_FILE"); {script}', check=False)

    def request(self, target, token="$token", container=None):
        """Returns the gateway's whole reply, head and body."""
        return self.shell(f'curl -si -H "Authorization: Bearer {token}" "$TOWER_GATEWAY"{target}',
                          container).stdout

    def tunnel(self, url):
        """Returns the status of the CONNECT and of the request through it."""
        return self.shell('curl -sk -o /dev/null -w "%{http_connect} %{http_code}" '
                          f'--proxy "$TOWER_GATEWAY" --proxy-user ":$token" {url}').stdout.split()

    def reachable(self, peers, container=None):
        """Those of the ADDR:PORTs that accept a connection. The gateway is tried too, as proof
        that the attempt was made."""
        urls = [f"http://{peer}/" for peer in (*peers, GATEWAY)]
        lines = self.shell(shlex.join([
            "curl", "--no-progress-meter", "--parallel", "--parallel-immediate", "--max-time", "8",
            "-w", r"%{stderr}%{url} %{time_connect}\n", *urls]), container).stderr.splitlines()
        times = {line.split("/")[2]: float(line.split()[1]) for line in lines
                 if line.startswith("http://")}
        assert len(times) == len(urls) and times.pop(GATEWAY) > 0, lines
        return {peer for peer in times if times[peer] > 0}
