"""What users, admins and strangers get from the governor, as real ordinary users."""

import json
import re
import shlex
import subprocess

import pytest

from support.network import add_host_name
from support.sandbox import python
from support.waiting import wait_for

CHAT = "/proxy/echo/chat"
CALLER = python("""
    import socket, sys
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    replies = connection.makefile()
    for line in sys.stdin:
        connection.send(line.replace("|", "\\n").encode())
        for _ in line.split("|"):
            print(replies.readline(), end="", flush=True)
""")


def line(method, **params):
    return json.dumps({"id": 1, "method": method, "params": params}) + "\n"


def call(office, user, method, **params):
    office.home.chmod(0o755)
    return json.loads(user.run(*CALLER, office.socket_path("governor"),
                               input=line(method, **params)).stdout)


@pytest.fixture
def runs(office, begin):
    """One of ann's and one of bob's, each with a call and a refusal."""
    anns, bobs = begin(office), begin(office, "secretive", "bob", "hushed-program")
    for run, host in (anns, "open.test"), (bobs, "hushed.test"):
        assert run.send("POST", CHAT) == 200
        assert run.send("CONNECT", f"{host}:443") == "host_not_allowed"
    return anns, bobs


@pytest.mark.parametrize("office", ["sqlite", "postgresql"], indirect=True)
def test_a_user_sees_their_own_operator_and_nothing_of_another(office, runs):
    anns, bobs = runs
    assert anns.send("POST", CHAT, token="wrong") == "invalid_token"
    telling = re.compile(f"secretive|hush|{bobs.id}")
    for *command, own in [
            ("log", "open.test"), ("log", "--json", "--last", "50", "invalid_token"),
            ("log", "--verdict", "deny", "--host", "*.test", "open.test"),
            ("log", "--event", "run.started", "--since", "1h", anns.id),
            ("log", "--reason", "host_not_allowed", "open.test"), ("usage", "default"),
            ("usage", "--json", "--days", "7", '"input_tokens": 80'), ("ps", anns.id),
            ("ps", "--all", "--json", anns.id)]:
        seen = office.ann.tower(office, *command).stdout
        assert own in seen and not telling.search(seen), command
        for whole in office(*command), office.cat.tower(office, *command):
            assert own in whole.stdout and telling.search(whole.stdout), command

    assert "open.test" in office.ann.tower(office, "show", anns.id).stdout
    assert "hushed.test" in office.bob.tower(office, "show", bobs.id).stdout
    assert office.ann.tower(office, "log", "--sandbox", bobs.id).stdout == ""
    assert "admin.action" not in office.ann.tower(office, "log", "--json").stdout
    assert call(office, office.ann, "audit.query", among=",secretive,",
                sandbox=bobs.id)["result"]["rows"] == []

    # What exists and what does not get the same answer.
    for command, real, made_up in [
            (["show"], bobs.id, "f" * 12), (["log", "--operator"], "secretive", "secretivo"),
            (["usage", "--operator"], "secretive", "secretivo"),
            (["explain", "a.test", "--operator"], "secretive", "secretivo")]:
        answers = [office.ann.tower(office, *command, name, check=False)
                   for name in (real, made_up)]
        assert answers[0].returncode == 1 and answers[0].stdout == ""
        assert answers[0].stderr.replace(real, made_up) == answers[1].stderr


def test_cursors_and_figures_do_not_move_with_another_operator(office, runs):
    def figures():
        return [call(office, office.ann, method, **params)["result"] for method, params in [
            ("audit.query", {}), ("audit.query", {"last": 1, "host": "none.test"}),
            ("audit.verify", {}), ("usage.list", {})]]

    before, whole = figures(), office.call("governor", "audit.query")["result"]["cursor"]
    assert runs[1].send("POST", CHAT) == 200
    assert figures() == before
    assert office.call("governor", "audit.query")["result"]["cursor"] != whole
    assert office.ann.tower(office, "log", "--verify").stdout == "The chain is intact.\n"


def test_status_shows_a_user_only_their_own_sandboxes(office):
    sandbox = office.call("agent", "sandbox.open", operator="secretive")["result"]["sandbox"]
    office.call("governor", "run.begin", sandbox=sandbox, operator="secretive", user="bob",
                uid=office.bob.uid, program="agent", workdir="/w")
    for flags in [], ["--json"], ["--fleet", "--json"]:
        for user in office.bob, office.cat:
            wait_for(lambda: sandbox in user.tower(office, "status", *flags).stdout, "the report")
        seen = office.ann.tower(office, "status", *flags).stdout
        assert not re.search(f"{sandbox}|secretive|seq|leases|forbidden|no role", seen)
    office.call("governor", "run.end", sandbox=sandbox, exit=0)
    assert sandbox not in office.bob.tower(office, "status").stdout

    def states():
        services = json.loads(office.ann.tower(office, "status", "--json").stdout)["services"]
        return {name: service["state"] for name, service in services.items()}

    assert set(states().values()) == {"running"}
    office.down("gateway")
    assert states()["gateway"] == "stopped"
    office.down("governor")
    assert "`sudo tower --dir" in office.ann.tower(office, "log", check=False).stderr


def test_a_follower_gets_each_own_row_once_until_a_reload_unlists_them(office, runs):
    anns, bobs = runs
    command = office.ann.command(office, "log", "--follow", "--json", "--verdict", "deny")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          **office.ann.options()) as follower:
        try:
            assert json.loads(follower.stdout.readline())["host"] == "open.test"
            for host in "one.test", "two.test":
                bobs.send("CONNECT", "hushed.test:443")
                anns.send("CONNECT", f"{host}:443")
                assert json.loads(follower.stdout.readline())["host"] == host
            office.config["operators"]["default"]["users"] = []
            office.reload()
            anns.send("CONNECT", "three.test:443")
            rest, complaint = follower.communicate(timeout=30)
        finally:
            follower.kill()
    assert rest == "" and "operator's `users`" in complaint


def test_an_admin_does_what_the_panel_may_under_their_own_name(office, runs):
    cat = office.cat
    assert "open.test" in cat.tower(office, "suggest").stdout
    said = cat.tower(office, "allow", "a.test", "b.test:8443", env={"SUDO_USER": "ann"}).stdout
    call(office, cat, "grant.create", host="c.test", actor="root")
    grants = json.loads(cat.tower(office, "grant", "list", "--json").stdout)
    assert [(each["host"], each["operator"], each["actor"]) for each in grants] == [
        (host, "default", "cat") for host in ("a.test", "b.test", "c.test")]
    cat.run(*shlex.split(said.splitlines()[0].partition("To end that: ")[2]))
    assert "No request" in cat.tower(office, "approvals").stdout
    cat.tower(office, "token", "revoke", "--operator", "secretive")
    assert runs[1].send("POST", CHAT) == "invalid_token"
    assert [row["action"] for row in office.rows(actor="cat")] == [
        *["grant.create"] * 3, "grant.revoke", "token.revoke"]

    assert cat.tower(office, "allow", "d.test", "10.0.0.1", check=False).returncode == 1
    assert "d.test" not in office("grant", "list").stdout


def test_the_rest_is_refused_with_its_remedy(office):
    def complaint(user, *command):
        result = user.tower(office, *command, check=False)
        assert result.returncode == 1 and result.stdout == ""
        return result.stderr

    for command in ["allow", "a.test"], ["suggest"], ["approvals"], ["token", "list"]:
        assert "only root and the `admins`" in complaint(office.ann, *command)
    for command in (["secret", "set", "echo", "--operator", "default"], ["reload"],
                    ["token", "create", "default"]):
        assert "Run it with sudo" in complaint(office.cat, *command)
    for method in "token.create", "run.begin", "run.end", "sandbox.end", "audit.append", "reload":
        for user in office.ann, office.cat:
            assert call(office, user, method)["error"]["code"] == "forbidden"
    for command in ["log"], ["ps"], ["status"], ["usage"], ["explain", "a.test"], ["show", "x"]:
        assert "to an operator's `users`" in complaint(office.dan, *command)
    assert "operator  default" in office.dan.tower(office, "explain", "--file", CHAT).stdout


def test_the_default_operator_is_the_caller_s_own(office, make_user):
    for flags in [], ["--file"]:
        assert "operator  secretive" in office.bob.tower(office, "explain", *flags, CHAT).stdout
    office.config["admins"] += ["bob", "eve"]
    assert 'no user "eve"' in (office.configure() or office("reload")).stderr
    assert "Operator secretive may" in office.bob.tower(office, "allow", "a.test").stdout

    eve = make_user("eve")
    assert eve.tower(office, "ps", check=False).returncode == 1
    office.up()  # The file is the same, but a name in it has got its id.
    assert "Operator default may" in eve.tower(office, "allow", "a.test").stdout


def test_a_user_cannot_crowd_out_others(office, runs):
    office.home.chmod(0o755)
    hog = python("""
        import socket, sys
        held = [socket.socket(socket.AF_UNIX) for _ in range(200)]
        for each in held:
            each.connect(sys.argv[1])
        print(held[-1].makefile().readline(), end="", flush=True)
        sys.stdin.read()""")
    with subprocess.Popen([*hog, office.socket_path("governor")], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, **office.ann.options()) as holder:
        assert "32 connections" in holder.stdout.readline()
        assert "hushed.test" in office.bob.tower(office, "log").stdout
        assert runs[0].send("POST", CHAT) == 200

    pipelined = line("status").strip() + "|" + line("status")
    replies = wait_for(lambda: (said := office.ann.run(
        *CALLER, office.socket_path("governor"), input=pipelined, check=False).stdout).count(
            "result") and said, "the connections to close")
    assert "read each answer" in replies
    assert call(office, office.ann, "status", pad="x" * 20000)["error"]["code"] == "too_large"


def test_advice_works_for_whoever_reads_it(office, begin, remote, provider):
    add_host_name("wanted.test", remote.address)
    office.config["profiles"]["coding"]["connect"] = [{"host": "banned.test", "deny": True}]
    office.reload()
    run, wanted = begin(office), f"wanted.test:{provider.port}"
    for target in wanted, "banned.test:443":
        assert run.send("CONNECT", target) == "host_not_allowed"

    def fixes(user):
        return re.findall("fix: (.*)", user.tower(office, "show", run.id).stdout)

    (grant, rule), (as_user, _) = fixes(office.cat), fixes(office.ann)
    assert as_user == f"sudo {grant}" and re.match("remove the rule .* sudo tower .* reload", rule)
    office.cat.run(*shlex.split(grant))
    assert run.send("CONNECT", wanted) == 200

    for user, command in (office.ann, ": sudo tower allow"), (office.cat, ": tower allow"):
        own = begin(office, uid=user.uid)
        assert own.send("CONNECT", "other.test:443") == "host_not_allowed"
        assert command in own.said
        assert command in user.tower(office, "explain", "other.test", check=False).stdout


@pytest.mark.parametrize("in_profile", [True, False])
def test_nothing_advises_a_tunnel_to_a_provider(office, begin, provider, in_profile):
    office.config["profiles"]["coding"] = {"providers": ["echo"] * in_profile}
    office.reload()
    run, target = begin(office), f"{provider.name}:{provider.port}"
    assert run.send("CONNECT", target) == "host_not_allowed"
    for advice in [run.said, office("show", run.id).stdout, office("suggest").stdout,
                   office("explain", target, check=False).stdout]:
        assert "$TOWER_GATEWAY/proxy/echo" in advice and " allow " not in advice
        assert ("add echo to profiles.coding.providers" in advice) != in_profile
    assert not any(each.get("rule") for each in json.loads(office("suggest", "--json").stdout))
    assert "gets no key" in office("allow", target).stderr


def test_no_grant_is_advised_against_a_denied_address(office, begin, remote, provider):
    add_host_name("wanted.test", remote.address)
    wanted = f"wanted.test:{provider.port}"
    office.config["profiles"]["coding"]["connect"] = [
        wanted, {"host": remote.address, "deny": True}]
    office.reload()
    run = begin(office)
    assert run.send("CONNECT", wanted) == "host_not_allowed"
    advice = "fix: remove the rule that denies its address"
    wait_for(lambda: advice in office("show", run.id).stdout, "the outcome")
