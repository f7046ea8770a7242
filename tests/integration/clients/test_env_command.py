"""What leads clients to the gateway: `tower env` and presets."""

import json
import subprocess

import pytest

from support.clients import secret_of
from support.instance import SECRET


def test_the_variables_lead_a_shell_to_a_provider(world):
    exports = world.tower("env", "--ttl", "1h").stdout
    subprocess.run(["sh", "-ec", f'{exports} curl -sSf -u "$NAME_API_KEY:" $NAME_BASE_URL/x'],
                   check=True, capture_output=True)

    assert world.api.requests[0].headers["X-Key"] == secret_of("name")


def test_they_are_the_ones_that_run_sets(world):
    inside = dict(line.split("=", 1) for line in world.run("env").stdout.splitlines())
    token_file = world.workdir / "token"
    token_file.write_bytes(f"\ufeff{inside['NAIVE_RUNTIME_TOKEN']}\r\n".encode())
    flags = ["--gateway", inside["TOWER_GATEWAY"], "--token-file", token_file]

    printed = json.loads(world.tower("env", "--json", *flags).stdout)
    plain = world.tower("env", "--plain", *flags).stdout

    assert "OPENAI_BASE_URL" in printed and printed.items() <= inside.items()
    assert plain.splitlines() == [f"{name}={value}" for name, value in printed.items()]


def test_a_preset_of_ones_own_gives_the_url_the_injection_the_variables_and_the_replies(
        instance, provider, workdir):
    config = instance.standard_config(provider)
    (instance.dir / "crm.yaml").write_text(json.dumps({
        "version": 1, **config["providers"]["echo"], "inject": {"header": "X-Crm-Key"},
        "env": {"CRM_CONTACTS": "{base_url}/contacts?key={token}"},
        "synthetic": [{"path_ends": "/contacts", "body": "[]"}]}))
    instance.configure({**config, "providers": {"echo": {"preset": "crm.yaml"}}})
    instance.up()
    instance.set_secret("echo", SECRET)

    def fetch(operator):
        return instance("run", "--operator", operator, "--", "sh", "-c", "curl -sSf $CRM_CONTACTS",
                        cwd=workdir).stdout

    assert fetch("trial") == "[]"
    assert json.loads(fetch("default"))["target"] == "/base/contacts"
    assert [each.headers["X-Crm-Key"] for each in provider.requests] == [SECRET]


def test_a_value_stays_text_in_a_shell(instance, workdir):
    value = "it's $(touch ran) `touch ran` \\"
    instance.configure({
        "providers": {"p": {"url": "https://p.test", "env": {"NOTE": value}}},
        "profiles": {"c": {"providers": ["p"]}},
        "operators": {"default": {"company": "a", "tenant_user": "u", "agent_profile": "c",
                                  "environment": "production"}}})
    exports = instance("env", "--token-file", "/dev/stdin", input="twr_a").stdout

    assert subprocess.run(["sh", "-c", f'{exports} printf %s "$NOTE"'], cwd=workdir, text=True,
                          capture_output=True).stdout == value


@pytest.mark.parametrize("flags, status, message", [
    (["--operator", "nobody"], 1, 'no operator "nobody"'),
    (["--gateway", "a b"], 2, "HOST:PORT"),
    (["--token-file", "/dev/null"], 1, "holds no runtime token"),
    (["--token-file", "/dev/null", "--ttl", "1h"], 2, "--ttl"),
    (["--ttl", "0s"], 2, "--ttl"),
])
def test_a_mistake_prints_no_variables(world, flags, status, message):
    result = world.tower("env", *flags, check=False)

    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
