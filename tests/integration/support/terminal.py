"""An interactive shell on a pseudo-terminal, driven as a person would drive it."""

import fcntl
import os
import re
import select
import struct
import subprocess
import termios
import time

from support.waiting import wait_for

PROMPT = "outer> "


class Terminal:
    def __init__(self, cwd, rows=24, columns=80, **options):
        self.master, self.slave = os.openpty()
        self.resize(rows, columns)
        self.unread = ""
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "--noediting", "+o", "history", "-i"], cwd=cwd,
            stdin=self.slave, stdout=self.slave, stderr=self.slave,
            env={"PATH": "/usr/bin:/bin", "PS1": PROMPT, "TERM": "xterm", "LANG": "C.UTF-8"},
            **options)
        self.expect(PROMPT)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.slave)

    def wait_raw(self):
        wait_for(lambda: not self.modes()[3] & termios.ICANON, "the terminal to be raw")

    def type(self, keys):
        os.write(self.master, keys.encode())

    def expect(self, pattern, timeout=30):
        """Returns all that was printed up to the end of the match."""
        deadline = time.monotonic() + timeout
        while not (match := re.search(pattern, self.unread)):
            ready = select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0]
            assert ready, f"waited for {pattern!r}, saw {self.unread!r}"
            self.unread += os.read(self.master, 65536).decode(errors="replace")
        seen, self.unread = self.unread[:match.end()], self.unread[match.end():]
        return seen

    def collect(self):
        """Adds to `unread` what has been printed so far."""
        while select.select([self.master], [], [], 0)[0]:
            self.unread += os.read(self.master, 65536).decode(errors="replace")

    def command(self, line):
        """Runs a line in the shell and returns what it printed."""
        self.type(line + "\n")
        self.expect("\n")
        return self.expect(PROMPT).removesuffix(PROMPT)

    def hang_up(self):
        if self.master is not None:
            os.close(self.master)
            os.close(self.slave)
            self.master = None
        self.shell.wait(30)
