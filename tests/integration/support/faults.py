"""Accidents that befall Tower's programs: pauses, slow and full disks, kills and a wrong clock."""

import contextlib
import os
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

from support.instance import REPOSITORY
from support.waiting import wait_for

TOOLS = REPOSITORY / "build/faults"
KILLED = 9


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def frozen_disk(*pids):
    """Each write to a database, and each flush, hangs until the end of the block."""
    calls = "pwrite64,fsync,fdatasync"
    with subprocess.Popen(["strace", "-qqf", "-o/dev/null", f"-etrace={calls}",
                           f"-einject={calls}:delay_enter=60s",
                           *(f"-p{pid}" for pid in pids)]) as tracer:
        try:
            wait_for(lambda: all(f"TracerPid:\t{tracer.pid}" in each.read_text() for pid in pids
                                 for each in Path(f"/proc/{pid}/task").glob("*/status")), "strace")
            yield
        finally:
            tracer.kill()


@contextlib.contextmanager
def small_disk(folder, size):
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=755", "tmpfs", folder],
                   check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def filled(folder):
    ballast = folder / "ballast"
    with open(ballast, "wb", buffering=0) as file:
        free = os.statvfs(ballast)
        with contextlib.suppress(OSError):
            os.posix_fallocate(file.fileno(), 0, free.f_bavail * free.f_frsize)
    try:
        yield
    finally:
        ballast.unlink()


def kill_command_at(number, command, text=""):
    """Kills it at that write. False if it has succeeded with fewer."""
    done = subprocess.run([TOOLS / "kill-at-write", str(number), "--", *command], input=text,
                          capture_output=True, text=True, timeout=120)
    assert done.returncode in (0, KILLED), done.stderr
    return done.returncode == KILLED


def kill_service_at(number, pid, command, text=""):
    """The same for the service that carries the command out."""
    with subprocess.Popen([TOOLS / "kill-at-write", str(number), str(pid)],
                          stdout=subprocess.PIPE) as killer:
        assert killer.stdout.readline()
        done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=120)
        killer.terminate()
    assert KILLED == killer.returncode or done.returncode == 0, done.stderr
    return killer.returncode == KILLED


class Clock:
    """The wall clock of an instance's services, from their next start on."""

    def __init__(self, instance):
        self.file, wrappers = instance.home / "clock-shift", instance.home / "bin"
        self.file.write_bytes(bytes(8))
        wrappers.mkdir()
        for program in instance.bin.iterdir():
            if program.name == "tower":  # It starts the programs that lie beside it.
                shutil.copy(program, wrappers)
                continue
            (wrappers / program.name).write_text(
                f"#!/bin/sh\nexport CLOCK_SHIFT_FILE={self.file}\n"
                f"LD_PRELOAD={TOOLS}/shifted-clock.so ASAN_OPTIONS=verify_asan_link_order=0 "
                f'exec {program} "$@"\n')
            (wrappers / program.name).chmod(0o755)
        instance.bin = wrappers

    def shift(self, seconds):
        with open(self.file, "r+b", buffering=0) as file:
            file.write(struct.pack("q", seconds))

    @contextlib.contextmanager
    def shifted(self, seconds):
        self.shift(seconds)
        try:
            yield
        finally:
            self.shift(0)


def last_for(seconds):
    """Here the length of time is the fault itself."""
    time.sleep(seconds)
