import pytest

from support.network import shell


@pytest.fixture
def dev(dev):
    """Their project is a repository with one commit and the branch `other`."""
    dev.sh("git config --global init.defaultBranch main; git init -q; echo one >file; git add .;"
           "git commit -qm first; git branch other", cwd=dev.project)
    return dev


@pytest.fixture
def overlay(dev):
    """Debian 12's kernel reports no changes there, and `make test-kernel` runs such tests on it."""
    dev.sh("mv project lower; mkdir project upper work")
    shell(f"cd {dev.home}; mount -t overlay overlay project "
          "-o lowerdir=lower,upperdir=upper,workdir=work")
    yield
    shell(f"umount -l {dev.project}")
