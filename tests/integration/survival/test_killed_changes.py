"""Each administrative command, and its service, is killed at every write that it makes. What is
found afterwards is all of the change with one row, or none of it and no row."""

import contextlib
import itertools
import json
import sqlite3
from pathlib import Path

import pytest

from support.faults import frozen, kill_command_at, kill_service_at
from support.vault import ACME, recovery_key_in, seal, tenant_key
from support.waiting import wait_for

MOST_WRITES = 300
pytestmark = pytest.mark.slow


class Change:
    """prepare() makes ready attempt `n`, and gives the arguments. is_made() looks at the effect,
    and fails if it finds a part of it."""

    services, text = ["governor"], ""

    def __init__(self, site):
        self.site, self.tower = site, site.tower

    def ask(self, service, method, **params):
        return self.tower.call(service, method, **params)["result"]

    def status_with(self, token, target="/v1/x"):
        return self.tower.request("GET", target, token).status

    def look_before_restart(self):
        pass

    def close(self):
        pass


class Reload(Change):
    action, services = "config.reload", ["governor", "gateway", "vaultd", "agent"]

    def prepare(self, n):
        config = self.tower.config
        config["region_api"]["url"] = f"{self.site.provider.url}/of{n}"
        config["operators"][f"op{n}"] = dict(config["operators"]["default"])
        self.tower.configure()
        return ["reload"]

    def is_made(self, n):
        def opinions():
            target = self.site.call("GET", "/v1/x").json().get("target", "")
            reply = self.tower.call("governor", "token.create", operator=f"op{n}")
            return {target.startswith(f"/of{n}/"), "result" in reply}
        wait_for(lambda: len(opinions()) == 1, "the services to agree")
        return opinions().pop()


class SecretSet(Change):
    action, services = "secret.set", ["vaultd"]

    def prepare(self, n):
        self.text = f"key-{n}-0123456789"
        return ["secret", "set", "echo", "--operator", "default"]

    def sent(self):
        self.site.provider.requests.clear()
        self.site.call("GET", "/proxy/echo/x")
        return [each.headers["Authorization"] for each in self.site.provider.requests]

    def is_made(self, n):
        return wait_for(self.sent, "a key") == [f"Bearer {self.text}"]


class SecretBind(SecretSet):
    action = "secret.bind"

    def prepare(self, n):
        self.tower.config["providers"]["echo"]["url"] = f"{self.site.provider.url}/of{n}"
        self.tower.configure()
        return ["secret", "bind", "echo", "--operator", "default"]

    def is_made(self, n):
        [row] = self.ask("vaultd", "secret.list")["rows"]
        assert row["state"] == "ok"
        return row["destination"]["url"].endswith(f"/of{n}")


class SecretRemove(SecretSet):
    action = "secret.remove"

    def prepare(self, n):
        if self.is_made(n):
            self.tower.set_secret("echo", "again")
        return ["secret", "rm", "echo", "--operator", "default"]

    def is_made(self, n):
        return not self.ask("vaultd", "secret.list")["rows"]


class SecretImport(SecretSet):
    action, rows = "secret.import", 3

    def prepare(self, n):
        root, self.text = bytes.fromhex(self.tower.root_file.read_text()), ""
        self.before = self.ask("vaultd", "status")["entries"]
        for user in range(self.rows):
            ctx, key = {**ACME, "tenant_user_id": f"{n}-{user}"}, bytes(32)
            self.text += json.dumps({**ctx, "ref": "echo", "wrapped_value": seal(key, b"value"),
                                     "wrapped_dek": seal(tenant_key(root, ctx), key)}) + "\n"
        return ["secret", "import"]

    def is_made(self, n):
        added = self.ask("vaultd", "status")["entries"] - self.before
        assert added in (0, self.rows)
        return added > 0


class VaultRotate(SecretSet):
    action = "vault.rotate"

    def prepare(self, n):
        self.before = self.ask("vaultd", "status")["root"]["id"]
        return ["vault", "rotate"]

    def is_made(self, n):
        assert [row["state"] for row in self.ask("vaultd", "secret.list")["rows"]] == ["ok"]
        return self.ask("vaultd", "status")["root"]["id"] != self.before


class VaultRecover(SecretSet):
    action = "vault.recover"

    def prepare(self, n):
        self.text = recovery_key_in(self.tower.init_output)
        return ["vault", "recover", "--dev-root-file", self.tower.home / f"root-{n}.key"]

    def is_made(self, n):
        status = self.ask("vaultd", "status")
        assert status["status"] == "ok"
        return status["root"]["source"]["path"].endswith(f"root-{n}.key")


class Approve(Change):
    action, wire = "approval.approve", None

    def __init__(self, site):
        super().__init__(site)
        site.profile["providers"] = [{"name": "echo", "methods": ["POST"], "approve": True}]
        self.tower.reload()

        self.approved = set()

    def look_before_restart(self):
        """An approval is removed once it is used, and by the next governor in any case."""
        with contextlib.closing(sqlite3.connect(self.tower.dir / "state/governor/tower.db")) as db:
            self.approved.update(db.execute(
                "SELECT key FROM record WHERE coalesce(value, 'approved') LIKE '%approved%'"))

    def prepare(self, n):
        self.close()
        self.wire = self.site.start("POST", f"/proxy/echo/of{n}/", body=b"{}")
        [entry] = wait_for(lambda: [each for each in self.ask("governor", "approval.list")[
            "approvals"] if f"/of{n}/" in json.dumps(each)], "the request to be listed")
        self.id = entry["id"]
        return ["approve", self.id]

    def is_made(self, n):
        return (self.id,) in self.approved or any(
            f"/of{n}/" in each.target for each in self.site.provider.requests)

    def close(self):
        if self.wire:
            self.wire.socket.close()


class Allow(Change):
    action = "grant.create"

    def prepare(self, n):
        return ["allow", f"a.{n}.test", f"b.{n}.test", "--operator", "default"]

    def is_made(self, n):
        found = json.dumps(self.ask("governor", "grant.list"))
        assert (f"a.{n}.test" in found) == (f"b.{n}.test" in found)
        return f"a.{n}.test" in found


class GrantRevoke(Change):
    action = "grant.revoke"

    def prepare(self, n):
        self.tower("allow", f"a.{n}.test", "--operator", "default")
        [grant] = [each for each in self.ask("governor", "grant.list")["grants"]
                   if f"a.{n}.test" in json.dumps(each)]
        return ["grant", "revoke", grant["id"]]

    def is_made(self, n):
        return f"a.{n}.test" not in json.dumps(self.ask("governor", "grant.list"))


class TokenCreate(Change):
    action = "token.create"

    def prepare(self, n):
        self.before = len(self.ask("governor", "token.list")["tokens"])
        return ["token", "create", "default"]

    def is_made(self, n):
        return len(self.ask("governor", "token.list")["tokens"]) > self.before


class TokenRevoke(Change):
    action = "token.revoke"

    def prepare(self, n):
        self.tokens = [self.ask("governor", "token.create", operator="trial") for _ in range(2)]
        return ["token", "revoke", "--operator", "trial"]

    def is_made(self, n):
        [status] = {self.status_with(each["token"]) for each in self.tokens}
        return status == 401


class Pin(Change):
    action, services = "pin", ["agent"]

    def __init__(self, site):
        super().__init__(site)
        self.cgroup = Path("/sys/fs/cgroup") / self.tower.home.name
        self.cgroup.mkdir()

    def prepare(self, n):
        return ["pin", self.cgroup, "--allow", f"127.0.0.1:{10000 + n}"]

    def pins(self):
        pins = self.ask("agent", "status")["pins"]
        assert all(pin["state"] == "enforced" for pin in pins)
        return pins

    def is_made(self, n):
        return f"127.0.0.1:{10000 + n}" in json.dumps(self.pins())

    def close(self):
        self.tower("unpin", self.cgroup, check=False)
        self.cgroup.rmdir()


class Unpin(Pin):
    action = "unpin"

    def prepare(self, n):
        if not self.pins():
            self.tower(*super().prepare(n))
        return ["unpin", self.cgroup]

    def is_made(self, n):
        return not self.pins()


CHANGES = [Reload, SecretSet, SecretBind, SecretRemove, SecretImport, VaultRotate, VaultRecover,
           Approve, Allow, GrantRevoke, TokenCreate, TokenRevoke, Pin, Unpin]


def parent_of(pid):
    return int(Path(f"/proc/{pid}/status").read_text().partition("PPid:")[2].split()[0])


def await_service(site, service, old_pid):
    def is_back():
        state = site.tower.status()["services"][service]
        return state["state"] == "running" and state["pid"] != old_pid
    wait_for(is_back, f"{service} to restart")
    wait_for(lambda: site.call("GET", "/v1/x").status == 200, "service to return")


@pytest.mark.parametrize("kind, victim", [
    (kind, victim) for kind in CHANGES for victim in ["command", *kind.services]])
def test_a_change_is_whole_with_its_row_or_absent(own_site, kind, victim):
    tower, outcomes = own_site.tower, set()

    with contextlib.closing(kind(own_site)) as change:
        def rows():
            return tower("log", "--json", "--event", "admin.action").stdout.count(
                f'"action": "{change.action}"')

        expected, each = rows(), 2 if kind is Allow else 1
        for n in itertools.count(1):
            assert n < MOST_WRITES
            command = tower.command(*change.prepare(n))
            if victim == "command":
                killed = kill_command_at(n, command, change.text)
            else:
                with frozen(parent_of(pid := tower.pid(victim))):
                    killed = kill_service_at(n, pid, command, change.text)
                    change.look_before_restart()
                await_service(own_site, victim, killed and pid)
            wait_for(lambda: rows() == expected + each * change.is_made(n),
                     f"the rows to match the change after a kill at write {n}", 10)
            outcomes.add(made := change.is_made(n))
            expected += each * made
            if not killed:
                break
        assert made and rows() == expected
    assert outcomes == {False, True}
    tower("log", "--verify")


def test_a_move_to_postgresql_is_whole_or_can_be_repeated(start, postgres):
    outcomes = set()
    for n in itertools.count(1):
        tower, store = start(), postgres.new_store()
        revoked = tower.token()
        command = ["store", "migrate", store["url"], "--password-file", store["password_file"]]
        killed = kill_command_at(n, tower.command(*command))
        wait_for(lambda: tower("up", "--detach", "governor", check=False).returncode == 0, "up")
        token = wait_for(lambda: tower("token", "create", "default", check=False).stdout.strip(),
                         "the store")
        tower("token", "revoke", revoked)
        outcomes.add(moved := "store:" in (tower.dir / "tower.yaml").read_text())
        assert len(tower.rows(action="store.migrate")) == moved
        if not moved:
            tower(*command)
        assert tower.call("governor", "status")["result"]["store"]["backend"] == "postgresql"
        wait_for(lambda: tower.request("GET", "/proxy/echo/x", token).status == 200, "service")
        assert tower.request("GET", "/proxy/echo/x", revoked).status == 401
        assert len(tower.rows(action="store.migrate")) == len(tower.rows(action="secret.set")) == 1
        tower("log", "--verify")
        tower.down()
        if not killed:
            break
    assert outcomes == {False, True}


def test_init_is_whole_or_can_be_repeated(make_instance):
    outcomes = set()
    for n in itertools.count(1):
        tower = make_instance(init=False)
        command = ["init", "--dev-root-file", tower.root_file]
        killed = kill_command_at(n, tower.command(*command))
        outcomes.add(made := tower("vault", "status", check=False).returncode == 0)
        tower(*command, check=not made)
        tower.configure({})
        tower.up("vaultd", "governor")
        assert len(tower.rows(action="init")) == 1
        tower.down()
        if not killed:
            break
    assert outcomes == {False, True}


def test_no_export_leaves_without_its_row(own_site):
    tower, exports = own_site.tower, 0
    for n in itertools.count(1):
        file = tower.home / f"export-{n}"
        killed = kill_command_at(n, tower.command("secret", "export", "--file", file))
        before, exports = exports, len(tower.rows(action="secret.export"))
        assert file.exists() <= exports - before <= 1
        if not killed:
            break
    assert file.exists()


def test_the_agent_delivers_the_rows_of_commands_that_found_no_governor(own_site):
    tower = own_site.tower
    tower.down("governor")
    tower.set_secret("echo", "later")
    tower.reload()
    tower.up("governor")

    def actions():  # `tower log` would deliver them itself.
        rows = tower.call("governor", "audit.query", event="admin.action")["result"]["rows"]
        return sorted(row["action"] for row in rows[-2:])
    wait_for(lambda: actions() == ["config.reload", "secret.set"], "both rows")
