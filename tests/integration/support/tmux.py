"""A shell in a real terminal program, whose clipboard any program in it may read and write."""

import subprocess

from support.waiting import wait_for

SETTINGS = """\
set -g set-clipboard on
set -g allow-passthrough on
set -g default-terminal screen-256color
"""


class Tmux:
    """Its client sits on a pseudo-terminal, where `outer` sees what tmux lets through."""

    def __init__(self, folder, outer):
        self.socket, self.outer, self.lines = folder / "tmux.socket", outer, 0
        (folder / "tmux.conf").write_text(SETTINGS)
        outer.type(f"exec tmux -S {self.socket} -f {folder}/tmux.conf new 'exec bash --norc'\n")
        outer.wait_raw()
        self.run(":")

    def __call__(self, *arguments, check=True):
        return subprocess.run(["tmux", "-u", "-S", self.socket, *arguments], check=check,
                              capture_output=True, text=True).stdout

    def screen(self, *flags):
        self.outer.collect()
        return self("capture-pane", "-p", "-J", *flags, check=False)

    def expect(self, text):
        try:
            wait_for(lambda: text in self.screen(), f"{text!r} on the screen", timeout=60)
        except AssertionError as error:
            raise AssertionError(f"{error}, which shows:\n{self.screen()}") from None

    def start(self, line):
        self.lines += 1
        self.outer.type(f"clear; {line}; echo; echo done-$(({self.lines}))\r")

    def finish(self):
        self.expect(f"done-{self.lines}\n")

    def run(self, line):
        self.start(line)
        self.finish()

    def clipboard(self):
        return self("show-buffer", check=False)

    def show(self, *names):
        return self("display", "-p", " ".join(f"#{{{name}}}" for name in names)).split()

    def close(self):
        self("kill-server", check=False)
        self.outer.hang_up()
