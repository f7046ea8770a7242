"""Runs inside the golden image: the package's own systemd units, in place of the stack."""

import json
import subprocess

from stack import CALL_BY_BASH, SystemInstance
from support.instance import REPOSITORY, SECRET
from support.network import RemoteHost, shell
from support.pki import Authority
from support.provider import Provider

SERVICES = ["vaultd", "governor", "gateway", "agent", "sandbox"]


def main_pids():
    return [int(shell(f"systemctl show -P MainPID tower-{name}")) for name in SERVICES]


def pinned_connection(provider):
    return subprocess.run(
        ["systemd-run", "--quiet", "--wait", "--slice=agents.slice", "timeout", "5", "bash", "-c",
         f"echo >/dev/tcp/{RemoteHost.address}/{provider.port}"]).returncode == 0


def test_they_serve_and_an_upgrade_keeps_everything(tmp_path):
    tower = SystemInstance()
    shell("systemctl start agents.slice")
    with RemoteHost() as remote, Provider(remote, Authority(tmp_path), "provider.test") as provider:
        tower.start_standard(provider)
        before = main_pids()
        assert before == [tower.status()["services"][name]["pid"] for name in SERVICES]
        run = subprocess.Popen(
            tower.command("run", "--", "bash", "-c", f"echo; read go; {CALL_BY_BASH}"),
            cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert run.stdout.readline()
        assert tower.request("GET", "/proxy/echo/x", tower.token()).status == 200

        assert pinned_connection(provider)
        tower("pin", "/sys/fs/cgroup/agents.slice", "--allow", "127.0.0.1:8470")
        token, rows = tower.token(), tower.rows(event="activity.logged")

        shell(f"dpkg --install {REPOSITORY}/build/trixie/tower_*.deb")
        assert not set(main_pids()) & {0, *before}
        assert not pinned_connection(provider)
        assert rows and tower.rows(event="activity.logged") == rows
        assert tower.request("GET", "/proxy/echo/y", token).status == 200
        assert provider.requests[-1].headers["Authorization"] == f"Bearer {SECRET}"
        assert run.communicate("\n")[0].startswith("HTTP/1.1 200") and run.returncode == 0
        tower("log", "--verify")

    drop = json.loads(shell("journalctl -o json -n 1 TOWER_LAYER=bpf"))
    assert "Tower" in shell(f"journalctl --list-catalog {drop['MESSAGE_ID']}")
