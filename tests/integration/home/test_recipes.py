"""Recipes, with a shell in the agent's place. tests/integration/agents has the real ones."""

import json
import shlex

import pytest

RECIPE = """
version: 1
env: {MODE: boxed, KEY: "{token}"}
unset: [OPENAI_API_KEY]
arguments: [first, "two words"]
providers:
  - {sets: OPENAI_BASE_URL, env: {API: $OPENAI_BASE_URL/x}, arguments: ["--port={port}"]}
settings:
  - {file: ~/.tool/a.json, json: '{"a": {"b": 1, "c": 2}}'}
  - {file: .toolrc, text: "seeded\\n"}
unasked: ["*.telemetry.test"]
"""


@pytest.fixture
def tool(dev):
    """Prints its arguments, and runs the last."""
    dev.write(".config/tower/recipes/tool.yaml", RECIPE)
    return str(dev.write("project/tool", '#!/bin/bash\necho "${@:1:$#-1}"; eval "${!#}"', 0o755))


def test_a_users_recipe_is_chosen_by_the_programs_name(dev, tool):
    script = 'echo $MODE ${OPENAI_API_KEY-unset} $API; [ "$KEY" = "$NAIVE_RUNTIME_TOKEN" ]'
    port = dev.instance.port
    assert dev.boxed([tool, script]).stdout == (
        f"first two words --port={port}\nboxed unset http://127.0.0.1:{port}/proxy/openai/v1/x\n")
    assert dev.boxed([tool, "echo $MODE"], "--env", "MODE=mine").stdout.endswith("\nmine\n")
    assert dev.boxed([tool, "echo $MODE"], "--recipe", "none").stdout == "\n\n"


def test_settings_only_fill_in_what_is_missing(dev, tool):
    dev.boxed([tool, """echo '{"a": {"b": 5}, "d": 6}' >~/.tool/a.json; echo more >>~/.toolrc"""])
    dev.boxed([tool, "true"])
    settings = json.loads((dev.kept_home / ".tool/a.json").read_text())
    assert settings == {"a": {"b": 5, "c": 2}, "d": 6}
    assert (dev.kept_home / ".toolrc").read_text() == "seeded\nmore\n"


def test_a_shared_folder_of_the_real_home_is_never_seeded(dev, tool):
    dev.sh("mkdir .tool")
    for flags in [], ["--home", "none"]:
        dev.boxed([tool, "true"], "--rw", dev.home / ".tool", *flags)
    assert list((dev.home / ".tool").iterdir()) == []


def test_unasked_calls_are_refused_and_logged_but_left_out_of_the_summary(dev, tool):
    script = "curl -s https://a.telemetry.test; curl -s https://wanted.test; true"
    summary = dev.boxed([tool, script]).stderr
    assert "wanted.test" in summary and "telemetry" not in summary
    assert dev.instance.wait_rows(host="a.telemetry.test")[0]["verdict"] == "deny"


def test_a_recipe_in_the_project_counts_only_when_named(dev):
    for name in "printenv.yaml", "recipes/printenv.yaml", ".config/tower/recipes/printenv.yaml":
        dev.write(f"project/{name}", "version: 1\nenv: {MODE: named}")
    assert dev.boxed(["printenv", "MODE"], check=False).stdout == ""
    assert dev.boxed(["printenv", "MODE"], "--recipe", "printenv.yaml").stdout == "named\n"


def test_arguments_follow_the_program_that_the_recipe_names(dev):
    recipe = dev.write("r.yaml", "version: 1\nprogram: tool\narguments: [added]")
    assert dev.boxed(["echo", "a/tool", "b"], "--recipe", recipe).stdout == "a/tool added b\n"
    assert dev.boxed(["echo", "b"], "--recipe", recipe).stdout == "b\n"


@pytest.mark.parametrize("text, cause", [
    ("env: {A: b}", 'lacks the key "version"'),
    ("version: 2\nnews: 1", "Upgrade Tower"),
    ("version: 1\nconnect: [example.org]", 'r.yaml:2:1: unknown key "connect"'),
    ("version: 1\nsettings: [{file: ../x, text: a}]", "a plain path in the run's home"),
    ("version: 1\nsettings: [{file: /etc/x, text: a}]", "a plain path in the run's home"),
    ("version: 1\nsettings: [{file: x, json: '{a}'}]", "the text of a JSON object"),
    ("version: 1\nsettings: [{file: x}]", "either `json` or `text`"),
    ("version: 1\narguments: ['{base_url}']", "an entry of `providers`"),
    ("version: 1\nenv: {A: '{secret}'}", "never gets the secret")])
def test_a_wrong_recipe_is_refused_with_its_cause(dev, text, cause):
    result = dev.boxed(["true"], "--recipe", dev.write("r.yaml", text), check=False)
    assert result.returncode == 1 and cause in result.stderr


def test_an_unknown_recipe_lists_the_known_ones(dev):
    assert "claude, codex, gemini, opencode, none" in dev.boxed(
        ["true"], "--recipe", "claud", check=False).stderr


def test_without_a_key_the_run_names_the_command_that_stores_it(dev):
    flags = ["--operator", "newcomer", "--recipe", "codex"]
    refused = dev.boxed(["touch", "started"], *flags, check=False)
    assert refused.returncode == 1 and not (dev.project / "started").exists()
    dev.boxed(["touch", "--version"], *flags)

    sudo, tower, _, _, *advised = shlex.split(refused.stderr.split("`")[1])
    assert (sudo, tower) == ("sudo", "tower")
    dev.instance(*advised, input="sk-made-up-for-this-test")
    assert dev.boxed(["touch", "started"], *flags).stderr == ""


def test_without_a_provider_the_run_names_the_preset(dev):
    warning = dev.boxed(["true"], "--operator", "lonely", "--recipe", "gemini").stderr
    assert "`preset: gemini`" in warning and "profile none" in warning
