import pytest


@pytest.fixture
def dev(dev):
    """Their project is a repository with one commit and the branch `other`."""
    dev.sh("git config --global init.defaultBranch main; git init -q; echo one >file; git add .;"
           "git commit -qm first; git branch other", cwd=dev.project)
    return dev
