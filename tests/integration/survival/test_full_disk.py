"""Changes on a disk with no room."""

import json

import pytest

from support.faults import filled, small_disk
from support.instance import SECRET
from support.waiting import wait_for


@pytest.fixture
def tower(make_instance, provider):
    instance = make_instance(init=False)
    with small_disk(instance.dir / "state", "16m"):
        instance("init", "--dev-root-file", instance.root_file)
        instance.start_standard(provider)
        yield instance
        instance.down()


def status(tower, token):
    return tower.request("GET", "/proxy/echo/x", token).status


def use_up_the_logs_room(tower, token):
    wait_for(lambda: status(tower, token) == 403, "the log to be full", 60)


@pytest.mark.parametrize("restart", ["while full", "with room"])
def test_a_revocation_holds_until_it_is_stored(tower, restart):
    token, bystander = tower.token(), tower.token()
    with filled(tower.dir / "state"):
        use_up_the_logs_room(tower, token)
        said = tower("token", "revoke", token, check=False).stderr
        assert "is revoked on this host, and will be stored" in said
        if restart == "while full":
            tower.down("governor")
    if restart == "with room":
        tower.kill("governor")
    tower.up()
    wait_for(lambda: status(tower, bystander) == 200, "service to return")
    assert status(tower, token) == 401
    assert len(tower.wait_rows(action="token.revoke")) == 1
    tower.kill("governor")
    wait_for(lambda: status(tower, token) == 401, "the token to stay dead")
    assert len(tower.rows(action="token.revoke")) == 1


def test_other_changes_are_whole_or_absent(tower, provider):
    token, export = tower.token(), tower("secret", "export").stdout
    with filled(tower.dir / "state"):
        use_up_the_logs_room(tower, token)
        for command, text in [(["secret", "set", "echo", "--operator", "default"], "new"),
                              (["secret", "import"], export),
                              (["allow", "late.test", "--operator", "default"], "")]:
            refused = tower(*command, input=text, check=False)
            assert refused.returncode != 0 and "full" in refused.stderr, refused.stderr
        tower.config["audit"] = {"max_size": "8MiB"}
        tower.reload()  # That is how the room is won back, so it must work.

    wait_for(lambda: status(tower, token) == 200, "service to return")
    assert provider.requests[-1].headers["Authorization"] == f"Bearer {SECRET}"
    assert json.loads(tower("grant", "list", "--json").stdout) == []
    actions = [row["action"] for row in tower.rows(event="admin.action")]
    assert [actions.count(each) for each in
            ("secret.set", "secret.import", "grant.create", "config.reload")] == [1, 0, 0, 1]
