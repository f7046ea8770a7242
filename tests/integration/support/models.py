"""A runtime that calls model APIs, by hand and through their SDKs."""

import json
import os
import shutil
import subprocess

from support.clients import SCRIPTS
from support.runtime import Runtime
from support.waiting import wait_for

PRESETS = ["anthropic", "openai", "gemini"]
HELLO = [{"role": "user", "content": "Hello"}]
FIGURES = ["input_tokens", "cache_read_tokens", "output_tokens", "estimated_tokens"]


class Caller(Runtime):
    def sdk(self, expression, **values):
        """What a JavaScript expression gives, or {status, error}. `$name` stands for a value."""
        for name, value in values.items():
            expression = expression.replace(f"${name}", json.dumps(value))
        variables = json.loads(self.command("env", "--json").stdout)
        result = subprocess.run([shutil.which("node"), SCRIPTS / "evaluate.js", expression],
                                env={"PATH": os.environ["PATH"], **variables}, text=True,
                                capture_output=True, timeout=120)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout.splitlines()[-1])["value"]

    def begin(self, path, body, *headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        if not any(header.startswith("Content-Type") for header in headers):
            headers += ("Content-Type: application/json",)
        return self.start("POST", f"/proxy{path}", *headers, body=body)

    def post(self, path, body, *headers):
        with self.begin(path, body, *headers) as wire:
            return wire.reply()

    def verdict(self, path, body, *headers):
        """`ok`, or the code of the refusal."""
        return self.post(path, body, *headers).headers.get("Tower-Error", "ok")

    def usage(self, calls):
        """The answer of `tower usage`, once it has counted that many calls."""
        def counted():
            usage = self.json("usage")
            return sum(row["requests"] for row in usage["usage"]) == calls and usage
        return wait_for(counted, f"{calls} calls in `tower usage`")

    def spent(self, calls):
        """What counts against the budget."""
        return self.usage(calls)["operators"][0]["tokens_today"]

    def figures(self, calls):
        rows = self.usage(calls)["usage"]
        return [sum(row[name] for row in rows) for name in FIGURES]

    def take_suggestions(self):
        """Adds every rule that `tower suggest` proposes, also those in comments."""
        proposals = [each for each in self.json("suggest") if "rule" in each]
        for each in proposals:
            self.profile.setdefault(each["section"], []).append(each["rule"])
        self.tower.reload()
        return [each["rule"] for each in proposals]


def form(*fields):
    """(body, header) for (name, value) pairs. The field `file` is sent as a file."""
    parts = b"".join(b'--edge\r\nContent-Disposition: form-data; name="%s"%s\r\n\r\n%s\r\n'
                     % (name.encode(), b'; filename="f"' * (name == "file"), value)
                     for name, value in fields)
    return parts + b"--edge--\r\n", "Content-Type: multipart/form-data; boundary=edge"
