"""From a refusal to its fix: `tower allow` and `tower suggest`."""

import re

import pytest
import yaml

from support.raw_http import RawServer, echo_bytes
from support.runtime import echoes
from support.waiting import wait_for


def test_the_command_in_a_refusal_lifts_it_for_that_operator(govern, tower, host):
    runtime = govern()
    sibling = govern(like=runtime)
    message = runtime.call("CONNECT", host.address).json()["message"]
    tower(*re.search(r"sudo tower (allow .*)", message)[1].split())

    assert runtime.outcome("CONNECT", host.address) == "ok"
    assert sibling.outcome("CONNECT", host.address) == "host_not_allowed"
    assert runtime.outcome("CONNECT", f"api.test:{host.port + 1}") == "host_not_allowed"
    (grant,) = runtime.json("grant", "list")
    assert runtime.json("explain", host.address)["rule"]["grant"] == grant["id"]
    assert runtime.rows(verdict="allow")[0]["rule"] == f"grant {grant['id']}"
    assert any(grant["id"] in row["subject"] for row in tower.rows(action="grant.create"))


def test_a_grant_outlasts_a_reload_and_a_crash_until_it_is_revoked(govern, tower, host):
    runtime = govern()
    grant = runtime.json("allow", f"*.Zone.test.:{host.port}", "--no-tls")
    assert (grant["host"], grant["expires"]) == ("*.zone.test", None)
    tower.kill("governor")
    address = f"a.zone.test:{host.port}"
    wait_for(lambda: runtime.outcome("CONNECT", address) == "ok", "service to return")
    with runtime.tunnel(address) as tunnel:
        tower.reload()
        assert echoes(tunnel)
        assert grant["id"] in tower("grant", "list").stdout
        tower("grant", "revoke", grant["id"])
        assert tunnel.closes()
    assert runtime.outcome("CONNECT", address) == "host_not_allowed"
    assert "no grant" in tower("grant", "revoke", grant["id"], check=False).stderr


def test_allowing_again_replaces_the_grant_whose_end_closes_its_tunnel(govern, host):
    runtime = govern()
    first = runtime.json("allow", host.address, "--no-tls")
    with runtime.tunnel(host.address) as tunnel:
        assert echoes(tunnel)
        assert runtime.json("allow", host.address, "--no-tls", "--for", "1s")["id"] == first["id"]
        assert tunnel.closes()
    assert runtime.json("grant", "list") == []


def test_a_deny_rule_wins_over_a_grant(govern, host):
    runtime = govern(connect=[{"host": "no.test", "deny": True}])
    runtime.command("allow", f"*.test:{host.port}")
    assert runtime.outcome("CONNECT", host.address) == "ok"
    assert runtime.outcome("CONNECT", f"no.test:{host.port}") == "host_not_allowed"


@pytest.mark.parametrize("arguments, cause", [
    (["a.zone.test"], "a deny wins"),
    (["*.a.zone.test"], "a deny wins"),
    (["198.51.100.128/25"], "a deny wins"),
    (["10.0.0.1"], "add --private"),
    (["224.0.0.1", "--private"], "never dialled"),
    (["*"], "wildcard"),
    (["https://api.test/v1"], "has a path"),
    (["api.test", "--for", "60"], "with its unit"),
])
def test_a_grant_that_cannot_work_is_refused(govern, arguments, cause):
    runtime = govern(connect=[{"host": "*.zone.test", "deny": True},
                              {"host": "198.51.100.0/24", "deny": True}])
    result = runtime.command("allow", *arguments, check=False)
    assert result.returncode and cause in result.stderr
    assert runtime.json("grant", "list") == []


def suggested(runtime):
    return yaml.safe_load(runtime.command("suggest").stdout)["profiles"][runtime.profile_name]


def test_what_suggest_prints_covers_the_refusals_and_no_more(govern, host):
    runtime = govern()
    refused = [("CONNECT", host.address), ("CONNECT", f"no.test:{host.port}"), ("GET", "/v1/x"),
               ("GET", "/proxy/api/a?q=1"), ("GET", "/proxy/api/b%20c"), ("PUT", "/proxy/api/d"),
               ("GET", "/proxy/git/acme/site.git/info/refs?service=git-upload-pack")]
    for request in refused * 2:
        assert runtime.outcome(*request) != "ok"
    profile = suggested(runtime)
    assert (len(profile["connect"]), len(profile["providers"])) == (2, 3)

    runtime.change(**profile)
    assert {runtime.outcome(*request) for request in refused} == {"ok"}
    for request in [("CONNECT", f"zone.test:{host.port}"), ("PUT", "/proxy/api/a"),
                    ("GET", "/proxy/api/d"), ("GET", "/proxy/api/a/b"),
                    ("GET", "/proxy/git/acme/other.git/info/refs"),
                    ("POST", "/proxy/git/acme/site.git/git-receive-pack")]:
        assert runtime.json("explain", "--method", *request)["verdict"] == "deny", request


def test_suggest_leaves_out_what_is_allowed_by_now_but_not_what_a_grant_allows(govern):
    runtime = govern()
    for name in "api.test", "no.test":
        runtime.outcome("CONNECT", f"{name}:443")
    runtime.change(connect=["api.test"])
    runtime.command("allow", "no.test", "--for", "1h")
    assert suggested(runtime) == {"connect": ["no.test"]}
    assert runtime.json("suggest", "--since", "2999-01-01") == []


def test_a_refusal_in_the_sandbox_opens_nothing_in_production(govern):
    trial = govern("sandbox", like=govern())
    trial.outcome("POST", "/proxy/api/pay")
    assert suggested(trial)["providers"] == [
        {"name": "api", "methods": ["POST"], "paths": ["/pay"], "environments": ["sandbox"]}]


def test_a_runtime_cannot_suggest_more_for_itself_than_a_name(govern):
    inside = RawServer(None, "inside.test", echo_bytes)
    runtime = govern(providers=["git"],
                     connect=[inside.address, {"host": "no.test", "deny": True}])
    for request in [("GET", "/proxy/api/**"), ("GET", "/proxy/api/%2A"), ("CONNECT", "no.test:443"),
                    ("CONNECT", inside.address), ("CONNECT", "api.test:22"),
                    ("GET", "/proxy/git/acme/site.git/info/refs?service=git-receive-pack")]:
        assert runtime.outcome(*request) != "ok"
    inside.close()

    assert suggested(runtime) == {"providers": None, "connect": None}
    text = runtime.command("suggest").stdout
    for comment in (f"# - {{host: inside.test, port: {inside.port}, private: true}}",
                    "# - {host: api.test, port: 22, tls: false}", "denied by the rule at line",
                    '# - {name: git, fetch: [], push: ["acme/site"]}', "exact rule"):
        assert comment in text


def test_suggest_says_when_it_lists_only_the_latest_paths(govern):
    runtime = govern()
    for number in range(25):
        runtime.outcome("GET", f"/proxy/api/items/{number}")
    assert "/items/24" in suggested(runtime)["providers"][0]["paths"]
    assert "only the latest paths" in runtime.command("suggest").stdout


def test_ssh_is_granted_with_a_word_on_tls(govern):
    runtime = govern()
    assert b"--no-tls" in runtime.call("CONNECT", "api.test:22").body
    assert "--no-tls" in runtime.command("allow", "api.test:22").stderr
    assert runtime.command("allow", "api.test:22", "--no-tls").stderr == ""


@pytest.mark.parametrize("listing", ["grant", "token"])
def test_a_mistyped_operator_does_not_pass_for_one_with_nothing(govern, tower, listing):
    runtime = govern()
    result = tower(listing, "list", "--operator", f"{runtime.name}x", check=False)
    assert result.returncode == 1 and "there is no operator" in result.stderr


def test_a_malformed_argument_is_a_usage_error_and_no_denial(govern):
    runtime = govern()
    for arguments in (["explain", "api.test/items"], ["explain", "ftp://api.test"],
                      ["explain", "--file", "api.test/items"], ["allow", "*"],
                      ["allow", "api.test", "--for", "99999d"], ["usage", "--days", "0"]):
        assert runtime.command(*arguments, check=False).returncode == 2, arguments
