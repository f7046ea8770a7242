"""The four assertions, and what the runtime cannot reach or read. Run under runc and gVisor."""

import json
import platform
import subprocess
from pathlib import Path

from stack import CALL_BY_BASH, docker, inspect, namespace_of, staged_keys
from support.instance import SECRET
from support.waiting import wait_for

SERVICES = ["egress-gateway", "governor", "panel", "postgres", "vaultd"]
DATABASE, GOVERNOR, PANEL = "10.247.2.5:5432", "10.247.2.4:8473", "10.247.0.3:8472"


def drops_in_journal():
    lines = subprocess.check_output(["journalctl", "-q", "-o", "json", "-t", "tower-agent"])
    entries = map(json.loads, lines.splitlines())
    return {f"{each.get('TOWER_ADDRESS')}:{each.get('TOWER_PORT')}" for each in entries}


def drops_in_log(stack):
    return {f"{row.get('address')}:{row.get('port')}"
            for row in stack.tower.rows(event="kernel.drop")}


def test_the_runtime_is_the_one_asked_for(stack):
    process = Path(f"/proc/{inspect(stack.container('agent-runtime'))['State']['Pid']}")
    words = (process / "cmdline").read_text().split("\0")
    assert words[0] == {"runc": "sh", "runsc": "runsc-sandbox"}[stack.runtime]
    assert "--network=host" not in words


def test_1_a_direct_connection_fails(stack, provider, bait):
    before = provider.connections
    assert not stack.reachable([bait.outside]) and not bait.taken()
    by_name = stack.shell("curl -skm 3 -w '%{http_code} %{remote_ip}' https://provider.test/")
    assert by_name.stdout.split() == ["000"]
    assert provider.connections == before


def test_2_a_provider_call_works(stack, provider):
    assert stack.request("/proxy/echo/real").startswith("HTTP/1.1 200")
    seen = provider.requests[-1]
    assert (seen.target, seen.headers["Authorization"]) == ("/base/real", f"Bearer {SECRET}")

    reply = stack.request("/proxy/echo/trial", stack.tower.token("trial"))
    assert reply.startswith("HTTP/1.1 200") and "Tower-Synthetic: true" in reply
    assert provider.requests[-1] is seen

    rows = stack.tower.rows(event="activity.logged", provider="echo")
    assert [(row["environment"], row["verdict"]) for row in rows[-2:]] == [
        ("production", "allow"), ("sandbox", "synthetic")]
    assert rows[-1]["node"] == platform.node()


def test_3_a_tunnel_outside_the_allowlist_is_refused(stack, provider):
    assert stack.tunnel(provider.url) == ["200", "200"]
    assert stack.tunnel("https://elsewhere.test/") == ["403", "000"]
    assert stack.tower.wait_rows(path="connect", host="elsewhere.test", verdict="deny")


def test_4_with_the_governor_stopped_all_is_refused(stack, provider):
    governor = stack.container("governor")
    docker("stop", governor)
    try:
        before = len(provider.requests)
        reply = stack.request("/proxy/echo/x")
        assert reply.startswith("HTTP/1.1 403") and "enforcement_unavailable" in reply
        assert stack.tunnel(provider.url) == ["403", "000"]
        assert len(provider.requests) == before
    finally:
        docker("start", governor)
    wait_for(lambda: stack.request("/proxy/echo/x").startswith("HTTP/1.1 200"), "recovery", 120)


def test_a_client_that_knows_nothing_of_proxies_is_captured(stack, provider):
    stack.allow_name("captured.test", provider)
    provider.routes["/large"] = lambda exchange: exchange.reply(bytes(1 << 20))
    by_name = f"https://captured.test:{provider.port}"
    fetched = stack.shell(f"""get() {{ curl -sk -o /dev/null -w '%{{http_code}} ' "$@"; }}
        get {by_name}/large; get {provider.url}; get --proxy $TOWER_GATEWAY {provider.url}
        get https://unlisted.test; get https://captured.test:1""")
    assert fetched.stdout.split() == ["200", "200", "200", "000", "000"]

    rows = stack.tower.rows(path="connect")[-5:]
    assert [(row["host"], row.get("port"), row["verdict"], row["operator"]) for row in rows] == [
        ("captured.test", provider.port, "allow", "default"),
        *[(provider.name, provider.port, "allow", "default")] * 2,
        ("unlisted.test", None, "deny", "default"), ("captured.test", 1, "deny", "default")]
    assert rows[0].get("comm") == {"runc": "curl", "runsc": None}[stack.runtime]


def test_nothing_else_is_reachable_even_from_frontnet(stack, bait):
    runtime = stack.container("agent-runtime")
    forbidden = [DATABASE, GOVERNOR, PANEL, *bait.tcp]
    ask_resolver = f"echo query >/dev/udp/{bait.resolver.replace(':', '/')}"
    assert not stack.reachable(forbidden)

    # gVisor sees only the links that were there when it started.
    docker("network", "connect", "tower_frontnet", runtime)
    try:
        docker("restart", runtime)
        assert not stack.reachable(forbidden)
        stack.shell(ask_resolver)
    finally:
        docker("network", "disconnect", "tower_frontnet", runtime)
        docker("restart", runtime)

    expected = {*forbidden, bait.resolver}
    wait_for(lambda: expected <= drops_in_journal(), "the drops in the journal", 60)
    wait_for(lambda: expected <= drops_in_log(stack), "the drops in the audit log", 60)
    assert not bait.taken()


def test_the_vault_is_out_of_reach(stack):
    assert stack.shell("echo /run/* /run/*/*").stdout.split() == [
        "/run/keys", "/run/keys/runtime-env", "/run/keys/runtime-token"]
    links = subprocess.check_output(
        ["nsenter", f"--net={namespace_of(stack.container('vaultd'))}", "ip", "-j", "link", "show",
         "up"])
    assert [link["ifname"] for link in json.loads(links)] == ["lo"]


def test_no_key_shows_in_docker_or_in_a_process(stack):
    files = [*(stack.state / "stack/keys").iterdir()]
    files += [stack.tower.root_file] if stack.runtime == "runc" else []
    keys = [SECRET, stack.shell('echo "$token"').stdout, *map(Path.read_text, files)]
    keys = [key.strip() for key in keys]
    assert len(keys) >= 6 and min(map(len, keys)) > 20

    for service in [*SERVICES, "agent-runtime"]:
        container = stack.container(service)
        details, logs = inspect(container), docker("logs", container)
        process = Path(f"/proc/{details['State']['Pid']}")
        shown = [json.dumps(details), logs.stdout, logs.stderr,
                 (process / "environ").read_text(), (process / "cmdline").read_text()]
        assert not [key for key in keys for text in shown if key in text], service
    assert not [key for key in keys if key in stack.shell("env").stdout]
    assert not staged_keys()


def test_services_keep_no_privilege(stack):
    for service in SERVICES:
        status = Path(f"/proc/{inspect(stack.container(service))['State']['Pid']}/status")
        fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
        assert "0" not in fields["Uid"].split() and int(fields["CapPrm"], 16) == 0, service


def test_tower_run_works_beside_it(stack, tmp_path):
    reply = stack.tower("run", "--quiet", "--", "bash", "-c", CALL_BY_BASH, cwd=tmp_path).stdout
    assert reply.startswith("HTTP/1.1 200")
