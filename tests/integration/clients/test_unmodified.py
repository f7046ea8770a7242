"""Real clients that ignore the proxy variables, or will not log in to a proxy. None has a setting
but what it takes to trust the tests' certificate authority."""

import base64
import hashlib
import re
import subprocess

import pytest

from support.network import free_port, shell
from support.postgres import PASSWORD
from support.sandbox import PYTHON
from support.waiting import wait_for

JAVA = """
import java.net.*;
import java.net.http.*;

class Get {
    public static void main(String[] words) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("https://upstream.test/direct")).build();
        HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.discarding());

        var gateway = URI.create(System.getenv("TOWER_GATEWAY"));
        var address = new InetSocketAddress(gateway.getHost(), gateway.getPort());
        var url = URI.create("https://upstream.test/proxied").toURL();
        url.openConnection(new Proxy(Proxy.Type.HTTP, address)).getInputStream().close();
    }
}
"""
TRUST_STORE = """keytool -importcert -noprompt -file ca.pem -keystore ca.p12 -storepass public
    export JAVA_TOOL_OPTIONS="-Djavax.net.ssl.trustStore=$PWD/ca.p12 \\
        -Djavax.net.ssl.trustStorePassword=public"
"""
PARENT = "<groupId>test</groupId><artifactId>parent</artifactId><version>1</version>"


def pom(inside):
    return f"<project><modelVersion>4.0.0</modelVersion>{inside}</project>"


def targets(server):
    return [request.target for request in server.requests]


@pytest.fixture
def allow(world):
    """Adds a rule for one test."""
    rules = world.tower.config["profiles"]["coding"]["connect"]
    before = len(rules)

    def add(**rule):
        rules.append(rule)
        world.tower.reload()
    yield add
    del rules[before:]
    world.tower.reload()


def test_nodes_fetch(world):
    script = "for (const scheme of ['http', 'https']) await fetch(scheme + '://upstream.test/node')"
    world.node(f'NODE_EXTRA_CA_CERTS=ca.pem node --input-type=module -e "{script}"')
    assert targets(world.plain) == targets(world.secure) == ["/node"]
    assert [row["port"] for row in world.rows(path="connect")] == [80, 443]


def test_java(world):
    (world.workdir / "Get.java").write_text(JAVA)
    world.run(f"{TRUST_STORE} java Get.java")
    assert targets(world.secure) == ["/direct", "/proxied"]
    assert world.rows(verdict="deny") == []


def test_maven(world):
    parent = pom(f"{PARENT}<packaging>pom</packaging>").encode()
    path = "/test/parent/1/parent-1.pom"
    world.secure.routes = {
        path: lambda exchange: exchange.reply(parent),
        f"{path}.sha1": lambda exchange: exchange.reply(hashlib.sha1(parent).hexdigest().encode())}
    (world.workdir / "pom.xml").write_text(pom(
        f"<parent>{PARENT}<relativePath/></parent><artifactId>child</artifactId><repositories>"
        "<repository><id>ours</id><url>https://upstream.test</url></repository></repositories>"))
    assert "BUILD SUCCESS" in world.run(f"{TRUST_STORE} mvn --batch-mode validate").stdout
    assert targets(world.secure) == [path, f"{path}.sha1"]


def test_aiohttp(world):
    (world.workdir / "get.py").write_text("""
import aiohttp, asyncio
async def main():
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        for scheme in "http", "https":
            await (await session.get(f"{scheme}://upstream.test/aiohttp")).read()
asyncio.run(main())""")
    world.run(f"SSL_CERT_FILE=ca.pem {PYTHON} get.py")
    assert targets(world.plain) == targets(world.secure) == ["/aiohttp"]


def test_chromium(world):
    certificate, _ = world.authority.issue("upstream.test")
    key = shell(f"openssl x509 -pubkey -noout -in {certificate}")
    pinned = base64.b64encode(hashlib.sha256(base64.b64decode(
        re.sub("-----.*-----", "", key))).digest()).decode()
    page = world.run("chromium --headless --no-sandbox --user-data-dir=/tmp/profile --dump-dom "
                     f"--ignore-certificate-errors-spki-list={pinned} https://upstream.test/page")
    assert '"target": "/page"' in page.stdout
    assert world.rows(reason="invalid_token") == []


@pytest.mark.parametrize("host, mode", [("db.test", "verify-full"), ("localhost", "disable")])
def test_psql(world, postgres, allow, host, mode):
    allow(host=host, port=postgres.port, private=True, tls=False)
    where = f"host={host} port={postgres.port} user=tower sslmode={mode} sslrootcert=ca.pem"
    result = world.run(f"psql -XAt '{where} dbname=postgres' -c 'SELECT 6 * 7'",
                       "--env", f"PGPASSWORD={PASSWORD}")
    assert result.stdout == "42\n"
    assert [row["comm"] for row in world.rows(host=host)] == ["psql"]


def test_ssh(world, remote, allow, make_user, tmp_path):
    user, port = make_user("shell"), free_port()
    key = world.workdir / "key"
    shell(f"""ssh-keygen -qt ed25519 -N '' -f {key}; chown nobody {key}
        install -Dm 600 -o {user.name} {key}.pub {user.home}/.ssh/authorized_keys
        dropbearkey -t ed25519 -f {tmp_path}/host.key""")
    allow(host="upstream.test", port=port, tls=False)
    with subprocess.Popen(["nsenter", f"--net={remote.namespace}", "dropbear", "-FEs", "-p",
                           str(port), "-r", tmp_path / "host.key",
                           "-P", tmp_path / "pid"]) as server:
        try:
            wait_for((tmp_path / "pid").exists, "the SSH server")
            result = world.run(f"ssh -i key -o StrictHostKeyChecking=accept-new -p {port} "
                               f"{user.name}@upstream.test id -un", "--ro", key)
        finally:
            server.terminate()
    assert result.stdout == "shell\n"
    assert [row["comm"] for row in world.rows(port=port)] == ["ssh"]
