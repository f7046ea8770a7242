"""`tower run` without sudo: who may, and that they gain nothing by it."""

import json

import pytest

from support.instance import SECRET, Instance
from support.provider import Provider
from support.users import Group, User

CALL = 'curl -s $TOWER_GATEWAY/proxy/echo/ -H "Authorization: Bearer $NAIVE_RUNTIME_TOKEN"'


@pytest.fixture(scope="module")
def site(remote, authority):
    site = Instance()
    site.ann = User("ann", groups=[Group("lab")])
    try:
        with Provider(remote, authority, "provider.test") as site.provider:
            config = site.standard_config(site.provider)
            config["operators"]["default"]["users"] = ["ann"]
            site.configure(config)
            site.up()
            site.set_secret("echo", SECRET)
            yield site
    finally:
        site.destroy()
        site.ann.remove()


def test_a_listed_user_runs_as_themselves(site):
    project = site.ann.home / "project"
    site.ann.run("mkdir", project)
    result = site.ann.tower(site, "run", "sh", "-c", f"id -un >me; {CALL}", cwd=project)
    assert json.loads(result.stdout)["target"] == "/base/" and result.stderr == ""
    assert (project / "me").read_text() == "ann\n"
