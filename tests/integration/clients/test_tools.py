"""curl, wget, Python, npm and apt, with nothing but the variables that `tower run` sets."""

import hashlib
import io
import json
import subprocess
import tarfile

import pytest

from support.apis import answer
from support.clients import secret_of

FETCH = {
    "curl": "curl -sSf --cacert ca.pem",
    "wget": "wget -nv -O- --ca-certificate=ca.pem",
    "python": "SSL_CERT_FILE=ca.pem /usr/bin/python3 -c 'import sys, urllib.request as r;"
              "print(r.urlopen(sys.argv[1]).read().decode(), end=\"\")'",
}


@pytest.mark.parametrize("tool", FETCH)
def test_allowed_hosts_are_reached_and_others_are_refused_by_name(world, tool):
    world.secure.routes["/file"] = answer(b"secure ")
    world.plain.routes["/file"] = answer(b"plain")
    result = world.run(f"""
        {FETCH[tool]} https://upstream.test/file
        {FETCH[tool]} http://upstream.test/file
        {FETCH[tool]} https://denied.test/file 2>refusal""", check=False)

    assert result.returncode != 0 and result.stdout == "secure plain"
    assert ("403" if tool == "curl" else "host_not_allowed") in (
        world.workdir / "refusal").read_text()
    assert "denied.test" in result.stderr  # In the summary, for clients that show only a number.
    assert "twr_" not in str(world.plain.requests[0].headers)
    assert [row["reason"] for row in world.rows(verdict="deny")] == ["host_not_allowed"]


@pytest.mark.parametrize("command", [
    'curl -sSf -H "Authorization: Bearer $NAME_API_KEY" $NAME_BASE_URL/x',
    'curl -sSf -u "agent:$NAIVE_RUNTIME_TOKEN" $TOWER_GATEWAY/proxy/name/x',
    'curl -sSf --http2 -H "X-Api-Key: $NAME_API_KEY" name.gateway:${TOWER_GATEWAY##*:}/x',
    'no_proxy= NO_PROXY= curl -sSf $NAME_BASE_URL/x',
    'curl -sSf http://api.test/name/x',
    'wget -qO- --user agent --password $NAME_API_KEY $NAME_BASE_URL/x',
])
def test_each_way_to_a_provider_injects_and_the_echo_is_masked(world, command):
    echoed = json.loads(world.run(command).stdout)

    assert world.api.requests[0].headers["X-Key"] == secret_of("name")
    assert echoed["target"] == "/name/x"
    assert echoed["headers"]["x-key"] == "*" * len(secret_of("name"))
    assert "authorization" not in echoed["headers"] and "upgrade" not in echoed["headers"]


def test_curl_is_told_to_continue_and_sees_a_refusal_during_an_upload(world):
    world.api.routes["/name/upload"] = answer(b"stored")
    post = 'curl -sS --expect100-timeout 600 -u "$NAME_API_KEY:" --data-binary @large'
    result = world.run(f"""
        head -c 8000000 /dev/urandom >large
        {post} $NAME_BASE_URL/upload
        {post} -H Expect: -X DELETE $OPENAI_BASE_URL/upload""")

    assert result.stdout.startswith("stored") and "capability_denied" in result.stdout
    assert [each.body for each in world.api.requests] == [(world.workdir / "large").read_bytes()]


def npm_package(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_npm_installs_from_an_allowed_registry(world, scheme):
    registry = f"{scheme}://upstream.test"
    manifest = {"name": "demo", "version": "1.0.0"}
    package = npm_package({"package.json": json.dumps(manifest), "index.js": "console.log('ran')"})
    dist = {"tarball": f"{registry}/demo.tgz", "shasum": hashlib.sha1(package).hexdigest()}
    server = world.secure if scheme == "https" else world.plain
    server.routes = {"/demo.tgz": answer(package),
                     "/demo": answer({"name": "demo", "dist-tags": {"latest": "1.0.0"},
                                      "versions": {"1.0.0": {**manifest, "dist": dist}}})}

    result = world.node(f"""
        npm install --prefix . --registry {registry} --cafile ca.pem --no-audit \\
            --no-update-notifier demo >&2
        node -e 'require("demo")'""")

    assert result.stdout == "ran\n"
    assert world.rows(verdict="deny") == []


def apt_repository(folder):
    control = "Package: demo\nVersion: 1\nArchitecture: all\nMaintainer: None\nDescription: None\n"
    (folder / "demo/DEBIAN").mkdir(parents=True, mode=0o755)
    (folder / "demo/DEBIAN/control").write_text(control)
    subprocess.run(["dpkg-deb", "--build", folder / "demo"], check=True, capture_output=True)
    package = (folder / "demo.deb").read_bytes()
    index = (f"{control}Filename: demo.deb\nSize: {len(package)}\n"
             f"SHA256: {hashlib.sha256(package).hexdigest()}\n").encode()
    release = f"SHA256:\n {hashlib.sha256(index).hexdigest()} {len(index)} Packages\n".encode()
    return {"/demo.deb": package, "/Packages": index, "/Release": release}


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_apt_updates_and_downloads_from_an_allowed_mirror(world, scheme, tmp_path):
    files = apt_repository(tmp_path)
    server = world.secure if scheme == "https" else world.plain
    server.routes = {path: answer(contents) for path, contents in files.items()}
    server.fallback = answer(b"", status=404)
    (world.workdir / "apt.conf").write_text(f"""
        Dir "{world.workdir}"; Dir::Etc "."; Dir::State "."; Dir::Cache ".";
        Dir::State::status "/dev/null"; Acquire::https::CaInfo "{world.workdir}/ca.pem";""")
    (world.workdir / "sources.list").write_text(f"deb [trusted=yes] {scheme}://upstream.test /\n")

    world.run("""
        export APT_CONFIG=$PWD/apt.conf
        mkdir -p lists/partial
        apt-get update
        apt-get download demo""")

    assert (world.workdir / "demo_1_all.deb").read_bytes() == files["/demo.deb"]
    assert world.rows(verdict="deny") == []
