import shutil
from pathlib import Path

import pytest

from support.desk import Developer
from support.instance import REPOSITORY

PREFIX = ".npm-global"


@pytest.fixture(scope="module")
def dev(desk):
    """Has the four agents in their home, as after `npm install --global` with a prefix."""
    dev = Developer(desk)
    packages = dev.home / PREFIX / "lib/node_modules"
    dev.sh(f"mkdir -p {packages.parent}")
    shutil.copytree(REPOSITORY / "tests/agents/node_modules", packages, symlinks=True,
                    ignore=shutil.ignore_patterns(".bin"))
    dev.own(packages)
    node = Path(shutil.which("node"))
    dev.env["PATH"] = f"{dev.home / PREFIX}/bin:{dev.env['PATH']}:{node.parent}"
    dev.run("npm", "rebuild", "--global", "--offline", "--prefix", dev.home / PREFIX,
            "@anthropic-ai/claude-code", "@google/gemini-cli", "@openai/codex", "opencode-ai")
    yield dev
    dev.remove()


@pytest.fixture
def forge(desk, dev, tmp_path):
    """The remote of a new project, which also gives each test a new kept home."""
    repository = desk.make_repository(tmp_path)
    dev.project = Path(dev.sh("mktemp -d ~/project-XXXXXX").strip())
    dev.sh(f"git init -q -b main; echo old >file; git add .; git commit -qm first;"
           f"git remote add origin {desk.forge.url}/acme/site.git", cwd=dev.project)
    desk.api.requests.clear()
    return repository
