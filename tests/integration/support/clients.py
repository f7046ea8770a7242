"""What the real clients talk to.

    tower run -- CLIENT --> gateway --> api.test       every preset's API, each under /NAME
                                    --> git.test       git-http-backend
                                    --> upstream.test  ports 443 and 80, on the `connect` list
"""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from support import apis
from support.instance import REPOSITORY, Instance
from support.provider import Provider, echo
from support.waiting import wait_for

SCRIPTS = REPOSITORY / "tests/clients"
PRESETS = ["anthropic", "openai", "gemini", "github", "stripe", "s3"]
PLAIN = ["name", "tools"]  # Providers without a preset.
AWS_KEY_ID = "AKIDEXAMPLE"


def secret_of(provider):
    return f"canary-{provider}-7c1e5a90"


def serve_git(exchange):
    """Runs git's own CGI program on the repositories in `server.root`."""
    seen = exchange.seen
    path, _, query = seen.target.partition("?")
    variables = {
        "PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": exchange.server.root,
        "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "agent", "REQUEST_METHOD": seen.method,
        "PATH_INFO": path, "QUERY_STRING": query,
        "CONTENT_TYPE": seen.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": seen.headers.get("Content-Encoding", ""),
        "GIT_PROTOCOL": seen.headers.get("Git-Protocol", "")}
    output = subprocess.run(["git", "http-backend"], input=seen.body, env=variables,
                            stdout=subprocess.PIPE).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
    exchange.reply(body, int(headers.pop("Status", "200")[:3]), headers)


class World(contextlib.ExitStack):
    def __init__(self, remote, authority):
        super().__init__()
        self.authority = authority
        self.api = self.enter_context(Provider(remote, authority, "api.test"))
        self.git = self.enter_context(Provider(remote, authority, "git.test"))
        self.secure = self.enter_context(Provider(remote, authority, "upstream.test", 443))
        self.plain = self.enter_context(Provider(remote, None, "upstream.test", 80))
        self.tower = Instance()
        self.callback(self.tower.destroy)

    def __enter__(self):
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._start()
            on_failure.pop_all()
        return self

    def _config(self):
        trust = {"ca_file": str(self.authority.certificate)}
        providers = {name: {"preset": name} for name in PRESETS}
        providers |= {name: {"inject": {"header": "X-Key"}} for name in PLAIN}
        for name, provider in providers.items():
            provider.update(url=f"{self.api.url}/{name}", **trust)
        rules = [{"name": name, "methods": ["GET", "POST", "PUT"]} for name in PRESETS]
        tenant = {"company": "acme", "tenant_user": "u1", "agent_profile": "coding"}
        return {
            "region_api": {"url": f"{self.api.url}/region", **trust},
            "providers": {**providers,
                          "git": {"preset": "github-git", "url": self.git.url, **trust}},
            "profiles": {"coding": {
                "region_api": True,
                "providers": [*rules, *PLAIN, {"name": "git", "push": ["acme/site", "o/r"]}],
                "connect": ["upstream.test", {"host": "upstream.test", "port": 80}]}},
            "operators": {"default": {**tenant, "environment": "production"},
                          "trial": {**tenant, "environment": "sandbox"}}}

    def _start(self):
        self.tower.configure(self._config())
        self.tower.up()
        for name in [*PRESETS, *PLAIN, "git"]:
            key_id = f"{AWS_KEY_ID}:" if name == "s3" else ""
            self.tower.set_secret(name, key_id + secret_of(name))

    def begin(self, workdir):
        self.workdir = workdir
        for server in self.api, self.git, self.secure, self.plain:
            server.requests.clear()
            server.routes, server.fallback = {}, echo
        self.api.routes.update(apis.ROUTES)
        self.last_seq = max((row["seq"] for row in self.tower.rows()), default=0)
        shutil.copy(self.authority.certificate, workdir / "ca.pem")

    def rows(self, **fields):
        return [row for row in self.tower.rows(**fields) if row["seq"] > self.last_seq]

    def usage(self, provider, calls):
        """The tokens of the provider's first calls, once their outcomes are in the log."""
        def finished():
            rows = self.rows(provider=provider)[:calls]
            return len(rows) == calls and all(row.get("status") for row in rows) and rows
        rows = wait_for(finished, f"the outcomes of {calls} calls to {provider}")
        return [(row["input_tokens"], row["output_tokens"]) for row in rows]

    def run(self, script, *flags, operator="default", check=True):
        """Runs a shell script inside `tower run`."""
        return self.tower("run", "--operator", operator, *flags, "--", "sh", "-ec", script,
                          cwd=self.workdir, check=check)

    def node(self, command, *flags, **options):
        """The same for `node` or `npm`, wherever this machine has them."""
        prefix = Path(shutil.which("node")).resolve().parents[1]
        mount = [] if prefix.is_relative_to("/usr") else ["--ro", prefix]
        return self.run(f"PATH={prefix}/bin:$PATH; {command}", *mount, *flags, **options)

    def sdk(self, name, operator="default"):
        """What each call in tests/clients/NAME.js gave."""
        result = self.node(f"node {SCRIPTS}/{name}.js", "--ro", SCRIPTS, operator=operator)
        return json.loads(result.stdout)
