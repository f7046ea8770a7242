"""Real git against git's own server. Remotes keep their real URLs."""

import base64
import os
import subprocess

import pytest

from support.clients import secret_of, serve_git

IDENTITY = "-c user.name=Agent -c user.email=agent@example.test"

# Past 1 MiB git sends a pack in chunks.
COMMIT = f"head -c 3000000 /dev/urandom >large; git add large; git {IDENTITY} commit -qm large"


def git(*arguments):
    return subprocess.run(["git", *IDENTITY.split(), *arguments], check=True, capture_output=True,
                          text=True, env={"PATH": os.environ["PATH"]}).stdout.strip()


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """With enough branches that git compresses its request."""
    source = tmp_path_factory.mktemp("source")
    git("init", "-b", "main", source)
    for number in range(30):
        git("-C", source, "commit", "--allow-empty", "-m", str(number))
        git("-C", source, "branch", f"b{number}")
    return source


@pytest.fixture
def repositories(world, source, tmp_path):
    """acme/site and acme/other."""
    for name in "site", "other":
        git("clone", "--bare", source, tmp_path / f"acme/{name}.git")
    for server in world.git, world.secure, world.plain:
        server.root, server.fallback = tmp_path, serve_git
    return tmp_path / "acme"


@pytest.mark.parametrize("remote_url", ["{url}/acme/site.git", "git@git.test:acme/site.git"])
def test_clone_and_push_with_an_injected_credential(world, repositories, remote_url):
    url = remote_url.format(url=world.git.url)
    pushed = world.run(f"git clone -q {url}; cd site; {COMMIT}; git push -q; git rev-parse HEAD")

    assert git("-C", repositories / "site.git", "rev-parse", "main") == pushed.stdout.strip()
    pair = base64.b64encode(f"x-access-token:{secret_of('git')}".encode()).decode()
    headers = [request.headers for request in world.git.requests]
    assert {each["Authorization"] for each in headers} == {f"Basic {pair}"}
    assert any(each["Content-Encoding"] == "gzip" for each in headers)
    assert any(each["Transfer-Encoding"] == "chunked" for each in headers)
    assert "twr_" not in (world.workdir / "site/.git/config").read_text()


def test_a_push_to_another_repository_is_refused_in_words_that_git_shows(world, repositories):
    before = git("-C", repositories / "other.git", "rev-parse", "main")
    result = world.run(f"git clone -q {world.git.url}/acme/other.git; cd other; {COMMIT}; git push",
                       check=False)

    assert result.returncode != 0 and "remote: capability_denied" in result.stderr
    assert git("-C", repositories / "other.git", "rev-parse", "main") == before
    assert not any("receive-pack" in request.target for request in world.git.requests)


@pytest.mark.parametrize("path", ["other.git/git-receive-pack", "other.git/git-receive-%70ack",
                                  "site.git/../other.git/git-receive-pack",
                                  "other.git/git-receive-pack?/acme/site.git/git-receive-pack"])
def test_a_push_that_skips_the_advertisement_is_refused_too(world, path):
    token = world.tower.token()
    assert world.tower.request("POST", f"/proxy/git/acme/{path}", token).status in (400, 403)
    assert world.tower.request("POST", "/proxy/git/acme/site/git-receive-pack", token).status == 200
    assert len(world.git.requests) == 1


def test_a_sandbox_operator_clones_and_pushes_to_nothing(world, repositories):
    result = world.run(f"git clone {world.git.url}/acme/site.git; cd site; {COMMIT};"
                       "git push origin HEAD:refs/heads/main", operator="trial")

    assert "empty repository" in result.stderr and "[new branch]" in result.stderr
    assert "remote: This push is synthetic" in result.stderr
    assert world.git.requests == []


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_a_host_on_the_connect_list_is_cloned_without_a_credential(world, repositories, scheme):
    world.run(f"GIT_SSL_CAINFO=$PWD/ca.pem git clone -q {scheme}://upstream.test/acme/site.git")

    requests = world.secure.requests if scheme == "https" else world.plain.requests
    assert (world.workdir / "site/.git/packed-refs").exists()
    assert requests and not any("uthorization" in str(request.headers) for request in requests)
    assert world.rows(verdict="deny") == []
