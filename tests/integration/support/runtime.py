"""A runtime with an operator, a profile and a token that no other test has."""

import itertools
import json

from support.gateway_site import Site
from support.waiting import wait_for

numbers = itertools.count()


class Runtime(Site):
    def __init__(self, tower, provider, remote, profile, environment="production"):
        """`profile` is a new profile's settings, or a Runtime whose profile this one shares."""
        self.name = f"op{next(numbers)}"
        self.profile_name = profile.profile_name if isinstance(profile, Runtime) else self.name
        tower.config["profiles"].setdefault(self.profile_name, profile)
        tower.config["operators"][self.name] = {
            "company": "acme", "tenant_user": self.name, "agent_profile": self.profile_name,
            "environment": environment}
        tower.reload()
        super().__init__(tower, provider, remote, self.name)

    @property
    def profile(self):
        return self.tower.config["profiles"][self.profile_name]

    def change(self, **settings):
        self.profile.update(settings)
        self.tower.reload()

    def command(self, *arguments, **options):
        """A `tower` command for this operator."""
        return self.tower(*arguments, "--operator", self.name, **options)

    def json(self, *arguments):
        return json.loads(self.command(*arguments, "--json", check=False).stdout)

    def outcome(self, method, target, **options):
        """`ok`, or the code of the refusal."""
        reply = self.call(method, target, **options)
        return "ok" if reply.status == 200 else reply.headers["Tower-Error"]

    def rows(self, **fields):
        rows = map(json.loads, self.command("log", "--json").stdout.splitlines())
        return [row for row in rows if fields.items() <= row.items()]

    def wait_rows(self, **fields):
        return wait_for(lambda: self.rows(**fields), f"a row of {self.name} with {fields}")

    def stream(self, **options):
        """A provider's reply that has begun and never ends."""
        wire = self.start("GET", "/proxy/api/endless", **options)
        assert wire.reply(with_body=False).status == 200
        assert wire.read_chunk() == b"tick"
        return wire


def echoes(tunnel):
    return tunnel.send(b"ping").read(4) == b"ping"


def ticks(stream, provider):
    """Whether the stream delivers what the provider sends from now on."""
    provider.tick.release()
    return stream.read_chunk() == b"tick"
