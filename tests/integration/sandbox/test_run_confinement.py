"""What a sandboxed process may ask of the kernel. Each control shows that it works outside."""

import contextlib
import ctypes
import errno
import json
import os
import socket
import subprocess

import pytest

from support.instance import SECRET
from support.sandbox import NOBODY, Sandbox, python, unconfined
from support.waiting import wait_for
from support.walls import Sandbox as Walls

ATTEMPT = """
import ctypes, errno, os, socket
libc = ctypes.CDLL(None, use_errno=True)
def call(function, *arguments):
    if function(*arguments) < 0:
        raise OSError(ctypes.get_errno(), "")
try:
    {}
    print("ok")
except OSError as error:
    print(errno.errorcode[error.errno])
"""
IO_URING_SETUP, CLONE3, CLONE_NEWUSER = 425, 435, 0x10000000


def attempt(statement):
    return python(ATTEMPT.format(statement))


def test_it_has_no_privileges(run):
    status = dict(line.split(":", 1) for line in run("cat /proc/self/status").stdout.splitlines())
    assert status["Uid"].split() == status["Gid"].split() == [str(NOBODY)] * 4
    assert status["Groups"].split() == []
    for held in "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb":
        assert int(status[held], 16) == 0
    assert (status["NoNewPrivs"].strip(), status["Seccomp"].strip()) == ("1", "2")


def test_the_user_is_who_called_sudo(run):
    assert run("id -un", env={"SUDO_UID": "1"}).stdout == "daemon\n"
    assert run("id -un", env={"SUDO_UID": "0"}).stdout == "nobody\n"
    assert run("id -un", "--user", "bin", env={"SUDO_UID": "1"}).stdout == "bin\n"
    assert run("id -u; id -g; whoami", "--user", "31234").stdout == "31234\n31234\nsandbox\n"


@pytest.mark.parametrize("user, cause", [
    ("root", "cannot run as root"), ("0", "cannot run as root"), ("no-such-user", "no user"),
    ("4294967295", "no user")])
def test_a_bad_user_is_refused(run, user, cause):
    refused = run("echo ran", "--user", user, check=False)
    assert (refused.returncode, refused.stdout) == (1, "") and cause in refused.stderr


def test_the_gateways_user_is_refused(shared, run):
    uid = shared.socket_path("vaultd").stat().st_uid
    assert "user of Tower's gateway" in run("true", "--user", uid, check=False).stderr


def test_namespaces_are_new(run):
    for kind in "net", "pid", "ipc", "mnt", "uts", "cgroup":
        link = f"/proc/self/ns/{kind}"
        assert run(["readlink", link]).stdout.strip() != os.readlink(link)
    assert run("echo /proc/[0-9]*").stdout == "/proc/1 /proc/2\n"


def test_process_1_cannot_be_read_or_ended(run):
    script = "kill -9 1; kill -STOP 1; cat /proc/1/environ; ls /proc/1/fd; echo alive"
    result = run(script, env={"CALLERS": "private"})
    assert result.stdout == "alive\n" and result.stderr.count("Permission denied") == 2


@pytest.mark.parametrize("statement", [
    "socket.socket(socket.AF_PACKET, socket.SOCK_RAW)",
    "socket.socket(socket.AF_VSOCK)",
    "socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)",
    f"call(libc.syscall, {IO_URING_SETUP}, 1, bytes(120))",
    f"call(libc.unshare, {CLONE_NEWUSER})",
])
def test_ways_around_the_walls_are_refused(run, statement):
    # As root, so that only the filter explains the difference. A kernel may lack the feature.
    control = subprocess.run(attempt(statement), capture_output=True, text=True).stdout
    assert control in ("ok\n", "EAFNOSUPPORT\n", "ENOSYS\n")
    assert run(attempt(statement)).stdout == "EPERM\n"


def test_the_summary_tells_of_refused_user_namespaces(run):
    assert unconfined(["unshare", "--user", "true"]).returncode == 0
    assert "user namespace" in run("unshare --user true 2>/dev/null", check=False).stderr
    assert run("unshare --pid true 2>/dev/null", check=False).stderr == ""


def test_memory_folders_share_the_size_that_the_agent_names(shared, run):
    walls = Walls(shared)
    walls.close()
    sizes = run("stat -f -c '%i %b %S' /tmp /var/tmp /run /dev/shm").stdout.splitlines()
    [(_, blocks, block_size)] = {tuple(line.split()) for line in sizes}
    assert 0 <= int(blocks) * int(block_size) - walls.reply["memory_folder_size"] < int(block_size)


def test_clone3_falls_back_to_clone(run):
    clone3 = attempt(f"call(libc.syscall, {CLONE3}, None, 0)")
    assert unconfined(clone3).stdout == "EINVAL\n"
    assert run(clone3).stdout == "ENOSYS\n"
    run(python("import threading, os; threading.Thread().start(); assert os.system('true') == 0"))


def test_its_own_loopback_and_sockets_work(run):
    run(python("""
        import socket
        for family, address in [(socket.AF_INET, ("127.0.0.1", 3000)),
                                (socket.AF_INET6, ("::1", 3000)), (socket.AF_UNIX, "own.sock"),
                                (socket.AF_UNIX, "/tmp/own.sock"), (socket.AF_UNIX, "\\0own")]:
            server, client = socket.socket(family), socket.socket(family)
            server.bind(address)
            server.listen()
            client.connect(address)
            client.send(b"x")
            assert server.accept()[0].recv(1) == b"x"
        assert socket.if_nameindex() == [(1, "lo")]
    """))


@contextlib.contextmanager
def listening(address, kind=socket.SOCK_STREAM):
    with socket.socket(socket.AF_UNIX, kind) as server:
        server.bind(address)
        if address[0] != "\0":
            os.chmod(address, 0o666)
        if kind == socket.SOCK_STREAM:
            server.listen()
        yield server


def reach(address, kind=socket.SOCK_STREAM):
    action = "connect(" if kind == socket.SOCK_STREAM else "sendto(b'x', "
    return attempt(f"socket.socket(socket.AF_UNIX, {int(kind)}).{action}{address!r})")


def without_landlock():
    """Makes the kernel answer this process and its children as one without Landlock does."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    allow, fail = 0x7fff0000, 0x50000 | errno.ENOSYS
    rules = ctypes.c_void_p(seccomp.seccomp_init(allow))
    call = seccomp.seccomp_syscall_resolve_name(b"landlock_create_ruleset")
    assert seccomp.seccomp_rule_add(rules, fail, call, 0) == seccomp.seccomp_load(rules) == 0


@pytest.fixture(params=["this kernel", "without Landlock"])
def kernel(request, shared):
    """Runs descend from the sandbox service, and that from the supervisor."""
    def restart(**options):
        shared.down()
        shared("up", "--detach", **options)

    if request.param == "this kernel":
        yield
    else:
        restart(preexec_fn=without_landlock)
        yield
        restart()


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
def test_host_sockets_are_unreachable(run, workdir, kernel, kind):
    for folder in "work", "work/deep", "readable", "writable":
        (workdir / folder).mkdir(0o755)
    places = ["\0tower-test", f"/run/{workdir.name}.sock", *(
        f"{workdir}/{folder}/host.sock" for folder in ("work/deep", "readable", "writable"))]

    for address in places:
        with listening(address, kind):
            assert unconfined(reach(address, kind)).stdout == "ok\n"
            result = run(reach(address, kind), "--ro", "../readable", "--rw", "../writable",
                         cwd=workdir / "work")
            assert result.stdout in ("EACCES\n", "ECONNREFUSED\n", "ENOENT\n", "EPERM\n"), address


def test_a_host_socket_that_was_moved_is_closed(run, workdir, kernel):
    with listening(f"{workdir}/first.sock"):
        os.rename(workdir / "first.sock", workdir / "moved.sock")
        assert unconfined(reach("moved.sock"), cwd=workdir).stdout == "ok\n"
        assert run(reach("moved.sock")).stdout != "ok\n"


def test_a_host_socket_made_during_the_run_is_closed(shared, workdir, kernel):
    (workdir / "reach.py").write_text(reach("late.sock")[-1])
    with Sandbox(shared, workdir) as sandbox, listening(f"{workdir}/late.sock"):
        assert unconfined(reach("late.sock"), cwd=workdir).stdout == "ok\n"
        wait_for(lambda: "late.sock" in sandbox("cat /proc/self/mounts").stdout, "its cover")
        assert sandbox("/usr/bin/python3 reach.py").stdout in ("EACCES\n", "EPERM\n",
                                                               "ECONNREFUSED\n")


def test_two_sandboxes_cannot_reach_each_other(shared, workdir):
    dial = "curl -s --noproxy '*' -o /dev/null -w '%{http_code}' http://127.0.0.1:3000/"
    with Sandbox(shared, workdir) as first, Sandbox(shared, workdir) as second:
        first("/usr/bin/python3 -m http.server -b 127.0.0.1 3000 >/dev/null 2>&1 &")
        assert first(f"{dial} --retry 9 --retry-connrefused").stdout.endswith("200")
        assert second(dial).stdout == "000"

        call = f"curl -s -H 'Authorization: Bearer {first.token}' $TOWER_GATEWAY/proxy/echo/"
        assert json.loads(first(call).stdout)["target"] == "/base/"
        assert "invalid_token" in second(call).stdout
        assert shared.request("GET", "/proxy/echo/", first.token).status == 401


def test_no_other_descriptor_is_inherited(run):
    with socket.socket() as inherited, open("/etc/passwd") as file:
        passed = inherited.fileno(), file.fileno()
        listing = "cd /proc/$$/fd; for n in %d %d 3; do test ! -e $n || echo $n; done" % passed
        assert len(unconfined(["sh", "-c", listing], pass_fds=passed).stdout.split()) >= 2
        assert run(listing, pass_fds=passed).stdout == ""


def test_the_environment_is_clean(run, workdir):
    callers = {"PATH": f"/root/bin:.:{workdir}:/usr/bin", "TERM": "xterm", "AWS_SECRET": "key",
               "SSH_AUTH_SOCK": "/run/agent", "WANTED": "a b", "https_proxy": "http://elsewhere"}
    printed = run(["env", "-0"], "--env", "WANTED", "--env", "SET=x=y", "--env", "EMPTY=",
                  env=callers).stdout
    seen = dict(entry.split("=", 1) for entry in printed.split("\0")[:-1])

    assert not {"AWS_SECRET", "SSH_AUTH_SOCK"} & set(seen) and SECRET not in printed
    assert seen.items() >= {"TERM": "xterm", "WANTED": "a b", "SET": "x=y", "EMPTY": ""}.items()
    assert seen["PATH"] == f"{workdir}:/usr/bin:/usr/local/bin:/bin"
    assert seen["NAIVE_RUNTIME_TOKEN"] in seen["https_proxy"]
    run('test "$(cat $NAIVE_RUNTIME_TOKEN_FILE)" = $NAIVE_RUNTIME_TOKEN')


@pytest.mark.parametrize("asked, cause", [
    ("UNSET", "UNSET is not set"), ("https_proxy", "Tower sets https_proxy"), ("=x", "NAME=VALUE")])
def test_a_bad_variable_is_refused(run, asked, cause):
    refused = run("echo ran", "--env", asked, env={"https_proxy": "x"}, check=False)
    assert refused.returncode != 0 and refused.stdout == "" and cause in refused.stderr
