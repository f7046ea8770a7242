"""The manual's commands and examples, run as they are written."""

import json
import re
import shlex

import pytest

from support.instance import BIN, REPOSITORY, SECRET
from support.model import serve_model
from support.network import add_host_name
from support.newcomer import blocks, follow
from support.provider import Provider

PAGES = sorted([*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/*.md")])

STAND_IN = r"""
    printf '#!/bin/sh\ncurl -sS -u "$ANTHROPIC_AUTH_TOKEN:" $ANTHROPIC_BASE_URL/agent >note\n' \
        >/usr/local/bin/claude
    chmod 755 /usr/local/bin/claude
"""
# The box has no registry, so npm gets the package that the build has fetched.
NPM = r"""
    npm() {
        local packages=$4/lib/node_modules
        as_user mkdir -p $packages/${5%/*}
        cp -a /mnt/tests/agents/node_modules/$5 $packages/$5
        chown -R newcomer: $packages
        as_user npm rebuild --offline "${@:2}"
    }
    git config --global user.name Newcomer
    git config --global user.email newcomer@example.test
"""
# Where the guides begin.
INSTALLED = f"install {shlex.quote(str(BIN))}/* /usr/local/bin\ncd ~/project\n"
INITIALISED = INSTALLED + "sudo tower init --dev-root-file /root/tower.key\n"
RUNNING = INITIALISED + "sudo tower up --detach\n"
CONFIGURATION = "/etc/tower/tower.yaml"


def guide(name, *files):
    """Commands that write a guide's YAML to `files`, followed by the guide's own."""
    page = f"docs/guide-{name}.md"
    writing = [f"install -D -m 644 /dev/stdin {file} <<'END'\n{text}END\n"
               for file, text in zip(files, blocks(page, "yaml"), strict=True)]
    return "".join(writing + blocks(page, "sh")).replace("dev1", "newcomer")


def anchors(page):
    titles = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", page.read_text(), flags=re.S), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.fixture
def internet(remote, authority):
    """One server, as api.anthropic.com and as example.com."""
    with Provider(remote, authority, "api.anthropic.com", 443) as server:
        add_host_name("example.com", remote.address)
        contexts = {name: authority.server_context(name) for name in (server.name, "example.com")}
        server.tls.sni_callback = lambda peer, name, _: setattr(peer, "context", contexts[name])
        yield server


def test_a_newcomer_follows_the_readme_then_backs_up_and_restores(internet, authority):
    main_job, *others = blocks("README.md", "sh")
    installing, this_test = re.subn(r"sudo make test .*", "", others[0])
    restoring = "".join(blocks("docs/operations.md", "sh"))
    assert this_test == 1 and "tar" in restoring

    result = follow(STAND_IN + installing + main_job + "".join(others[1:])
                    + restoring + main_job, authority)
    assert [(each.target, each.headers["x-api-key"]) for each in internet.requests] == [
        ("/agent", SECRET), ("/", None), ("/agent", SECRET)]
    assert "All four assertions held" in result.stdout and "\nrefused\n" in result.stdout
    assert "fix: tower allow example.com --operator default --for 1h" in result.stderr


def test_the_tutorial_ends_in_a_commit_by_a_real_agent(internet, authority):
    internet.fallback = serve_model
    result = follow(NPM + "".join(blocks("docs/tutorial.md", "sh")), authority)
    assert "\nNewcomer: Hi\n" in result.stdout and "\nrefused\n" in result.stdout
    *calls, allowed = internet.requests
    assert {each.headers["x-api-key"] for each in calls} == {SECRET} and allowed.target == "/"


def test_the_guide_to_a_coding_agent(internet, authority):
    tutorial = "sudo tower secret set anthropic --operator default\n"
    project = "as_user mkdir -p deploy/keys\n"
    steps = guide("coding-agent", CONFIGURATION)
    follow(STAND_IN + RUNNING + tutorial + project + steps, authority)
    assert [each.headers["x-api-key"] for each in internet.requests] == [SECRET]


def test_the_guide_to_a_teams_host(internet, authority):
    colleague = "echo dev2:x:40998:40998::/home/dev2:/bin/bash >>/etc/passwd\n"
    result = follow(STAND_IN + INITIALISED + colleague + guide("team", CONFIGURATION), authority)
    assert [each.headers["x-api-key"] for each in internet.requests] == [SECRET]
    assert re.search(r"^newcomer +\d+ of 20000000", result.stdout, re.M)


def test_the_guide_to_ci(internet, authority):
    job = "export ANTHROPIC_API_KEY=$KEY\n" + guide("ci", "~/ci.yaml") + "cat ~/audit.jsonl\n"
    result = follow(STAND_IN + INSTALLED + job, authority)
    assert [each.headers["x-api-key"] for each in internet.requests] == [SECRET]
    rows = [json.loads(line) for line in result.stdout.splitlines() if line.startswith("{")]
    assert [(row["user"], row["exit"]) for row in rows if row["event"] == "run.ended"] == [
        ("newcomer", 0)]


def test_the_guide_to_a_provider_and_a_recipe(remote, authority):
    tool = "ln -s /usr/bin/echo /usr/local/bin/crm-tool\n"
    steps = guide("provider", "/etc/tower/crm.yaml", CONFIGURATION,
                  "~/.config/tower/recipes/crm-tool.yaml")
    with Provider(remote, authority, "api.crm.example", 443) as crm:
        result = follow(RUNNING + tool + steps, authority)
    assert [(each.target, each.headers["Authorization"]) for each in crm.requests] == [
        ("/v2/contacts/7", f"Token {SECRET}")]
    assert re.search(r"--api=http://127.0.0.1:\d+/proxy/crm\n", result.stdout)


def test_the_example_of_saved_flags_is_valid(dev):
    (saved,) = blocks("docs/recipes.md", "yaml")
    dev.write(".config/tower/run.yaml", saved.replace("trial", "default"))
    assert dev.boxed(["echo", "ran"]).stdout == "ran\n"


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
