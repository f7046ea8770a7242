"""A run whose programs ignore the proxy variables."""

import json
import shlex
import shutil
from pathlib import Path

from support.sandbox import PYTHON, Sandbox


class Run(Sandbox):
    def __init__(self, instance, workdir, *flags):
        shutil.copy(Path(__file__).with_name("dial.py"), workdir)
        super().__init__(instance, workdir, *flags)
        self.tower = instance
        self.id = instance.rows(event="run.started")[-1]["sandbox"]

    @staticmethod
    def command(*order):
        return shlex.join([PYTHON, "-IS", "dial.py", json.dumps(order)])

    def do(self, *order):
        """Calls a function of dial.py."""
        outcome = self(self.command(*order))
        assert outcome.returncode == 0, outcome.stderr
        return json.loads(outcome.stdout)

    def stand_in(self, name):
        return self.do("look_up", name, "4")["addresses"][0]

    def rows(self, **fields):
        return self.tower.rows(sandbox=self.id, **fields)

    def wait_rows(self, **fields):
        return self.tower.wait_rows(sandbox=self.id, **fields)


def follow_fix(instance, summary):
    """Runs the first `tower allow` that a summary advises."""
    words = shlex.split(next(line for line in summary.splitlines() if " allow " in line))
    instance(*words[words.index("allow"):])
