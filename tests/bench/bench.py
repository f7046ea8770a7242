"""Measures Tower beside nginx, HAProxy and Squid. docs/performance.md has the method."""

import contextlib
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import servers
import tunnels
from rig import LOAD_CORE, PROXY_CORE, SECONDS, Group, Load, in_turns, memory_kib, wrk, wrk_command
from support.instance import BIN
from support.pki import Authority

PARTS = {}


def part(function):
    PARTS[function.__name__] = function


def report(measure, unit, figures, *ratios):
    """Each ratio is (label, value)."""
    print(f"{measure}\n    " + ", ".join(f"{name} {value:.4g} {unit}"
                                         for name, value in figures.items()))
    for label, value in ratios:
        print(f"    {label}: {value:.2f}")
    sys.stdout.flush()


@contextlib.contextmanager
def request_proxies(folder, authority):
    with servers.tower(authority) as tower, servers.nginx(folder, authority) as nginx, \
            servers.haproxy(folder, authority) as haproxy:
        yield {"Tower": tower, "nginx": nginx, "HAProxy": haproxy}


@part
def memory(folder, authority):
    with servers.tower(authority) as tower:
        wrk(tower.url, tower.token, 1, seconds=1)
        services = tower.instance.status()["services"]
        used = {name: memory_kib(each["pid"], "Pss") / 1024 for name, each in services.items()}
    report("Memory when idle, after use (PSS)", "MiB", {**used, "in all": sum(used.values())})


@part
def requests(folder, authority):
    with request_proxies(folder, authority) as proxies:
        cpu = in_turns("requests", proxies, servers.Proxy.cpu_per_request)
    report("CPU per request, 64 connections", "µs", cpu,
           *((f"requests per CPU second, Tower / {peer}", cpu[peer] / cpu["Tower"])
             for peer in ("nginx", "HAProxy")))


@part
def latency(folder, authority):
    with request_proxies(folder, authority) as proxies:
        median = in_turns("latency", proxies,
                          lambda proxy: wrk(proxy.url, proxy.token, 1).median_microseconds)
    report("Median latency, one connection", "µs", median,
           ("Tower / nginx", median["Tower"] / median["nginx"]))


@part
def tunnel(folder, authority):
    with tunnels.source(), servers.tower(authority) as tower, servers.squid(folder) as squid, \
            servers.haproxy_tunnel(folder) as haproxy:
        cpu = in_turns("tunnel", {"Tower": tower, "HAProxy": haproxy, "Squid": squid},
                       tunnels.cpu_milliseconds_per_gib, rounds=9)
    report("CPU per GiB through a tunnel", "ms", cpu,
           *((f"bytes per CPU second, Tower / {peer}", cpu[peer] / cpu["Tower"])
             for peer in ("HAProxy", "Squid")))


@part
def idle(folder, authority):
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    count = min(10000, limit // 2 - 600)
    with tunnels.source(), servers.tower(authority, gateway=servers.ROOMY) as tower, \
            contextlib.ExitStack() as held:
        gateway = tower.instance.pid("gateway")
        held.enter_context(tunnels.open_tunnel(tower, b"idle"))
        before = memory_kib(gateway, "Anonymous")
        for _ in range(count):
            held.enter_context(tunnels.open_tunnel(tower, b"idle"))
        each = (memory_kib(gateway, "Anonymous") - before) / count
    report(f"Gateway memory for each of {count} idle tunnels", "KiB", {"Tower": each})


@part
def pin(folder, authority):
    """All of a host's packets meet a pin's nftables chains, so the baseline has no pin at all."""
    def microseconds(pinned):
        if pinned:
            tower.instance("pin", pinned.path, "--allow", "%s:%d" % listener.getsockname())
        time.sleep(0.05)  # The kernel frees a removed pin in the background.
        used = subprocess.check_output([BIN.parent / "bench/churn", work, count], stdin=listener,
                                       preexec_fn=own.enter)
        if pinned:
            tower.instance("unpin", pinned.path)
        return float(used)

    own, other = Group("churn", PROXY_CORE), Group("neighbour", PROXY_CORE)
    with servers.tower(authority) as tower, socket.create_server(("127.0.0.1", 0)) as listener:
        for work, count, title in (("connect", "2000", "connect and close"),
                                   ("bulk", "500", "a MiB of bulk TCP")):
            cpu = in_turns(work, {"no pin": None, "beside a pin": other, "pinned": own},
                           microseconds, rounds=41)
            report(f"CPU for {title}", "µs", cpu,
                   *((f"pinned over {base}, %", 100 * (cpu["pinned"] / cpu[base] - 1))
                     for base in ("no pin", "beside a pin")))


@part
def start(folder, authority):
    def milliseconds(command):
        time.sleep(0.1)  # The kernel tears namespaces down in the background.
        began = time.perf_counter()
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, cwd=work)
        return (time.perf_counter() - began) * 1000

    work = folder / "work"
    work.mkdir()
    work.chmod(0o777)
    with servers.tower(authority) as tower:
        wall = in_turns("start", {
            "tower run": tower.instance.command("run", "--", "true"),
            "bubblewrap": ["bwrap", "--ro-bind", "/", "/", "--unshare-net", "true"],
        }, milliseconds, rounds=41)
    report("Time to run `true`", "ms", wall,
           ("tower run / bubblewrap", wall["tower run"] / wall["bubblewrap"]))


def report_growth(what, small, large, measure=servers.Proxy.cpu_per_request):
    cpu = in_turns(what, dict([small, large]), measure, rounds=3)
    report(f"CPU per request as {what} grow", "µs", cpu,
           ("large / small", cpu[large[0]] / cpu[small[0]]))


def mint_tokens(instance, count):
    call = json.dumps({"method": "token.create", "params": {"operator": "default"}}) + "\n"
    with socket.socket(socket.AF_UNIX) as governor:
        governor.connect(str(instance.socket_path("governor")))
        replies = governor.makefile()
        for _ in range(count // 10):
            governor.sendall(call.encode() * 10)
            assert all("result" in json.loads(replies.readline()) for _ in range(10))


@part
def rules(folder, authority):
    @contextlib.contextmanager
    def sized(count):
        others = [{"name": "echo", "paths": [f"/other/{number}/**"]} for number in range(count)]
        with servers.tower(authority, f"rules-{count}", others) as tower:
            mint_tokens(tower.instance, count)
            yield f"{count:,}", tower

    with sized(10) as small, sized(100000) as large:
        report_growth("rules and tokens", small, large)


@part
def sandboxes(folder, authority):
    """200 clients either way, since their number decides how large Tower's batches are."""
    def cpu_per_request(count):
        command = wrk_command("$TOWER_GATEWAY/proxy/echo/items", "$NAIVE_RUNTIME_TOKEN", 1,
                              seconds=2 * SECONDS)
        client, clients = " ".join(f'"{word}"' for word in command), 200 // count
        script = f"echo; read go; for _ in $(seq {clients}); do {client} & done; wait; read end"
        runs = [subprocess.Popen(tower.instance.command("run", "--", "sh", "-c", script), cwd=work,
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
                for _ in range(count)]
        for run in runs:
            assert run.stdout.readline() == "\n"
        before = tower.group.cpu_microseconds()
        for run in runs:
            print(file=run.stdin, flush=True)
        served = sum(Load("".join(iter_report(run.stdout))).requests
                     for run in runs for _ in range(clients))
        used = tower.group.cpu_microseconds() - before
        for run in runs:
            run.communicate("\n")
        return used / served

    def iter_report(lines):
        for line in lines:
            yield line
            if line.startswith("Transfer/sec"):
                return

    work = folder / "sandboxes"
    work.mkdir()
    work.chmod(0o777)
    with servers.tower(authority) as tower:
        report_growth("sandboxes", ("1", 1), ("200", 200), cpu_per_request)


@part
def rows(folder, authority):
    with servers.tower(authority, "empty") as empty, \
            servers.tower(authority, "full", logged_rows=10_000_000) as full:
        report_growth("rows", ("a new log", empty), ("ten million rows", full))


def main(names):
    if set(names) - set(PARTS):
        raise SystemExit(f"The parts are: {' '.join(PARTS)}")
    os.sched_setaffinity(0, {LOAD_CORE})
    with tempfile.TemporaryDirectory(prefix="tower-bench-") as scratch:
        folder = Path(scratch)
        authority = Authority(folder)
        with servers.provider(folder, authority):
            for name in names or PARTS:
                PARTS[name](folder, authority)


if __name__ == "__main__":
    main(sys.argv[1:])
