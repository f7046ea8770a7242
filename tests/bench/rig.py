"""Two cores: one for the proxy under test, one for its clients and its provider."""

import contextlib
import os
import re
import socket
import statistics
import subprocess
import sys
from pathlib import Path

from support.waiting import wait_for

PROXY_CORE, LOAD_CORE = (2 * sorted(os.sched_getaffinity(0)))[:2]  # The VM has only one.
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))
SECONDS = int(os.environ.get("BENCH_SECONDS", 4))


class Group:
    """A cgroup on one core. It accounts for every process and thread that starts in it."""

    def __init__(self, name, core):
        self.path, self.core = Path("/sys/fs/cgroup") / f"bench-{name}", core
        self.path.mkdir(exist_ok=True)

    def enter(self):
        (self.path / "cgroup.procs").write_text("0")
        os.sched_setaffinity(0, {self.core})

    def cpu_microseconds(self):
        return int(re.search(r"usage_usec (\d+)", (self.path / "cpu.stat").read_text())[1])

    @contextlib.contextmanager
    def serving(self, port, *command):
        server = subprocess.Popen(command, preexec_fn=self.enter, stdout=subprocess.DEVNULL)
        try:
            wait_for(lambda: answers(port), f"{command[0]} to listen")
            yield
        finally:
            (self.path / "cgroup.kill").write_text("1")
            server.wait()


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def memory_kib(pid, field):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(rf"^{field}: +(\d+)", rollup, re.M)[1])


def in_turns(what, contestants, measure, rounds=ROUNDS):
    """The median of measure(contestant) for each, after one round that only warms up."""
    results = {name: [] for name in contestants}
    for number in range(rounds + 1):
        print(f"{what}: round {number} of {rounds}", file=sys.stderr, flush=True,
              end="\r" if number < rounds else "\n")
        for name, contestant in contestants.items():
            results[name].append(measure(contestant))
    return {name: statistics.median(values[1:]) for name, values in results.items()}


class Load:
    """What one run of wrk reported. Any error voids it."""

    def __init__(self, output):
        if "Non-2xx" in output or "Socket errors" in output or "requests in" not in output:
            raise SystemExit(f"The run is void:\n{output}")
        self.requests = int(re.search(r"(\d+) requests in", output)[1])
        number, unit = re.search(r"50% +([\d.]+)(us|ms|s)", output).groups()
        self.median_microseconds = float(number) * {"us": 1, "ms": 1e3, "s": 1e6}[unit]


def wrk_command(url, token, connections, seconds=SECONDS, script=None):
    return ["wrk", "--latency", "--timeout", "30s", "-t1", f"-c{connections}", f"-d{seconds}s",
            "-H", f"Authorization: Bearer {token}", *(["-s", script] if script else []), url]


def wrk(*arguments, **options):
    return Load(subprocess.check_output(wrk_command(*arguments, **options), text=True))
