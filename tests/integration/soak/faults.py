"""Each fault lasts until the traffic has felt it, and is then lifted. Nothing else is repaired."""

import os
import random
import resource
import socket
import subprocess
import time
from functools import partial
from pathlib import Path

from support.faults import filled, frozen, frozen_disk, kill_command_at, last_for
from support.waiting import DAY, wait_for
from traffic import key_of

SERVICES = ("agent", "gateway", "governor", "vaultd")


class Faults:
    def __init__(self, instance, traffic, name_server, clock):
        self.instance, self.traffic, self.name_server = instance, traffic, name_server
        self.clock, self.random = clock, random.Random(0)
        self.governor_away, self.granted_hosts = [], []
        self.lasting = [self.freeze_governor, self.fill_disk, self.reset_upstream, self.stall_dns,
                        self.pause_host, self.freeze_disk, self.step_clock, self.interrupt_command,
                        partial(self.exhaust_descriptors, "gateway"),
                        partial(self.exhaust_descriptors, "governor")]
        self.fatal = [self.stop_governor] + [
            partial(instance.kill, name) for name in ("agent", "gateway", "governor", "vaultd")]

    def _until_felt(self, failures=8):
        wanted = self.traffic.failed + failures
        wait_for(lambda: self.traffic.failed >= wanted, "the fault to be felt", 60)

    def _note_absence(self):
        since = time.monotonic()
        self._until_felt()
        self.governor_away.append((since, time.monotonic()))

    def freeze_governor(self):
        pid = self.instance.pid("governor")
        with frozen(pid):
            wait_for(lambda: "T (stopped)" in Path(f"/proc/{pid}/status").read_text(), "the stop")
            self._note_absence()

    def pause_host(self):
        with frozen(*map(self.instance.pid, SERVICES)):
            last_for(self.random.uniform(0.1, 1.5))

    def freeze_disk(self):
        with frozen_disk(self.instance.pid("governor")):
            self._until_felt()

    def step_clock(self):
        started = len(self.traffic.started)
        with self.clock.shifted(self.random.choice([-100 * DAY, -3600, -5, 5, 3600, 100 * DAY])):
            wait_for(lambda: len(self.traffic.started) > started + 100, "traffic at that time", 60)

    def interrupt_command(self):
        self.granted_hosts.append(f"granted-{len(self.granted_hosts)}.test")
        for words, text in [
                (["allow", self.granted_hosts[-1], "--operator", "ada"], ""), (["reload"], ""),
                (["secret", "set", "alpha", "--operator", "ada"], key_of("ada", "alpha"))]:
            kill_command_at(self.random.randint(1, 12), self.instance.command(*words), text)

    def stop_governor(self):
        self.instance.down("governor")
        self._note_absence()
        self.instance.up("governor")

    def fill_disk(self):
        """The log first uses up the room that its files already have, so this may go unfelt."""
        with filled(self.instance.dir / "state"):
            failed, started = self.traffic.failed, len(self.traffic.started)
            wait_for(lambda: self.traffic.failed > failed + 8
                     or len(self.traffic.started) > started + 300, "traffic on a full disk", 60)

    def reset_upstream(self):
        self.traffic.resetting = True
        self._until_felt()
        self.traffic.resetting = False

    def stall_dns(self):
        server = self.name_server
        server.stalled = set(server.addresses)
        server.queries.clear()
        wait_for(lambda: len(server.queries) >= 2, "queries to go unanswered", 60)
        server.stalled = set()

    def exhaust_descriptors(self, service):
        pid = self.instance.pid(service)
        owner = Path(f"/proc/{pid}/status").read_text().partition("Uid:")[2].split()[0]

        def limit(count):
            # As its own user, which takes no capability.
            subprocess.run(["prlimit", f"--pid={pid}", f"--nofile={count}:"], check=True,
                           user=int(owner), group=os.stat(f"/proc/{pid}").st_gid)

        limit(3)
        try:
            with socket.socket(socket.AF_UNIX) as caller:
                caller.connect(str(self.instance.socket_path(service)))
                time.sleep(0.3)  # Clients on open connections may never notice.
        finally:
            limit(resource.getrlimit(resource.RLIMIT_NOFILE)[1])
