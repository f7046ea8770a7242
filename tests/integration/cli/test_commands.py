"""What every command has in common."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from support.instance import BIN


def tower(*arguments, program=BIN / "tower", **options):
    return subprocess.run([program, *arguments], capture_output=True, text=True, **options)


def test_every_command_has_help_with_an_example_of_itself():
    commands = json.loads(tower("help", "--json").stdout)
    overview = tower("--help").stdout
    assert {"init", "up", "run", "secret set", "log"} <= {each["name"] for each in commands}
    for each in commands:
        result = tower(*each["name"].split(), "--help")
        assert result.returncode == 0 and "\033" not in result.stdout
        assert f" {each['name']}" in result.stdout.partition("\nExample\n")[2], each["name"]
        assert f"  {each['name']} " in overview


@pytest.mark.parametrize("arguments, message", [
    ([], "Usage: tower"),
    (["secret"], "secret set"),
    (["stauts"], "Did you mean `tower status`?"),
    (["secret", "sett"], "Did you mean `tower secret set`?"),
    (["version"], 'unknown command "version".\n'),
    (["migrate"], "Did you mean `tower store migrate`?"),
    (["--json", "status"], "Put other flags behind it"),
    (["status", "--jsno"], "Did you mean --json?"),
    (["status", "--js"], "unknown flag --js"),
    (["status", "--json=1"], "takes no value"),
    (["status", "-xjson"], "unknown flag -xjson"),
    (["status", "-="], "unknown flag -"),
    (["status", "extra"], "too many arguments"),
    (["init", "--dev-root-file"], "needs a value"),
    (["init", "--tpm", "a", "--tpm", "b"], "given twice"),
    (["--dir", "", "down"], "--dir is empty"),
    (["up", "gatway"], "Choose agent, gateway"),
    (["\033[2J"], "\\x1b[2J"),
])
def test_usage_errors_exit_2_and_help(arguments, message):
    result = tower(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_without_root_it_says_so_and_changes_nothing(workdir):
    program = shutil.copy(BIN / "tower", workdir)
    for command in (["init", "--dev-root-file", "key"], ["up"]):
        result = tower("--dir", "instance", *command, program=program, user=65534, cwd=workdir)
        assert result.returncode == 1 and "needs root. Run it with sudo" in result.stderr
    assert os.listdir(workdir) == ["tower"]


def test_a_failed_write_of_the_output_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run([BIN / "tower", "--version"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"No space left" in result.stderr


def test_a_caller_that_ignores_sigchld_does_no_harm(instance):
    result = instance("explain", "--file", "/proxy/anthropic/v1/models",
                      preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert result.stdout.startswith("allow")
