"""The vault inside the whole product: a provider call, a sealed vault, and a canary key."""

import contextlib
import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from support.journal import Journal
from support.vault import b64, memory_of, recovery_key_in, write_private
from support.waiting import wait_for

CALL = 'curl -sS -H "Authorization: Bearer $NAIVE_RUNTIME_TOKEN" $TOWER_GATEWAY/proxy/echo/x'


def refusal(reply):
    return reply.status, json.loads(reply.body)["error"]["code"]


def test_an_edited_provider_gets_no_key_until_it_is_bound_again(tower, provider):
    token = tower.token()
    assert tower.request("GET", "/proxy/echo/x", token).status == 200

    tower.config["providers"]["echo"]["url"] = f"{provider.url}/elsewhere"
    tower.reload()
    reply = tower.request("GET", "/proxy/echo/x", token)
    assert refusal(reply) == (403, "credential_missing") and b"tower secret set echo" in reply.body
    assert len(provider.requests) == 1

    tower("secret", "bind", "echo", "--operator", "default")
    assert tower.request("GET", "/proxy/echo/x", token).status == 200
    tower("vault", "rotate")
    assert tower.request("GET", "/proxy/echo/x", token).status == 200
    for action in ("secret.set", "secret.bind", "vault.rotate"):
        tower.wait_rows(event="admin.action", action=action)


def test_a_sealed_vault_answers_503_until_it_is_recovered(make_instance, provider, tpm):
    tower = make_instance(init=False)
    recovery_key = recovery_key_in(tower("init", "--tpm", tpm.tcti).stdout)
    tower.start_standard(provider)
    token = tower.token()

    tpm.extend(7)
    tower.kill("vaultd")
    assert refusal(tower.request("GET", "/proxy/echo/x", token)) == (503, "vault_unavailable")
    assert provider.requests == []

    tower("vault", "recover", input=recovery_key)
    wait_for(lambda: tower.request("GET", "/proxy/echo/x", token).status == 200, "a provider call")


def test_the_provider_can_verify_a_signed_request(instance, provider):
    instance.configure(instance.standard_config(provider))
    instance.config["providers"]["echo"]["inject"] = {"type": "sigv4", "service": "bedrock",
                                                      "region": "eu-west-1"}
    instance.configure()
    instance.set_secret("echo", "AKID:aws-secret-key")
    instance.up()
    reply = instance.request("POST", "/proxy/echo/model/a%3A0/invoke?b=2&a=1", instance.token(),
                             b'{"prompt": "hi"}', {"Content-Type": "application/json"})
    assert reply.status == 200

    (seen,) = provider.requests
    names = seen.headers["Authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
    request = AWSRequest(seen.method, provider.url + seen.target, data=seen.body,
                         headers={name: seen.headers[name] for name in names})
    request.context["timestamp"] = seen.headers["X-Amz-Date"]
    signer = SigV4Auth(Credentials("AKID", "aws-secret-key"), "bedrock", "eu-west-1")
    text = signer.string_to_sign(request, signer.canonical_request(request))
    assert seen.headers["Authorization"].endswith(f"Signature={signer.signature(text, request)}")
    assert b"aws-secret-key" not in memory_of(instance.pid("gateway"))


def process_texts():
    """The command lines and environments of every process in this box."""
    for members in Path("/sys/fs/cgroup").rglob("cgroup.procs"):
        with contextlib.suppress(OSError):
            for pid in members.read_text().split():
                for name in ("cmdline", "environ"):
                    with contextlib.suppress(OSError):
                        yield f"/proc/{pid}/{name}", Path(f"/proc/{pid}/{name}").read_bytes()


def file_texts(*folders):
    for folder in folders:
        for path in Path(folder).rglob("*"):
            with contextlib.suppress(OSError):
                if path.is_file():
                    yield str(path), path.read_bytes()


@pytest.fixture
def journal():
    with contextlib.closing(Journal()) as running:
        yield running


def test_a_canary_key_is_nowhere_after_real_use(journal, instance, provider, workdir):
    canary = f"sk-{secrets.token_hex(20)}"
    instance.configure(instance.standard_config(provider))
    instance.up()
    instance.set_secret("echo", canary)
    instance("vault", "rotate")

    # The provider echoes the key. The runtime keeps that and all it can see of itself, is dropped
    # once so that the journal has an entry, and stays alive for the search.
    script = (f"{CALL} > reply; curl -s --noproxy '*' http://198.51.100.2;"
              "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > processes;"
              "find $HOME /tmp /run /etc -type f ! -path \"$PWD/*\" -exec cat {} + > files"
              " 2> /dev/null; echo ready; cat")
    with subprocess.Popen(instance.command("run", "--", "sh", "-c", script), cwd=workdir,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as runtime:
        assert runtime.stdout.readline() == b"ready\n"
        assert provider.requests[-1].headers["Authorization"] == f"Bearer {canary}"
        assert b"authorization" in (workdir / "reply").read_bytes()
        wait_for(lambda: journal.entries("SYSLOG_IDENTIFIER=tower-agent"), "a journal entry")

        def places_with(text):
            forms = [text.encode(), text.encode().hex().encode(),
                     *(b64(text.encode()[shift:])[:-4].encode() for shift in range(3))]
            commands = [("log", "--json"), ("secret", "list", "--json"), ("secret", "export"),
                        ("vault", "status"), ("status", "--json")]
            texts = [*process_texts(), *file_texts(instance.home, workdir, "/run"),
                     ("journal", json.dumps(journal.entries()).encode()),
                     *((each, instance(*each, text=False).stdout) for each in commands)]
            return {place for place, content in texts if any(form in content for form in forms)}

        assert places_with(canary) == set()
        assert places_with(instance.root_file.read_text().strip()) == {str(instance.root_file)}

        # The control: the same search finds a key that is handled carelessly.
        careless = write_private(instance.dir / "log/careless", b64(f"Bearer {canary}".encode()))
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE,
                              env={**os.environ, "KEY": canary}) as holder:
            assert places_with(canary) == {str(careless), f"/proc/{holder.pid}/environ"}
