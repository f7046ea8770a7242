"""Tests that leave the instance as they found it share one."""

import pytest

from support.instance import Instance
from support.provider import Provider


@pytest.fixture(scope="module")
def shared(remote, authority):
    instance = Instance()
    try:
        with Provider(remote, authority, "provider.test") as provider:
            instance.start_standard(provider)
            instance.provider = provider
            yield instance
    finally:
        instance.destroy()


@pytest.fixture
def run(shared, workdir):
    """run(COMMAND, FLAG...), where COMMAND is a list of words or a shell script."""
    def run(command, *flags, **options):
        words = ["sh", "-c", command] if isinstance(command, str) else command
        options.setdefault("cwd", workdir)
        return shared("run", *flags, "--", *words, **options)
    return run
