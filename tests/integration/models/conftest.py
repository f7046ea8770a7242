"""One instance serves a module. Each preset's API is at the root of one scripted server, which
echoes what it has no route for."""

import copy

import pytest

from support.instance import Instance
from support.models import PRESETS, Caller
from support.provider import Provider, echo
from support.waiting import keep_clear_of_midnight


@pytest.fixture(scope="module")
def shared_api(remote, authority):
    with Provider(remote, authority, "models.test") as server:
        yield server


@pytest.fixture
def api(shared_api):
    shared_api.requests.clear()
    shared_api.routes, shared_api.fallback, shared_api.messages = {}, echo, []
    return shared_api


@pytest.fixture(scope="module")
def shared_tower(shared_api):
    upstream = {"url": shared_api.url, "ca_file": str(shared_api.authority.certificate),
                "inject": "none"}
    tower = Instance()
    tower.configure({
        "gateway": {"governor_timeout": "20s"},
        "providers": {"plain": upstream,
                      **{name: {"preset": name, **upstream} for name in PRESETS}},
        "profiles": {}, "operators": {}})
    tower.up()
    yield tower, tower.config
    tower.down()
    logs = "".join(log.read_text(errors="replace") for log in tower.dir.glob("log/*.log"))
    tower.destroy()
    assert "Sanitizer" not in logs and "runtime error" not in logs, logs


@pytest.fixture
def tower(shared_tower):
    keep_clear_of_midnight()
    tower, config = shared_tower
    tower.config = copy.deepcopy(config)
    pids = [tower.pid(name) for name in ("gateway", "governor")]
    yield tower
    assert pids == [tower.pid(name) for name in ("gateway", "governor")], tower.logs()


@pytest.fixture
def govern(tower, api, remote):
    """Gives a function from rules for providers, and a profile's other settings, to a Caller."""
    def make(*rules, environment="production", **profile):
        return Caller(tower, api, remote, {"providers": list(rules or PRESETS), **profile},
                      environment)
    return make
