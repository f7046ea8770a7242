"""Made-up ordinary users. They exist only in the box, whose /etc/passwd and /etc/group are covered
by copies; the machine's own accounts never change."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from support.instance import BIN

ids = itertools.count(41000)


def add_line(database, line):
    """The first call covers the file."""
    assert os.environ.get("TOWER_BOX") == "1"
    copy = Path("/run") / f"box-{database}"
    if not copy.exists():
        shutil.copy(f"/etc/{database}", copy)
        subprocess.run(["mount", "--bind", copy, f"/etc/{database}"], check=True)
    kept = [each for each in copy.read_text().splitlines()
            if each.split(":")[0] != line.split(":")[0]]
    copy.write_text("\n".join([*kept, line]) + "\n")


class Group:
    """With `gid`, it takes the place of a group that the machine has, such as sudo."""

    def __init__(self, name, gid=None):
        self.name, self.gid, self.members = name, next(ids) if gid is None else gid, []
        self.add()

    def add(self, *names):
        self.members += names
        add_line("group", f"{self.name}:x:{self.gid}:{','.join(self.members)}")


class User:
    """Has a group of the same name, and an empty home of mode 0700 in a new folder of `under`."""

    def __init__(self, name, groups=(), under=None):
        self.name, self.groups = name, list(groups)
        self.uid = self.gid = Group(name).gid
        self.folder = Path(tempfile.mkdtemp(prefix="tower-user-", dir=under))
        self.folder.chmod(0o755)
        self.home = self.folder / name
        self.home.mkdir(mode=0o700)
        self.own(self.home)
        add_line("passwd", f"{name}:x:{self.uid}:{self.gid}::{self.home}:/bin/bash")
        for group in self.groups:
            group.add(name)
        self.env = {"HOME": str(self.home), "USER": name, "LOGNAME": name, "LANG": "C.UTF-8",
                    "SHELL": "/bin/bash", "PATH": f"{reachable_bin()}:/usr/local/bin:/usr/bin:/bin"}

    def own(self, path):
        """Gives the user a file, or a whole tree."""
        subprocess.run(["chown", "-hR", f"{self.uid}:{self.gid}", path], check=True)
        return path

    def options(self, env=None, **others):
        """For subprocess.run() and Popen(): as after a login. `env` adds to the variables."""
        return {"user": self.uid, "group": self.gid, "cwd": self.home, "text": True,
                "extra_groups": [self.gid, *(group.gid for group in self.groups)],
                "env": {**self.env, **(env or {})}, **others}

    def run(self, *command, check=True, timeout=120, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        result = subprocess.run([str(word) for word in command], capture_output=True,
                                timeout=timeout, **self.options(**options))
        assert not check or result.returncode == 0, (
            f"{command} as {self.name} exited {result.returncode}:\n{result.stderr}")
        return result

    def command(self, instance, *arguments):
        """`tower` on the instance, whose folder is opened up as a real one would be."""
        instance.home.chmod(0o755)
        return [str(reachable_bin() / "tower"), *instance.command(*arguments)[1:]]

    def tower(self, instance, *arguments, **options):
        return self.run(*self.command(instance, *arguments), **options)

    def sudo_env(self):
        """The environment of a command that this user runs through sudo."""
        return {**os.environ, "SUDO_USER": self.name, "SUDO_UID": str(self.uid),
                "SUDO_GID": str(self.gid)}

    def remove(self):
        shutil.rmtree(self.folder)


def reachable_bin():
    """The programs, also where the checkout lies in a home that others may not enter."""
    folder = Path("/run/box-bin")
    if not folder.exists():
        folder.mkdir()
        subprocess.run(["mount", "--bind", BIN, folder], check=True)
    return folder
