"""The manual's commands and examples, run as they are written."""

import re
import subprocess

import pytest

from support.instance import REPOSITORY, SECRET
from support.network import add_host_name
from support.provider import Provider

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])

# A mount namespace in which installing leaves no trace, the test's authority is a system root, and
# `claude` stands for an agent.
FRESH_HOST = r"""
    export HOME=/home/newcomer PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
    mount --bind "$CLONE" /mnt
    LAYERS=$(mktemp -d -p /run)
    mount -t tmpfs tmpfs "$LAYERS"
    for folder in /etc /usr /var /root; do
        mkdir -p "$LAYERS/upper$folder" "$LAYERS/work$folder"
        mount -t overlay overlay $folder \
            -o "lowerdir=$folder,upperdir=$LAYERS/upper$folder,workdir=$LAYERS/work$folder"
    done
    rm -rf /etc/tower /var/lib/tower /root/tower.key
    cat /run/box-hosts >/etc/hosts
    cat "$AUTHORITY" >>/etc/ssl/certs/ca-certificates.crt
    printf '#!/bin/sh\ncurl -sS -u "$ANTHROPIC_AUTH_TOKEN:" $ANTHROPIC_BASE_URL/agent >note\n' \
        >/usr/local/bin/claude
    chmod 755 /usr/local/bin/claude
    mount -t tmpfs -o mode=755 tmpfs /home
    install -d -m 777 ~/project
    cd /mnt
    sudo() { if [ "$2" = secret ]; then "$@" <<<"$KEY"; else "$@"; fi; }
    trap 'tower down' EXIT
"""
AGAIN = "sudo tower run -- claude"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_a_newcomer_follows_the_readme_then_backs_up_and_restores(remote, authority):
    commands = "".join(blocks(REPOSITORY / "README.md", "sh"))
    commands, this_test = re.subn(r"sudo make test .*", "", commands)
    restoring = "".join(blocks(REPOSITORY / "docs/operations.md", "sh"))
    assert this_test == 1 and "tar" in restoring

    with Provider(remote, authority, "api.anthropic.com", 443) as server:
        add_host_name("example.com", remote.address)
        contexts = {name: authority.server_context(name) for name in (server.name, "example.com")}
        server.tls.sni_callback = lambda peer, name, _: setattr(peer, "context", contexts[name])
        result = subprocess.run(
            ["unshare", "--mount", "bash", "-ec", FRESH_HOST + commands + restoring + AGAIN],
            env={"CLONE": REPOSITORY, "AUTHORITY": authority.certificate, "KEY": SECRET},
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)

    assert result.returncode == 0, result.stdout + result.stderr
    assert [(each.target, each.headers["x-api-key"]) for each in server.requests] == [
        ("/v1/models", SECRET), ("/agent", SECRET), ("/", None), ("/agent", SECRET)]
    assert "All four assertions held" in result.stdout and "\nrefused\n" in result.stdout
    assert "tower allow example.com --operator default --for 1h" in result.stderr
    assert SECRET not in result.stdout + result.stderr


@pytest.mark.parametrize("page", ["README.md", "docs/configuration.md"])
def test_the_example_configuration_is_valid(instance, page):
    (example,) = blocks(REPOSITORY / page, "yaml")
    (instance.dir / "tower.yaml").write_text(example)
    assert instance("check").stderr == ""


def test_every_link_leads_somewhere():
    links = [(page, *target.partition("#")[::2]) for page in PAGES
             for target in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())]
    assert len(links) > 50
    broken = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or anchor and anchor not in anchors(target):
            broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
