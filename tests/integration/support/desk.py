"""An instance with the starter's providers and a git forge, and developers who may use it."""

import contextlib
import itertools
import subprocess

from support.clients import secret_of, serve_git
from support.instance import Instance
from support.model import serve_model
from support.provider import Provider
from support.users import Group, User

MODELS = ["anthropic", "claude-subscription", "openai", "gemini"]
IDENTITY = '[user]\n\tname = Test Developer\n\temail = dev@example.test\n'
numbers = itertools.count()


class Developer(User):
    """Has an identity for git, and the folder ~/project."""

    def __init__(self, desk):
        super().__init__(f"dev{next(numbers)}", groups=[desk.group])
        self.instance = desk.tower
        self.project = self.home / "project"
        self.sh("mkdir project")
        self.write(".gitconfig", IDENTITY)

    def sh(self, script, **options):
        """On the host."""
        return self.run("sh", "-ec", script, **options).stdout

    def write(self, name, text, mode=0o644):
        self.run("sh", "-ec", 'mkdir -p "${0%/*}"; cat >"$0"; chmod "$1" "$0"', self.home / name,
                 f"{mode:o}", input=text)
        return self.home / name

    def boxed(self, command, *flags, **options):
        """In `tower run`, from the project. `command` is a list of words or a shell script."""
        words = ["bash", "-ec", command] if isinstance(command, str) else command
        options.setdefault("cwd", self.project)
        return self.tower(self.instance, "run", *flags, "--", *words, **options)

    def start(self, script, *flags):
        """A run that has printed a line, and goes on until its input ends."""
        process = subprocess.Popen(
            self.command(self.instance, "run", *flags, "--", "sh", "-ec", script),
            **self.options(cwd=self.project, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert process.stdout.readline()
        return process

    @property
    def kept_home(self):
        (home,) = self.home.glob(".local/state/tower/projects/project-*/home")
        return home


class Desk(contextlib.ExitStack):
    """The operator `default` has every key but a subscription's, `subscriber` only that one, and
    `newcomer` none. `lonely` has no provider, and `roots` no user."""

    def __init__(self, remote, authority):
        super().__init__()
        self.api = self.enter_context(Provider(remote, authority, "api.test"))
        self.forge = self.enter_context(Provider(remote, authority, "git.test"))
        self.api.fallback, self.forge.fallback = serve_model, serve_git
        self.group = Group("developers")
        self.tower = Instance()
        self.callback(self.tower.destroy)

    def start(self):
        trust = {"ca_file": str(self.api.authority.certificate)}
        providers = {name: {"preset": name, "url": f"{self.api.url}/{name}", **trust}
                     for name in MODELS}
        providers["git"] = {"preset": "github-git", "url": self.forge.url, **trust}
        operators = {name: {"company": "acme", "tenant_user": name, "agent_profile": "coding",
                            "environment": "production", "users": ["@developers"]}
                     for name in ("default", "subscriber", "newcomer", "lonely", "roots")}
        operators["lonely"]["agent_profile"] = "none"
        del operators["roots"]["users"]
        self.tower.configure({
            "providers": providers, "operators": operators,
            "profiles": {"coding": {"providers": [*MODELS, {"name": "git", "push": ["acme/site"]}]},
                         "none": {}}})
        self.tower.up()
        for name in providers:
            operator = "subscriber" if name == "claude-subscription" else "default"
            self.tower.set_secret(name, secret_of(name), operator)

    def make_repository(self, root):
        """acme/site on the forge, empty."""
        self.forge.root = root
        path = root / "acme/site.git"
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
        return path
