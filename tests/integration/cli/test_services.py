"""up, down, status and reload, without systemd."""

import contextlib
import hashlib
import os
import select
import signal
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from support.instance import BIN, SECRET
from support.waiting import wait_for

SERVICES = {"agent", "gateway", "governor", "sandbox", "vaultd"}


def running(instance):
    return {name for name, service in instance.status()["services"].items()
            if service["state"] == "running"}


def processes_of(instance):
    found = subprocess.run(["pgrep", "-f", "--", f"--dir {instance.dir}"], capture_output=True)
    return found.stdout.split()


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def test_up_and_down_may_be_repeated_and_leave_nothing_running(instance):
    instance.configure({})
    instance.up()
    first = {name: instance.pid(name) for name in SERVICES}
    instance.up()
    assert {name: instance.pid(name) for name in SERVICES} == first
    assert running(instance) == SERVICES and len(processes_of(instance)) == 6

    instance.down()
    instance.down()
    assert running(instance) == set() and processes_of(instance) == []


def test_services_run_confined_as_users_of_their_own(instance):
    instance.configure({})
    instance("up", "--detach", env={"CALLERS_SECRET": SECRET})
    confined = [process_status(instance.pid(name)) for name in SERVICES - {"agent", "sandbox"}]
    assert len({each["Uid"] for each in confined}) == 3
    for each in confined:
        assert "0" not in each["Uid"].split() + each["Gid"].split() and each["Groups"] == ""
        assert int(each["CapPrm"], 16) == int(each["CapBnd"], 16) == 0
        assert (each["NoNewPrivs"], each["Seccomp"]) == ("1", "2")
        assert SECRET.encode() not in Path(f"/proc/{each['Pid']}/environ").read_bytes()


def test_a_crashed_service_returns_and_a_stopped_one_does_not(tower):
    token = tower.token()
    for name in sorted(SERVICES):
        tower.kill(name)
    wait_for(lambda: tower.request("GET", "/proxy/echo/x", token).status == 200, "service")

    tower.down("governor")
    tower.kill("gateway")
    assert running(tower) == SERVICES - {"governor"}
    tower.up("governor")
    assert running(tower) == SERVICES


def test_a_frozen_service_is_named_and_can_be_stopped(tower):
    os.kill(tower.pid("vaultd"), signal.SIGSTOP)
    assert tower.status()["services"]["vaultd"]["state"] == "unresponsive"
    tower.down("vaultd")
    assert tower.status()["services"]["vaultd"] == {"pid": None, "state": "stopped"}


def test_in_the_foreground_ctrl_c_stops_everything(instance):
    instance.configure({})
    with subprocess.Popen(instance.command("up"), stdout=subprocess.PIPE, text=True) as up:
        assert f"127.0.0.1:{instance.port}" in up.stdout.readline()
        up.stdout.readline()
        assert running(instance) == SERVICES
        up.send_signal(signal.SIGINT)
        assert up.wait(60) == 0
    assert processes_of(instance) == []


def test_a_terminal_sees_which_service_is_awaited(instance):
    instance.configure({})
    master, slave = os.openpty()
    with open(master, "rb", 0) as screen, open(slave) as terminal:
        for command in (["up", "--detach"], ["reload"]):
            subprocess.run(instance.command(*command), stderr=terminal, check=True)
        shown = b""
        while b"tower-governor to reload" not in shown:
            assert select.select([screen], [], [], 30)[0], shown
            shown += screen.read(4096)
    assert b"Waiting for tower-governor to start" in shown
    assert instance("down").stderr == ""


def test_a_port_in_use_is_named_and_nothing_stays_up(instance):
    instance.configure({})
    with socket.create_server(("127.0.0.1", instance.port)):
        result = instance("up", "--detach", check=False)
    assert result.returncode == 1
    assert f"127.0.0.1:{instance.port}" in result.stderr and "gateway.listen" in result.stderr
    assert processes_of(instance) == []


def test_a_missing_root_key_is_named(instance):
    instance.configure({})
    instance.root_file.unlink()
    result = instance("up", "--detach", check=False)
    assert result.returncode == 1 and str(instance.root_file) in result.stderr
    assert processes_of(instance) == []


def test_a_vault_without_its_root_key_is_pointed_out(make_instance):
    instance = make_instance(init=False)
    instance.dir.mkdir()
    instance.configure({})
    assert "the vault is sealed" in instance("up", "--detach").stderr
    assert "sealed" in instance("status").stdout


def test_a_bad_file_changes_nothing_even_across_a_crash(tower):
    token = tower.token()
    (tower.dir / "tower.yaml").write_text("version: 1\nprovider:\n")
    for command in (["check"], ["reload"], ["up", "--detach"]):
        result = tower(*command, check=False)
        assert result.returncode == 1
        assert "tower.yaml:2:1: " in result.stderr and '"providers"' in result.stderr

    tower.kill("gateway")
    tower.kill("governor")
    wait_for(lambda: tower.request("GET", "/proxy/echo/x", token).status == 200, "the old rules")


def test_a_reload_is_recorded_with_its_actor(tower):
    token = tower.token()
    tower.config["profiles"]["coding"]["providers"] = []
    tower.configure()
    tower("reload", env={"SUDO_USER": "operator1"})
    assert tower.request("GET", "/proxy/echo/x", token).status == 403
    assert tower.rows(event="admin.action", action="config.reload", actor="operator1")


def test_an_edit_made_while_it_is_down_is_recorded_and_warned_of(instance):
    instance.configure({"profiles": {"coding": {"connect": ["10.0.0.1"]}}})
    result = instance("up", "--detach", env={"SUDO_USER": "operator1"})
    assert "private: true" in result.stderr
    instance.up()
    [row] = instance.rows(action="config.load")
    assert row["actor"] == "operator1"
    assert hashlib.sha256((instance.dir / "tower.yaml").read_bytes()).hexdigest() in row["subject"]


@pytest.mark.parametrize("first_load", [True, False])
def test_a_refused_reload_after_a_boot(instance, first_load):
    """The services are started as their units start them. Or by hand, without `first-load`."""
    def route():
        return instance.request("GET", "/proxy/new/x", token).headers["Tower-Error"]

    instance.config = yaml.safe_load((instance.dir / "tower.yaml").read_text())
    del instance.config["gateway"]
    instance.configure()
    with contextlib.ExitStack() as started:
        for name in "governor", "gateway":
            if first_load:
                instance("first-load")
            service = subprocess.Popen([BIN / f"tower-{name}", "--dir", instance.dir])
            started.enter_context(service)
            started.callback(service.terminate)
            wait_for(lambda: name in running(instance), name)
        token = instance.token()

        instance.config["providers"]["new"] = {"url": "https://new.test"}
        instance.config["metrics"] = {"listen": "127.0.0.1:9"}
        instance.configure()
        if first_load:
            instance("first-load")
        result = instance("reload", check=False)
        assert result.returncode == 1
        assert "nothing was changed" in result.stderr
        wait_for(lambda: route() == "unknown_route", "the old rules")


def test_instances_run_side_by_side_at_any_depth(make_instance, provider):
    shallow, deep = make_instance(), make_instance(init=False)
    deep.dir = deep.home / ("long name " * 12) / "instance"
    deep("init", "--dev-root-file", deep.root_file)
    for each in (shallow, deep):
        each.start_standard(provider)

    assert deep.request("GET", "/proxy/echo/x", deep.token()).status == 200
    assert deep.request("GET", "/proxy/echo/x", shallow.token()).status == 401
    shallow.down()
    assert running(deep) == SERVICES
