"""Real coding agents in the default runtime image, with a scripted model."""

import json

import pytest

from stack import PATIENCE
from support.clients import secret_of
from support.instance import REPOSITORY
from support.model import FINISHED, serve_model

AGENTS = {
    "claude": ["@anthropic-ai/claude-code/node_modules/@anthropic-ai/claude-code-linux-x64/claude",
               "--allowedTools=Bash", "-p"],
    "codex": [".bin/codex", "exec"],
    "gemini": [".bin/gemini", "--yolo", "-p"],
}


def run(stack, *arguments, **options):
    return stack.tower("stack", "run", *arguments, timeout=PATIENCE, **{"input": "", **options})


@pytest.fixture(scope="module")
def desk(stack, provider):
    """The agents are mounted at /agents, and each one's provider has no key yet."""
    tower, earlier = stack.tower, provider.fallback
    (tower.dir / "agents.yaml").write_text(json.dumps({"services": {"agent-runtime": {
        "volumes": [f"{REPOSITORY}/tests/agents/node_modules:/agents:ro"]}}}))
    for name in ("anthropic", "openai", "gemini"):
        tower.config["providers"][name] = {"preset": name, "url": f"{provider.url}/{name}",
                                           "ca_file": "test-ca.pem"}
        tower.config["profiles"]["coding"]["providers"].append(name)
    tower.config["stack"]["override"] = "agents.yaml"
    tower.configure()
    provider.fallback = serve_model
    stack.up()
    yield stack
    provider.fallback = earlier
    stack.configure(provider)
    stack.up()


def test_the_image_has_an_agents_tools(stack):
    result = run(stack, "--", "sh", "-ec", """ls -l /bin /etc >/dev/null; git init -q /tmp/project
        node -p 6*7; python3 -c 'import ssl, venv; print(6 * 7)'; npm --version""")
    assert result.stdout.startswith("42\n42\n") and result.stderr == ""


def test_words_input_and_status_cross_as_they_are(stack):
    word = "it's $HOME `id` \"\n\\"
    result = run(stack, "--env", f"SAID={word}", "--workdir", "/tmp", "--", "sh", "-c",
                 'printf %s "$0" "$SAID" "$PWD" "$(cat)"; test "$NAIVE_RUNTIME_TOKEN" = '
                 '"$(cat $NAIVE_RUNTIME_TOKEN_FILE)" && exit 7', word, input="typed", check=False)
    assert (result.returncode, result.stdout) == (7, f"{word}{word}/tmptyped")


@pytest.mark.parametrize("agent, name", zip(AGENTS, ["anthropic", "openai", "gemini"]))
def test_an_agent_reaches_a_commit(desk, provider, agent, name):
    program, *flags = AGENTS[agent]
    command = ["--workdir", f"/work/{agent}", "--", f"/agents/{program}", *flags,
               "Please run `echo new >file && git commit -qam edited`"]
    run(desk, "--", "sh", "-ec", f"""git config --global user.name Test
        git config --global user.email test@example.test; git init -q {agent}; cd {agent}
        echo old >file; git add .; git commit -qm first""")
    assert f"secret set {name}" in run(desk, *command, check=False).stderr

    desk.tower.set_secret(name, secret_of(name))
    assert FINISHED in run(desk, *command).stdout
    assert desk.shell(f"cd {agent}; git log --format=%s; git status -s").stdout == "edited\nfirst\n"
    assert any(secret_of(name) in value for value in provider.requests[-1].headers.values())
