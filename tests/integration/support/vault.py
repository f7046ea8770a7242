"""vaultd as the gateway and an admin see it, and its envelope written a second time in Python."""

import base64
import contextlib
import json
import os
import re
import socket
import sqlite3
import struct
import time
from pathlib import Path

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from support.instance import REPOSITORY

VECTORS = json.loads((REPOSITORY / "tests/data/envelope.json").read_text())
ACME = {"company_id": "acme", "tenant_user_id": "u1"}
RIVAL = {"company_id": "rival", "tenant_user_id": "u1"}
BEARER = {"header": "Authorization", "format": "Bearer {secret}"}
GOVERNOR_KEY = Ed25519PrivateKey.generate()


def b64(data):
    return base64.b64encode(data).decode()


def ticket(ctx=ACME, ref="echo", life=40, key=GOVERNOR_KEY):
    ends = struct.pack(">Q", int(time.time() + life) // 10 * 10_000_000)
    names = (each.encode() for each in (ctx["company_id"], ctx["tenant_user_id"], ref))
    subject = b"".join(struct.pack(">I", len(name)) + name for name in names)
    return b64(ends + key.sign(b"tower-ticket-1" + ends + subject))


def tenant_key(root, ctx):
    info = f"{ctx['company_id']}|{ctx['tenant_user_id']}".encode()
    return HKDF(hashes.SHA256(), 32, b"naive-vault-kek", info).derive(root)


def seal(key, plaintext):
    nonce = os.urandom(12)
    sealed = AESGCM(key).encrypt(nonce, plaintext, None)
    return b64(nonce + sealed[-16:] + sealed[:-16])


def unseal(key, text):
    envelope = base64.b64decode(text)
    return AESGCM(key).decrypt(envelope[:12], envelope[28:] + envelope[12:28], None)


def write_private(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    path.chmod(0o600)
    return path


def recovery_key_in(output):
    (key,) = re.findall(r"(?:[0-9a-f]{8}-){8}[0-9a-f]{8}", output)
    return key


def memory_of(pid):
    """Every readable and writable byte of a process, apart from a sanitizer's vast tables."""
    found = bytearray()
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode = line.split()[:2]
            start, end = (int(each, 16) for each in span.split("-"))
            if mode.startswith("rw") and end - start < 64 << 20:
                with contextlib.suppress(OSError):
                    found += os.pread(memory.fileno(), end - start, start)
    return found


class Caller:
    """A connection that vaultd takes for one from `uid`."""

    def __init__(self, path, uid):
        self.socket = socket.socket(socket.AF_UNIX)
        if (child := os.fork()) == 0:
            try:
                os.chdir(path.parent)
                os.setuid(uid)
                os._exit(self.socket.connect_ex(path.name))
            finally:
                os._exit(255)
        if number := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            self.socket.close()
            raise OSError(number, os.strerror(number))
        self.socket.settimeout(30)
        self.replies, self.last_id = self.socket.makefile("rb"), 0

    def exchange(self, line):
        self.socket.sendall(line + b"\n")
        return json.loads(self.replies.readline())

    def __call__(self, method, **params):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params}
        reply = self.exchange(json.dumps(message, separators=(",", ":")).encode())
        assert reply["id"] == self.last_id
        return reply

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.replies.close()
        self.socket.close()


class Vault:
    """An instance in which only vaultd runs. `default` is ACME's operator and `rival` RIVAL's."""

    def __init__(self, instance, *init_flags):
        self.tower = instance
        self.socket_path = instance.socket_path("vaultd")
        self.database = instance.dir / "state/vault/vault.db"
        output = instance("init", *(init_flags or ("--dev-root-file", instance.root_file))).stdout
        self.recovery_key = recovery_key_in(output)
        operator = {"tenant_user": "u1", "agent_profile": "coding", "environment": "production"}
        public = GOVERNOR_KEY.public_key().public_bytes(serialization.Encoding.Raw,
                                                        serialization.PublicFormat.Raw)
        instance.configure({
            "vault": {"governor_keys": [public.hex()]},
            "providers": {name: {"url": f"https://{name}.test", "inject": dict(BEARER)}
                          for name in ("echo", "other")},
            "profiles": {"coding": {"providers": ["echo"]}},
            "operators": {"default": {"company": "acme", **operator},
                          "rival": {"company": "rival", **operator}}})

    @property
    def root(self):
        return bytes.fromhex(self.tower.root_file.read_text())

    def start(self):
        self.tower.up("vaultd")
        return self

    def restart(self):
        self.tower.down("vaultd")
        self.start()

    def provide(self, inject, secret=None):
        self.tower.config["providers"]["echo"]["inject"] = inject
        self.tower.configure()
        if secret is not None:
            self.tower.set_secret("echo", secret)

    def as_gateway(self):
        return Caller(self.socket_path, self.socket_path.stat().st_uid)

    def admin(self, method, **params):
        with Caller(self.socket_path, 0) as caller:
            return caller(method, **params)

    def sql(self, statement, *values):
        with contextlib.closing(sqlite3.connect(self.database)) as database, database:
            return database.execute(statement, values).fetchall()

    def destination(self, ref="echo"):
        rows = self.admin("secret.list")["result"]["rows"]
        return next((row["destination"] for row in rows if row["ref"] == ref), {})

    def use(self, ref="echo", ctx=ACME, **params):
        params.setdefault("destination", self.destination(ref))
        params.setdefault("ticket", ticket(ctx, ref))
        with self.as_gateway() as gateway:
            return gateway("use", ctx=ctx, ref=ref, **params)

    def bearer(self, ref="echo", ctx=ACME):
        """The value that the gateway would send."""
        reply = self.use(ref, ctx)
        assert "result" in reply, reply
        return reply["result"]["headers"][0]["value"].removeprefix("Bearer ")

    def status(self):
        return json.loads(self.tower("vault", "status", "--json", check=False).stdout)

    def listing(self):
        return json.loads(self.tower("secret", "list", "--json").stdout)

    def export(self):
        return [json.loads(line) for line in self.tower("secret", "export").stdout.splitlines()]

    def load(self, rows, *flags, check=True):
        text = "".join(json.dumps(row) + "\n" for row in rows)
        return self.tower("secret", "import", *flags, input=text, check=check)

    def recover(self, *flags, key=None, check=True):
        return self.tower("vault", "recover", *flags, input=key or self.recovery_key, check=check)
