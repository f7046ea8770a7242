"""A caller in a pinned cgroup gets nothing from any service, whatever its uid."""

import json
import socket
import subprocess
from pathlib import Path

import pytest

from support.sandbox import python
from support.walls import BARE_CONFIG

CALLER = """
    import json, socket, sys
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    replies = connection.makefile()
    for method in sys.stdin:
        try:
            connection.send(json.dumps({"id": 1, "method": method.strip()}).encode() + b"\\n")
        except BrokenPipeError:
            pass
        print(replies.readline(), end="", flush=True)
"""
REFUSAL = "no calls from a sandbox or a pinned cgroup"


@pytest.fixture
def cgroup(instance):
    instance.configure(BARE_CONFIG.copy())
    instance.up()
    folder = Path("/sys/fs/cgroup/confined")
    (folder / "below").mkdir(parents=True)
    yield folder
    instance("unpin", folder, check=False)
    (folder / "below").rmdir()
    folder.rmdir()


def inside(cgroup, *command):
    return ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "-", *map(str, command)]


def test_no_service_answers_a_pinned_cgroup(instance, cgroup):
    def answers(place, *wrapper):
        return [subprocess.run(
            inside(place, *wrapper, *python(CALLER), instance.socket_path(service)),
            input=method, capture_output=True, text=True, check=True).stdout
            for service, method in [("governor", "status"), ("agent", "status"),
                                    ("vaultd", "health")]]

    assert all("result" in json.loads(each) for each in answers(cgroup))
    instance("pin", cgroup, "--allow-unix", "any")
    assert all(REFUSAL in each for each in answers(cgroup))
    hiding = ["unshare", "--cgroup", "--pid", "--fork"]
    assert all(REFUSAL in each for each in answers(cgroup / "below", *hiding))


def test_a_pin_reaches_an_open_connection(instance, cgroup):
    command = inside(cgroup, *python(CALLER), instance.socket_path("governor"))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as caller:
        print("status", file=caller.stdin, flush=True)
        assert "result" in json.loads(caller.stdout.readline())
        instance("pin", cgroup, "--allow-unix", "any")
        assert REFUSAL in caller.communicate("status\n")[0]


def test_other_socket_options_are_left_alone(instance, cgroup):
    reader = inside(cgroup, *python("""
        import socket
        tcp = socket.socket()
        print(tcp.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE),
              len(tcp.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1024)))"""))
    before = subprocess.check_output(reader, text=True)
    instance("pin", cgroup)
    assert subprocess.check_output(reader, text=True) == before
    assert before.startswith(f"{int(socket.SOCK_STREAM)} ")
