"""Commands inside `tower run`, and the same commands outside it as a control."""

import json
import subprocess
import textwrap
from dataclasses import dataclass

PYTHON = "/usr/bin/python3"
NOBODY = 65534

SHELL_SERVER = """
import json, subprocess, sys
for line in sys.stdin:
    done = subprocess.run(["sh", "-c", json.loads(line)], stdin=subprocess.DEVNULL,
                          capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout, done.stderr]), flush=True)
"""


@dataclass
class Outcome:
    returncode: int
    stdout: str
    stderr: str


def python(code):
    return [PYTHON, "-c", textwrap.dedent(code)]


def unconfined(command, **options):
    """Runs the command as the sandbox's user, with no sandbox."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    return subprocess.run([str(word) for word in command], user=NOBODY, group=NOBODY,
                          extra_groups=[], capture_output=True, text=True, timeout=120, **options)


class Sandbox:
    """One `tower run` that stays open, and runs shell scripts on request."""

    def __init__(self, instance, workdir, *flags, **options):
        self.process = subprocess.Popen(
            instance.command("run", *flags, "--", *python(SHELL_SERVER)), cwd=workdir, text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        self.summary = None
        self.token = self("cat $NAIVE_RUNTIME_TOKEN_FILE").stdout

    def __call__(self, script):
        print(json.dumps(script), file=self.process.stdin, flush=True)
        answer = self.process.stdout.readline()
        assert answer, f"the sandbox ended: {self.process.stderr.read()}"
        return Outcome(*json.loads(answer))

    def close(self):
        if self.summary is None:
            self.summary = self.process.communicate(timeout=60)[1]
        return self.summary

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
