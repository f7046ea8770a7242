"""Hosts that are laid out differently, or lack something."""

import ctypes
import errno
import socket
import subprocess

import pytest

from support.walls import BARE_CONFIG

NETLINK_NETFILTER = 12
SCMP_ACT_ALLOW, SCMP_ACT_ERRNO, SCMP_CMP_EQ = 0x7fff0000, 0x50000, 4


class Comparison(ctypes.Structure):
    _fields_ = [("argument", ctypes.c_uint), ("operator", ctypes.c_int),
                ("value", ctypes.c_uint64), ("unused", ctypes.c_uint64)]


def lose_netfilter():
    """From now on, socket() answers as it does on a kernel that is built without nftables."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(seccomp.seccomp_init(SCMP_ACT_ALLOW))
    netfilter = (Comparison * 2)((0, SCMP_CMP_EQ, socket.AF_NETLINK),
                                 (2, SCMP_CMP_EQ, NETLINK_NETFILTER))
    assert seccomp.seccomp_rule_add_array(rules, SCMP_ACT_ERRNO | errno.EPROTONOSUPPORT,
                                          seccomp.seccomp_syscall_resolve_name(b"socket"),
                                          len(netfilter), netfilter) == 0
    assert seccomp.seccomp_load(rules) == 0


def on_other_host(instance, script, prepare=None):
    """Runs a script with `t` as `tower`, and with mounts of its own."""
    instance.configure(BARE_CONFIG.copy())
    return subprocess.run(["unshare", "--mount", "sh", "-ec", f"""
        t() {{ {" ".join(instance.command())} "$@"; }}
        trap 't down' EXIT
        {script}"""], capture_output=True, text=True, stdin=subprocess.DEVNULL, preexec_fn=prepare)


def test_a_hybrid_host_with_no_bpffs(instance, cgroup, workdir):
    result = on_other_host(instance, f"""
        umount /sys/fs/bpf
        mount -t tmpfs tmpfs /sys/fs/cgroup
        mkdir /sys/fs/cgroup/unified
        mount -t cgroup2 cgroup2 /sys/fs/cgroup/unified

        t up --detach
        folder=/sys/fs/cgroup/unified/{cgroup.name}
        t pin $folder
        bash -c "echo 0 >$folder/cgroup.procs; echo >/dev/udp/127.0.0.1/9" || true
        t unpin $folder
        cd {workdir}; t run -- echo it ran""")
    assert result.returncode == 0, result.stderr
    assert "Operation not permitted" in result.stderr and "it ran" in result.stdout


@pytest.mark.parametrize("mount, prepare, message", [
    ("mount -t tmpfs tmpfs /sys/fs/cgroup", None, "cgroup v2 is not mounted"),
    ("mount -o remount,bind,ro /sys/fs/bpf", None, "BPF is unavailable"),
    ("", lose_netfilter, "nftables is unavailable"),
], ids=["cgroups", "bpf", "nftables"])
def test_a_host_that_lacks_something_starts_no_workload(instance, workdir, mount, prepare, message):
    result = on_other_host(instance, f"""
        {mount}
        t doctor || echo the doctor objects
        t up --detach || true
        cd {workdir}; t run -- echo it ran""", prepare)
    assert result.returncode != 0 and "it ran" not in result.stdout
    assert message in result.stderr and "the doctor objects" in result.stdout
