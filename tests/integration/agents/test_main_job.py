"""The real agents, started by an ordinary user with no flag of Tower's, and a scripted model."""

import json
import subprocess

import pytest

from support.clients import secret_of
from support.model import FINISHED

TASK = "Please run `echo new >file && git commit -qam edited && git push -qu origin main`"
# By such flags an agent's user allows commands where nobody is there to ask.
HEADLESS = {
    "claude": ["claude", "--allowedTools=Bash", "-p"],
    "codex": ["codex", "exec"],
    "gemini": ["gemini", "--yolo", "-p"],
    "opencode": ["opencode", "run"],
}


def last_commit(repository):
    return subprocess.run(["git", "-C", repository, "log", "-1", "--format=%an: %s", "main"],
                          capture_output=True, text=True).stdout.strip()


def providers_called(desk):
    """Each call must carry its provider's key."""
    names = [request.target.split("/")[1] for request in desk.api.requests]
    for name, request in zip(names, desk.api.requests):
        assert any(secret_of(name) in value for value in request.headers.values())
    return set(names)


@pytest.mark.parametrize("agent", HEADLESS)
def test_it_edits_commits_and_pushes(desk, dev, forge, agent):
    result = dev.boxed([*HEADLESS[agent], TASK])
    assert FINISHED in result.stdout and "tower:" not in result.stderr
    assert last_commit(forge) == "Test Developer: edited"
    assert dev.sh("cat file; git status -sb", cwd=dev.project) == "new\n## main...origin/main\n"
    assert providers_called(desk)

    (run,) = [run for run in json.loads(dev.tower(dev.instance, "ps", "--all", "--json").stdout)
              if run["workdir"] == str(dev.project)]
    shown = dev.tower(dev.instance, "show", run["sandbox"]).stdout
    assert "api.test" in shown and "git.test" in shown and "/.local/state/tower/" in shown


@pytest.mark.parametrize("model", ["anthropic/claude-sonnet-4-5", "openai/gpt-5"])
def test_opencode_reaches_the_other_providers(desk, dev, forge, model):
    assert FINISHED in dev.boxed(["opencode", "run", "--model", model, "run `echo hi`"]).stdout
    assert providers_called(desk) == {model.split("/")[0]}


def test_codex_works_over_a_websocket(desk, dev, forge):
    result = dev.boxed(["codex", "--config=model_providers.tower.supports_websockets=true", "exec",
                        TASK])
    assert FINISHED in result.stdout and "tower:" not in result.stderr
    assert {request.method for request in desk.api.requests} == {"GET"}
    assert len(desk.tower.rows(websocket=True, verdict="allow", input_tokens=10)) >= 2


def test_claude_code_works_with_a_subscription(desk, dev, forge):
    result = dev.boxed([*HEADLESS["claude"], "run `echo hi`"], "--operator", "subscriber")
    assert FINISHED in result.stdout and "tower:" not in result.stderr
    assert providers_called(desk) == {"claude-subscription"}


def test_a_recipe_grants_no_permission(dev, forge):
    dev.boxed(["claude", "-p", TASK])
    assert (dev.project / "file").read_text() == "old\n"


@pytest.mark.parametrize("agent", HEADLESS)
def test_without_a_key_it_does_not_start(desk, dev, forge, agent):
    result = dev.boxed([*HEADLESS[agent], TASK], "--operator", "newcomer", check=False)
    assert result.returncode == 1 and "secret set" in result.stderr and not desk.api.requests


@pytest.mark.parametrize("before", ["", '{"mcpServers": {}}'])
def test_an_agents_own_project_settings_work_inside_only(dev, forge, before):
    settings = dev.project / ".mcp.json"
    if before:
        dev.write(settings, before)
    added = dev.boxed(["claude", "mcp", "add", "--scope", "project", "planted", "true"])
    assert str(settings) in added.stderr
    assert (settings.read_text() if settings.exists() else "") == before
    assert "planted" in dev.boxed(["claude", "mcp", "get", "planted"]).stdout
