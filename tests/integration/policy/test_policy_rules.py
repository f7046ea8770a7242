"""Rules, as the gateway enforces them and as `tower explain` reports them."""

import json

import pytest

from support.network import add_host_name
from support.raw_http import RawServer, echo_bytes


def verdicts(runtime, requests):
    """The gateway's outcome for each request, once `tower explain` has agreed with it."""
    found = {}
    for request in requests:
        method, target = request.split()
        found[request] = runtime.outcome(method, target)
        explained = runtime.command("explain", "--json", "--method", method, target, check=False)
        assert (json.loads(explained.stdout)["reason"] or "ok") == found[request], request
        assert explained.returncode == (found[request] != "ok"), request
    return found


def check(runtime, allowed=(), denied=(), code="capability_denied"):
    expected = {**dict.fromkeys(allowed, "ok"), **dict.fromkeys(denied, code)}
    assert verdicts(runtime, expected) == expected


def check_hosts(runtime, port, allowed=(), denied=()):
    def connects(names):
        return [f"CONNECT {name}:{port}" for name in names]
    check(runtime, connects(allowed), connects(denied), "host_not_allowed")


def test_an_empty_profile_allows_nothing(govern, host, provider):
    runtime = govern()
    check_hosts(runtime, host.port, denied=["api.test", "198.51.100.2"])
    check(runtime, denied=["GET /proxy/api/items", "GET /v1/agents"])
    assert (host.connections, provider.requests) == (0, [])


def test_a_name_has_one_spelling_for_the_rule_and_the_log(govern, host):
    runtime = govern(connect=[host.rule])
    check_hosts(runtime, host.port, ["api.test", "API.test."], ["no.test", "NO.test."])
    assert runtime.outcome("CONNECT", f"[no.test]:{host.port}") == "bad_request"
    assert {row["host"] for row in runtime.rows(verdict="allow")} == {"api.test"}
    assert {row["host"] for row in runtime.rows(reason="host_not_allowed")} == {"no.test"}


def test_a_file_from_another_editor_gives_the_same_rules(govern, tower, host):
    runtime = govern(connect=[f"HTTPS://API.Test.:{host.port}/", f"*.ZONE.test.:{host.port}",
                              {"host": "A.Zone.Test.", "deny": "Yes"}])
    file = tower.dir / "tower.yaml"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b" \r\n"))
    tower("reload")
    check_hosts(runtime, host.port, ["api.test", "b.a.zone.test"], ["a.zone.test", "no.test"])


def test_a_wildcard_covers_every_depth_but_not_its_domain(govern, host):
    runtime = govern(connect=[{**host.rule, "host": "*.zone.test"}])
    check_hosts(runtime, host.port, ["a.zone.test", "b.a.zone.test"],
                ["zone.test", "notzone.test"])


def test_ports(govern, host):
    port = host.port
    runtime = govern(connect=["api.test", {"host": "no.test", "port": [1, f"{port - 1}-{port}"]},
                              {"host": "zone.test", "port": "any"}, f"a.zone.test:{port}"])
    check_hosts(runtime, port, ["no.test", "zone.test", "a.zone.test"], ["api.test"])
    check_hosts(runtime, port + 1, denied=["no.test", "a.zone.test"])
    assert runtime.json("explain", "api.test:443")["verdict"] == "allow"


def test_a_range_allows_addresses_and_never_names(govern, host, remote):
    runtime = govern(connect=[{**host.rule, "host": "198.51.100.0/30"},
                              {**host.rule, "host": "2001:db8:1::/64"}])
    check_hosts(runtime, host.port, [remote.address, f"[{remote.address6}]"],
                ["198.51.100.4", "[2001:db8:2::2]", "api.test"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_deny_wins_in_any_order_and_over_a_narrower_allow(govern, host, order):
    runtime = govern(connect=[{**host.rule, "host": "*.zone.test"},
                              {**host.rule, "host": "b.a.zone.test"},
                              {"host": "*.a.zone.test", "deny": True}][::order])
    check_hosts(runtime, host.port, ["a.zone.test"], ["b.a.zone.test"])


def test_a_denied_range_also_stops_a_name_that_resolves_into_it(govern, host, remote):
    add_host_name("six.test", remote.address6)
    runtime = govern(connect=[{**host.rule, "host": "*.test"},
                              {"host": "198.51.100.0/24", "deny": True}])
    assert runtime.outcome("CONNECT", host.address) == "host_not_allowed"
    assert host.connections == 0
    assert runtime.outcome("CONNECT", f"six.test:{host.port}") == "ok"


def test_a_private_address_needs_its_rule_to_say_so(govern):
    server = RawServer(None, "inside.test", echo_bytes)
    literal = f"CONNECT 127.0.0.1:{server.port}"
    runtime = govern(connect=[server.address, f"127.0.0.1:{server.port}"])
    check(runtime, denied=[literal], code="private_address")
    assert runtime.outcome("CONNECT", server.address) == "private_address"
    assert server.connections == 0

    runtime.change(connect=[{"host": name, "port": server.port, "private": True}
                            for name in (server.name, "127.0.0.0/8")])
    check(runtime, [literal, f"CONNECT {server.address}"])
    server.close()


def test_rules_by_environment(govern, host, provider):
    live = govern(connect=[{**host.rule, "environments": ["production"]}],
                  providers=["api", {"name": "api", "paths": ["/live/**"], "deny": True,
                                     "environments": ["sandbox"]}])
    trial = govern("sandbox", like=live)
    check_hosts(trial, host.port, denied=["api.test"])
    check(trial, ["GET /proxy/api/items"], ["GET /proxy/api/live/1"])
    assert trial.json("explain", "/proxy/api/items")["verdict"] == "synthetic"
    assert provider.requests == []
    check(live, [f"CONNECT {host.address}", "GET /proxy/api/live/1"])


def test_methods_and_paths(govern, provider):
    runtime = govern(region_api=True, providers=[
        {"name": "api", "methods": ["get"], "paths": ["/items/**", "/users/*/name"]},
        {"name": "api", "methods": ["POST"], "paths": ["/models/m-*:run"]}])
    allowed = ["GET /proxy/api/items", "GET /proxy/api/items/1/2?q=/x", "GET /v1/agents",
               "GET /proxy/api/users/u1/name", "POST /proxy/api/models/m-2:run"]
    check(runtime, allowed,
          ["POST /proxy/api/items/1", "GET /proxy/api/itemsx", "GET /proxy/api/Items",
           "GET /proxy/api/users/u1/x/name", "GET /proxy/api/users/u1%2Fx/name",
           "GET /proxy/api/%69tems", "GET /proxy/api/models/m-2:run", "GET /proxy/llm/items"])
    check(runtime, denied=["GET /proxy/nobody/items"], code="unknown_route")
    assert len(provider.requests) == len(allowed)


def test_a_denied_path_stays_denied_however_it_is_spelled(govern, provider):
    runtime = govern(providers=["api", {"name": "api", "paths": ["/admin/keys"], "deny": True}])
    spellings = ["/admin/keys", "/%61dmin/keys", "//admin//keys", "/admin%2Fkeys", "/ADMIN/keys",
                 "/admin/keys/", "/admin;x=1/keys", "/admin%5Ckeys", "/admin/keys?x"]
    check(runtime, denied=[f"GET /proxy/api{path}" for path in spellings])
    check(runtime, code="bad_request",
          denied=[f"GET /proxy/api/ok/{dots}/admin/keys" for dots in ("..", "%2e%2e", "..;")])
    assert provider.requests == []
    check(runtime, ["GET /proxy/api/admin/users"])


def test_git_is_read_only_until_push_names_the_repository(govern):
    runtime = govern(providers=[{"name": "git", "push": ["acme/site"]},
                                {"name": "git", "fetch": ["acme/vault"], "deny": True}])
    check(runtime,
          ["GET /proxy/git/any/repo.git/info/refs?service=git-upload-pack",
           "POST /proxy/git/any/repo/git-upload-pack",
           "GET /proxy/git/acme/site.git/info/refs?service=git-receive-pack",
           "POST /proxy/git/acme/site.git/git-receive-pack"],
          ["GET /proxy/git/any/repo.git/info/refs?service=git-receive-pack",
           "POST /proxy/git/any/repo.git/git-receive-pack", "GET /proxy/git/settings",
           "POST /proxy/git/Acme/Vault.git/git-upload-pack"])


def test_explain_and_the_log_name_the_rule(govern, tower, host):
    runtime = govern(connect=[host.rule, {"host": "no.test", "deny": True}])
    lines = (tower.dir / "tower.yaml").read_text().splitlines()
    for name, effect in ("api.test", "allow"), ("no.test", "deny"):
        line = 1 + [each.strip() for each in lines].index(f"- host: {name}")
        shown = runtime.command("explain", f"{name}:{host.port}", check=False).stdout
        assert shown.startswith(effect) and f"tower.yaml:{line}\n" in shown
        assert runtime.rows(host=name) == []
        runtime.outcome("CONNECT", f"{name}:{host.port}")
        assert runtime.wait_rows(host=name)[0]["rule"] == f"line {line}"


def test_explain_reads_a_url_as_the_call_that_it_means(govern, provider):
    runtime = govern(providers=[{"name": "api", "paths": ["/items/*"]}], connect=["api.test"])
    call = runtime.json("explain", f"{provider.url}/base/items/7?full=1")
    assert (call["verdict"], call["provider"], call["target"]) == ("allow", "api", "/items/7")
    assert runtime.json("explain", "http://api.gateway/other")["reason"] == "capability_denied"
    assert runtime.json("explain", "https://API.test/any/page")["verdict"] == "allow"
    assert runtime.json("explain", "http://api.test/")["reason"] == "host_not_allowed"


def test_explain_can_judge_a_file_that_is_not_in_force(govern, tower):
    runtime = govern()
    runtime.profile["connect"] = ["api.test"]
    tower.configure()
    assert runtime.command("explain", "api.test", check=False).returncode == 1
    assert runtime.command("explain", "api.test", "--file").stdout.startswith("allow")


def test_explain_answers_from_the_file_before_anything_runs(instance):
    result = instance("explain", "--operator", "trial", "https://api.openai.com/v1/models")
    assert result.stdout.startswith("synthetic")
    assert "governor is not running" in result.stderr


def test_explain_names_a_mistake(govern, tower):
    runtime = govern()
    result = tower("explain", "--operator", f"{runtime.name}x", "api.test", check=False)
    assert result.returncode and f'Did you mean "{runtime.name}"' in result.stderr
    result = runtime.command("explain", "api.test/items", check=False)
    assert result.returncode and "a URL with its scheme" in result.stderr


def test_a_row_of_a_call_has_every_field_even_if_it_was_denied(govern):
    runtime = govern(providers=["api"])
    assert runtime.outcome("GET", "/proxy/api/x") == "ok"
    for target in "/proxy/llm/x", "/v1/x":
        assert runtime.outcome("GET", target) == "capability_denied"
    rows = runtime.rows(event="activity.logged")
    assert len(rows) == 3
    for row in rows:
        assert {"provider", "method", "target", "status", "request_bytes", "response_bytes",
                "duration_us", "input_tokens", "output_tokens"} <= set(row)
    assert "0+0 tokens" not in runtime.command("log").stdout
