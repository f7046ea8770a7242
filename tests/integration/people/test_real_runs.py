"""What `tower run` as an ordinary user leaves in the log, and what it says at its end."""

import json
import os
import re
import shlex
import signal
import subprocess

import pytest

from support.network import add_host_name
from support.waiting import wait_for

CHAT = 'curl -s -d "" $TOWER_GATEWAY/proxy/echo/chat -H "x-api-key: $NAIVE_RUNTIME_TOKEN"'


@pytest.fixture
def project(office):
    office.ann.run("mkdir", office.ann.home / "project")
    return office.ann.home / "project"


def runs(office, *flags):
    return json.loads(office.ann.tower(office, "ps", "--json", *flags).stdout)


def test_the_summary_and_show_agree_and_their_advice_works(office, project, remote, provider):
    ann = office.ann
    add_host_name("wanted.test", remote.address)
    fetch = f"curl -sk https://wanted.test:{provider.port}/"
    said = ann.tower(office, "run", "sh", "-c",
                     f"{CHAT}; {fetch}; curl -s --noproxy '*' {remote.address}:81; "
                     "unshare --user true; exit 3", "an-argument", cwd=project, check=False).stderr

    [run] = runs(office, "--all")
    assert (run["user"], run["program"], run["workdir"], run["exit"]) == (
        "ann", "sh", str(project), 3)
    assert "an-argument" not in office("log", "--json").stdout
    for text in said, ann.tower(office, "show", run["sandbox"]).stdout:
        for part in [f"wanted.test:{provider.port}  host_not_allowed", f"{remote.address}:81",
                     f"{provider.name}:{provider.port}", "user namespace"]:
            assert part in text
        assert re.search("80 (tokens )?in, 40 out", text)
    assert re.search(f"started +{run['sandbox']} sh +by ann in {project}\n(.*\n)*"
                     f".* ended +{run['sandbox']} +exit 3\n", ann.tower(office, "log").stdout)

    [fix] = re.findall("fix: sudo (.*)", said)
    subprocess.run(shlex.split(fix), env={**ann.sudo_env(), "PATH": ann.env["PATH"]}, check=True)
    assert ann.tower(office, "run", "sh", "-c", f"{CHAT}; {fetch}", cwd=project).stderr == ""


def test_no_way_of_ending_loses_the_last_row(office, project):
    def end_by(act):
        # A killed `tower run` also ends the input, which must not end the command first.
        command = office.ann.command(office, "run", "sh", "-c", "echo; read line || sleep 60")
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              **office.ann.options(cwd=project)) as process:
            assert process.stdout.readline()
            [sandbox] = [run["sandbox"] for run in runs(office)]
            act(process, sandbox)
            [row] = office.wait_rows(event="run.ended", sandbox=sandbox)
        wait_for(lambda: office("token", "list", "--json").stdout == "[]\n", "its token to die")
        assert runs(office) == []
        return row["exit"], row.get("why")

    def kill_keeper(_, sandbox):
        [pid] = [each["pid"] for each in office.status()["sandboxes"] if each["sandbox"] == sandbox]
        os.kill(pid, signal.SIGKILL)

    def end_unheard(process, _):
        office.down("governor")
        process.communicate("\n", timeout=60)
        office.up("governor")

    status, why = end_by(lambda process, _: process.kill())
    assert status == 128 + signal.SIGKILL and "tower run" in why
    assert end_by(kill_keeper) == (None, "its keeper died")
    assert end_by(end_unheard) == (0, None)
    assert len(office.rows(event="run.ended")) == 3
