import pytest

from support.postgres import Postgres


@pytest.fixture(scope="module")
def postgres(authority):
    with Postgres(authority) as server:
        yield server


@pytest.fixture
def start(make_instance, provider):
    """Gives a function that starts a standard instance with more top-level settings, and more
    keys in its profile."""
    def start_with(instance=None, profile=None, services=("vaultd", "governor", "gateway"),
                   **settings):
        instance = instance or make_instance()
        config = {**instance.standard_config(provider), **settings}
        config["profiles"]["coding"].update(profile or {})
        instance.configure(config)
        instance.up(*services)
        instance.set_secret("echo", "sk-test")
        return instance
    return start_with
