"""A real PostgreSQL server on the box's loopback, which asks for a password. With an authority it
also offers TLS, as db.test."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from support.network import add_host_name, free_port

PASSWORD = "pg canary 'b71e"


class Postgres:
    def __init__(self, authority=None):
        self.authority = authority

    def __enter__(self):
        self.bin = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
        self.home = Path(tempfile.mkdtemp(prefix="tower-postgres-"))
        self.port, self.databases = free_port(), 0
        self.password_file = self.home / "password"
        self.password_file.touch(0o600)
        self.password_file.write_text(PASSWORD + "\n")
        for path in self.home, self.password_file:
            shutil.chown(path, "nobody")
        self._run("initdb", "-D", "data", "-U", "tower", "-E", "UTF8", "--locale=C", "--no-sync",
                  "--auth-local=trust", "--auth-host=scram-sha-256", "--pwfile=password")
        os.chown(self.password_file, 0, 0)
        if self.authority:
            self._offer_tls()
        self.start()
        return self

    def _offer_tls(self):
        add_host_name("db.test", "127.0.0.1")
        for source, name in zip(self.authority.issue("db.test"), ["server.crt", "server.key"]):
            shutil.chown(shutil.copy(source, self.home / "data" / name), "nobody")
        with (self.home / "data/postgresql.conf").open("a") as settings:
            settings.write("ssl = on\n")

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.home)

    def _run(self, program, *arguments):
        return subprocess.run([self.bin / program, *arguments], cwd=self.home, user="nobody",
                              group="nogroup", check=True, text=True, stdout=subprocess.PIPE).stdout

    def start(self):
        self._run("pg_ctl", "-D", "data", "-l", "log", "-w", "start", "-o",
                  f"-F -h 127.0.0.1 -p {self.port} -k {self.home}")

    def stop(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def sql(self, statement, database="postgres"):
        return self._run("psql", "-XAtq", "-h", self.home, "-p", str(self.port), "-U", "tower",
                         "-d", database, "-c", statement).strip()

    def new_store(self):
        """An empty database, as the `store` section that names it."""
        self.databases += 1
        self.sql(f"CREATE DATABASE test{self.databases}")
        return {"url": f"postgresql://tower@127.0.0.1:{self.port}/test{self.databases}",
                "password_file": str(self.password_file)}

    @contextlib.contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextlib.contextmanager
    def frozen(self):
        """Its connections stay open, and nothing answers on them."""
        first = int((self.home / "data/postmaster.pid").read_text().split()[0])
        os.kill(first, signal.SIGSTOP)
        children = subprocess.run(["pgrep", "-P", str(first)], capture_output=True).stdout.split()
        processes = [*map(int, children), first]
        try:
            for pid in processes:
                os.kill(pid, signal.SIGSTOP)
            yield
        finally:
            for pid in processes:
                os.kill(pid, signal.SIGCONT)
