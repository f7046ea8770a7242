import http.client
import itertools
import json
import os
import shutil
import socket

import pytest

from support.instance import SECRET
from support.postgres import Postgres
from support.users import Group

numbers = itertools.count()


class Run:
    """A run as the governor knows it. The test is its keeper, and calls through its listener."""

    def __init__(self, tower, operator="default", user="ann", program="agent", uid=41000):
        self.tower, self.id = tower, f"{next(numbers):012x}"
        with socket.create_server(("127.0.0.1", 0)) as listener, \
                socket.socket(socket.AF_UNIX) as gateway:
            self.port = listener.getsockname()[1]
            gateway.connect(str(tower.socket_path("gateway")))
            call = {"id": 1, "method": "listener.add", "params": {"sandbox": self.id}}
            socket.send_fds(gateway, [json.dumps(call).encode() + b"\n"], [listener.fileno()])
            assert "result" in json.loads(gateway.makefile().readline())
        self.token = self.call("run.begin", operator=operator, user=user, uid=uid,
                               program=program, workdir="/work/site")["result"]["token"]

    def call(self, method, **params):
        return self.tower.call("governor", method, sandbox=self.id, **params)

    def send(self, method, target, token=None):
        """Gives the refusal's code, or else the status. The body is left in `said`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        header = "Proxy-Authorization" if method == "CONNECT" else "Authorization"
        connection.request(method, target, headers={header: f"Bearer {token or self.token}"})
        reply = connection.getresponse()
        self.said = "" if (method, reply.status) == ("CONNECT", 200) else reply.read().decode()
        connection.close()
        return reply.getheader("Tower-Error") or reply.status

    def ends(self):
        return self.tower.rows(event="run.ended", sandbox=self.id)


@pytest.fixture
def begin():
    return Run


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def office(request, instance, provider, make_user):
    """ann uses `default`, bob by his group `secretive`, cat is an admin by hers, and dan is a
    stranger. POST /proxy/echo/chat costs 80 tokens in and 40 out."""
    instance.ann, instance.dan = make_user("ann"), make_user("dan")
    instance.bob = make_user("bob", groups=[Group("lab")])
    instance.cat = make_user("cat", groups=[Group("secops")])
    # Where all can read it, as `explain --file` must.
    ca_file = shutil.copy(provider.authority.certificate, instance.home)
    os.chmod(ca_file, 0o644)
    config = json.loads(json.dumps({"admins": ["@secops"], **instance.standard_config(provider)})
                        .replace(str(provider.authority.certificate), ca_file))
    if getattr(request, "param", None) == "postgresql":
        config["store"] = request.getfixturevalue("postgres").new_store()
    operators = config["operators"]
    operators["secretive"] = {**operators["default"], "company": "hush", "users": ["@lab"]}
    operators["default"]["users"] = ["ann"]
    instance.configure(config)
    instance.up()
    for operator in "default", "secretive":
        instance.set_secret("echo", SECRET, operator)
    provider.routes["/base/chat"] = lambda exchange: exchange.reply(
        {"usage": {"prompt_tokens": 80, "completion_tokens": 40}})
    return instance
