"""`branches` and `delete`, with git at both ends."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.clients import serve_git
from support.waiting import wait_for

PUSH = {"name": "git", "push": ["acme/site"]}
AGENT = {**PUSH, "branches": ["agent/**"]}


class Clone:
    def __init__(self, workdir):
        self.path, self.server = workdir / "clone", workdir / "acme/site.git"
        self.git("init", "--bare", "-b", "main", self.server, cwd=workdir)
        self.git("init", "-b", "main", self.path, cwd=workdir)
        self.commit()
        self.git("push", self.server, "main", "main:other", "main:agent/old")
        self.commit()

    def git(self, *arguments, cwd=None, check=True):
        environment = {"PATH": os.environ["PATH"], "HOME": "/nonexistent"}
        return subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.org",
                               *arguments], cwd=cwd or self.path, env=environment, check=check,
                              capture_output=True, text=True)

    def commit(self, size=10):
        (self.path / "file").write_bytes(os.urandom(size))
        self.git("add", "file")
        self.git("commit", "-m", "Change")

    def refs(self):
        return self.git("show-ref", cwd=self.server).stdout

    def push(self, runtime, *refspecs):
        """What git says if the push fails, in which case nothing has changed; else None."""
        before = self.refs()
        result = self.git("-c", f"http.extraHeader=Authorization: Bearer {runtime.token}", "push",
                          f"{runtime.tower.url}/proxy/git/acme/site.git", *refspecs, check=False)
        assert (result.returncode == 0) == (self.refs() != before), result.stderr
        return result.stderr if result.returncode else None


@pytest.fixture
def clone(tower, api, workdir):
    api.root, api.fallback = str(workdir), serve_git
    tower.config["providers"]["git"] = tower.config["providers"]["plain"] | {"preset": "github-git"}
    return Clone(workdir)


@pytest.mark.parametrize("size", [10, 5_000_000])
def test_a_push_reaches_only_the_listed_branches(govern, clone, size):
    runtime = govern(AGENT)
    clone.commit(size)
    assert "may not push to refs/heads/main" in clone.push(runtime, "main")
    assert "refs/heads/agents" in clone.push(runtime, "main:agent/a", "main:agents")
    assert "refs/tags/agent/v1" in clone.push(runtime, "main:refs/tags/agent/v1")
    assert clone.push(runtime, "main:agent/a/b") is None
    assert runtime.rows(verdict="allow", branch="refs/heads/agent/a/b")


def test_a_deletion_needs_a_rule_that_says_so(govern, clone):
    runtime = govern(PUSH)
    assert "delete: true" in clone.push(runtime, ":other")
    assert runtime.rows(verdict="deny")[0]["deletion"] == "refs/heads/other"
    assert clone.push(runtime, "main") is None

    runtime.change(providers=[PUSH, {**AGENT, "delete": True}])
    assert "may not delete refs/heads/other" in clone.push(runtime, ":other", ":agent/old")
    assert clone.push(runtime, ":agent/old") is None


def test_a_branch_can_be_denied_or_held(govern, tower, clone):
    runtime = govern(PUSH, {"name": "git", "push": ["**"], "branches": ["other"], "deny": True},
                     {**PUSH, "branches": ["main"], "approve": True})
    assert "denied by the rule" in clone.push(runtime, "main:other")
    assert clone.push(runtime, "main:free") is None
    with ThreadPoolExecutor() as pool:
        result = pool.submit(clone.push, runtime, "main")
        held, = wait_for(lambda: json.loads(tower("approvals", "--json").stdout), "an approval")
        tower("approve", held["id"])
    assert held["branch"] == "refs/heads/main" and result.result() is None


def test_a_push_of_many_tags_passes(govern, clone):
    head = clone.git("rev-parse", "HEAD").stdout.strip()
    (clone.path / ".git/packed-refs").write_text(
        "".join(f"{head} refs/tags/v{number:04}\n" for number in range(3000)))
    assert clone.push(govern({**PUSH, "branches": ["refs/tags/v*"]}), "--tags") is None


def test_explain_and_suggest_know_branches(govern, clone):
    runtime = govern(AGENT)

    def verdict(*flags):
        return runtime.json("explain", "/proxy/git/acme/site", *flags)["verdict"]

    assert verdict("--branch", "agent/a") == "allow"
    assert verdict("--branch", "main") == verdict("--delete", "agent/a") == "deny"
    assert clone.push(runtime, "main") and clone.push(runtime, ":other")
    assert "# - {name: git" in runtime.command("suggest").stdout
    assert len(runtime.take_suggestions()) == 2
    assert clone.push(runtime, "main") is None and clone.push(runtime, ":other") is None
    assert verdict("--delete", "main") == "deny"
