"""Real gh and git, with GitHub's presets as they are, against one mock under GitHub's names."""

import json
import os
import shutil
import subprocess

import pytest

from support.clients import serve_git
from support.instance import SECRET, Instance
from support.network import add_host_name
from support.provider import Provider

NAMES = ["api.github.com", "github.com", "uploads.github.com", "assets.test"]
REPOSITORY = {"id": "R_1", "name": "site", "owner": {"login": "acme"}, "viewerPermission": "WRITE",
              "defaultBranchRef": {"name": "main"}, "hasIssuesEnabled": True}
IDENTITY = "-c user.name=Agent -c user.email=agent@example.test"


def serve_graphql(exchange):
    call, pulls = json.loads(exchange.seen.body), exchange.server.pulls
    if "createPullRequest" in call["query"]:
        asked = call["variables"]["input"]
        pulls.append({"id": "PR_1", "number": 7, "state": "OPEN", "title": asked["title"],
                      "headRefName": asked["headRefName"], "createdAt": "2026-01-31T12:00:00Z",
                      "url": "https://github.com/acme/site/pull/7"})
        data = {"createPullRequest": {"pullRequest": {key: pulls[0][key] for key in ("id", "url")}}}
    elif "pullRequests(" in call["query"]:
        data = {"repository": {"pullRequests": {"totalCount": len(pulls), "nodes": pulls}}}
    else:
        data = {"repository": REPOSITORY, "repo_000": REPOSITORY, "viewer": {"login": "agent"}}
    exchange.reply({"data": data})


@pytest.fixture(scope="module")
def hub(remote, authority, tmp_path_factory):
    with Provider(remote, authority, NAMES[0], 443) as server:
        for name in NAMES:
            add_host_name(name, remote.address)
        server.tls, server.pulls = authority.server_context(*NAMES), []
        server.root, server.fallback = tmp_path_factory.mktemp("forge"), serve_git
        server.routes = {
            "/graphql": serve_graphql,
            "/user": lambda exchange: exchange.reply({"login": "agent"}),
            "/archive": lambda exchange: exchange.reply(
                status=302, headers={"Location": "https://assets.test/signed"}),
            "/signed": lambda exchange: exchange.reply(b"the archive")}
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", server.root / "acme/site.git"],
                       check=True)
        yield server


@pytest.fixture(scope="module")
def tower(hub, authority):
    """The test authority stands in the gateway's roots, and nowhere in the run."""
    instance = Instance()
    shutil.copy(authority.certificate, instance.dir)
    instance.configure({
        "providers": {"theirs": {"preset": "github"}, "github": {"preset": "github"},
                      "git": {"preset": "github-git"}},
        "profiles": {"coding": {"providers": ["github", {"name": "git", "push": ["acme/site"]}],
                                "connect": ["assets.test"]}},
        "operators": {"default": {"company": "acme", "tenant_user": "u1",
                                  "agent_profile": "coding", "environment": "production"}}})
    try:
        instance("up", "--detach", env={**os.environ, "SSL_CERT_FILE": "ca.pem"})
        for name in "github", "git":
            instance.set_secret(name, SECRET)
        yield instance
    finally:
        instance.destroy()


def run(tower, workdir, script, **options):
    return tower("run", "--", "sh", "-ec", script, cwd=workdir, **options)


def test_api_gets_the_key(tower, hub, workdir):
    assert run(tower, workdir, "gh api user --jq .login").stdout == "agent\n"
    assert hub.requests[-1].headers.get_all("Authorization") == [f"Bearer {SECRET}"]


def test_a_pull_request_is_made_and_listed_in_a_clone(tower, hub, workdir):
    result = run(tower, workdir, f"""
        git clone -q https://github.com/acme/site.git; cd site
        git {IDENTITY} commit -q --allow-empty -m first; git push -q origin HEAD:main
        git checkout -qb topic; git {IDENTITY} commit -q --allow-empty -m second
        git push -qu origin topic
        gh pr create --title 'A change' --body Why; gh pr list""")

    assert "https://github.com/acme/site/pull/7" in result.stdout
    assert "7\tA change\ttopic" in result.stdout
    assert "refused" not in result.stderr
    assert not [each for each in hub.requests if "twr_" in str(each.headers)]


def test_another_allowed_host_gets_tls_and_neither_key_nor_token(tower, hub, workdir):
    script = """gh api archive
        gh api -H "Authorization: token $GITHUB_TOKEN" https://assets.test/signed"""
    assert run(tower, workdir, script).stdout == "the archive" * 2
    assert [each.headers["Authorization"] for each in hub.requests[-2:]] == [None, None]

    refused = run(tower, workdir, "gh api https://unlisted.test/", check=False)
    assert "tower allow unlisted.test --operator" in refused.stderr


def test_a_client_that_insists_on_https_is_told_the_base_url(tower, hub, workdir):
    before = hub.connections
    result = run(tower, workdir, 'curl -sk -u "$GITHUB_TOKEN:" https://api.github.com/',
                 check=False)
    assert "base URL $TOWER_GATEWAY/proxy/github" in result.stderr
    assert " allow " not in result.stderr and hub.connections == before
