"""Measures Tower beside nginx, HAProxy and Squid. docs/performance.md has the method."""

import contextlib
import json
import os
import resource
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import calls
import servers
import tunnels
from rig import LOAD_CORE, PROXY_CORE, SECONDS, Group, Load, in_turns, memory_kib, wrk, wrk_command
from support.instance import BIN
from support.pki import Authority
from support.users import User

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


def beside_haproxy(folder, authority, title, measure):
    with calls.provider(authority), servers.tower(authority, gateway=servers.ROOMY) as tower, \
            servers.haproxy(folder, authority, servers.MODEL_PORT) as haproxy:
        cpu = in_turns(title, {"Tower": tower, "HAProxy": haproxy}, measure)
    report(f"CPU for {title}", "µs", cpu, ("Tower / HAProxy", cpu["Tower"] / cpu["HAProxy"]))


@part
def model(folder, authority):
    beside_haproxy(folder, authority, "a model call", calls.poster(folder, "events", 200_000))


@part
def large(folder, authority):
    beside_haproxy(folder, authority, "a 4 MB reply", calls.poster(folder, "large", 0))


@part
def fresh(folder, authority):
    beside_haproxy(folder, authority, "a new connection", calls.poster(folder, "closing", 0))


@part
def streams(folder, authority):
    beside_haproxy(folder, authority, "an event of a slow stream", calls.cpu_per_slow_event)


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
def capture(folder, authority):
    """The client's time counts too, since the kernel's hooks run in its system calls."""
    def microseconds(way):
        before = tower.group.cpu_microseconds()
        used = tower.instance("run", "--ro", dial, "--", dial, way, servers.HOST,
                              servers.SOURCE_PORT, count, tower.port, cwd=work, text=False,
                              input=tunnels.HELLO).stdout
        return (tower.group.cpu_microseconds() - before + float(used)) / count

    dial, count, work = shutil.copy(BIN.parent / "bench/dial", folder), 4000, folder / "capture"
    work.mkdir()
    with tunnels.source(), servers.tower(authority) as tower:
        cpu = in_turns("capture", {"CONNECT": "proxy", "captured": "captured",
                                   "with a lookup each": "lookup"}, microseconds, rounds=9)
    report("CPU for a connection from a sandbox", "µs", cpu,
           *((f"{way} / CONNECT", cpu[way] / cpu["CONNECT"]) for way in [*cpu][1:]))


@part
def idle(folder, authority):
    count = min(10000, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2 - 600)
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
def bystander(folder, authority):
    """A process that is in no pin."""
    def microseconds():
        time.sleep(0.05)
        return float(subprocess.check_output([BIN.parent / "bench/churn", "connect", "2000"],
                                             stdin=listener, preexec_fn=own.enter))

    def beside(extra):
        for group in extra:
            tower.instance("pin", group.path, "--allow", "127.0.0.1:9")
        used = statistics.median(microseconds() for _ in range(9))
        for group in extra:
            tower.instance("unpin", group.path)
        return used

    own, first, *others = (Group(f"bystander-{number}", PROXY_CORE) for number in range(201))
    with servers.tower(authority) as tower, socket.create_server(("127.0.0.1", 0)) as listener:
        tower.instance("pin", first.path, "--allow", "127.0.0.1:9")
        cpu = in_turns("bystander", {"one pin": [], "200 pins": others}, beside, rounds=3)
        tower.instance("unpin", first.path)
    report("CPU for connect and close outside any pin", "µs", cpu,
           ("200 pins / one", cpu["200 pins"] / cpu["one pin"]))


def fill_repository(user, folder, files):
    """A hundred files a folder, three folders deep, all committed."""
    folder.mkdir()
    for number in range(0, files, 100):
        leaf = folder / f"{number // 20000}/{number // 2000}/{number}"
        leaf.mkdir(parents=True)
        for name in range(100):
            (leaf / f"{name}.c").touch()
    user.own(folder)
    user.run("sh", "-ec", "git init -q; git add .; git -c user.name=B -c user.email=b@example.test "
             "commit -qm files", cwd=folder, timeout=None)


@part
def start(folder, authority):
    """As an ordinary user. `starts` is until the command prints, `ends` until `tower run` exits."""
    def milliseconds(case):
        command, place = case
        time.sleep(0.1)  # The kernel tears namespaces down in the background.
        began = time.perf_counter()
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              **user.options(cwd=place)) as process:
            assert process.stdout.readline()
            started = time.perf_counter()
        assert process.returncode == 0
        return ((started if moment == "starts" else time.perf_counter()) - began) * 1000

    user = User("bench")
    try:
        small, large = user.home / "small", user.home / "large"
        fill_repository(user, small, 100)
        fill_repository(user, large, 200_000)
        os.sync()
        with servers.tower(authority, users=[user.name]) as tower:
            run = user.command(tower.instance, "run", "--", "echo")
            for moment in "starts", "ends":
                wall = in_turns("start", {
                    "tower run, 100 files": (run, small),
                    "tower run, 200,000 files": (run, large),
                    "bubblewrap": ("bwrap --ro-bind / / --unshare-net echo".split(), small),
                }, milliseconds, rounds=21)
                ratio = wall["tower run, 100 files"] / wall["bubblewrap"]
                report(f"Time until `echo` {moment}, in a repository", "ms", wall,
                       ("tower run / bubblewrap", ratio))
    finally:
        user.remove()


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

    with sized(10) as small, sized(40000) as large:  # Near the configuration's limit.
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


@part
def providers(folder, authority):
    """They share one bundle, which holds all of the system's roots."""
    def cpu_per_reload(tower):
        before = tower.group.cpu_microseconds()
        with subprocess.Popen(tower.instance.command("reload"), stdout=subprocess.DEVNULL,
                              preexec_fn=tower.group.enter) as reload:
            while reload.poll() is None:
                began = time.monotonic()
                assert tower.instance.request("GET", "/nowhere", tower.token).status == 404
                waits.append(time.monotonic() - began)
                time.sleep(0.02)
        return (tower.group.cpu_microseconds() - before) / 1000

    @contextlib.contextmanager
    def sized(count):
        with servers.tower(authority, f"providers-{count}") as tower:
            known = tower.instance.config["providers"]
            known.update({f"p{number}": {"url": f"https://p{number}.test",
                                         "ca_file": "/etc/ssl/certs/ca-certificates.crt"}
                          for number in range(count)})
            tower.instance.configure()
            yield tower

    waits = []
    with sized(1000) as small, sized(10000) as large:
        cpu = in_turns("providers", {"1,000": small, "10,000": large}, cpu_per_reload, rounds=3)
    report("CPU for a reload, as providers grow", "ms", cpu,
           ("large / small", cpu["10,000"] / cpu["1,000"]))
    report("A new connection meanwhile", "ms", {"slowest": 1000 * max(waits)})


@part
def grants(folder, authority):
    def cpu_to_grant(count):
        with servers.tower(authority) as tower:
            before = tower.group.cpu_microseconds()
            for number in range(count):
                assert "result" in tower.instance.call("governor", "grant.create",
                                                       host=f"h{number}.test")
            return (tower.group.cpu_microseconds() - before) / 1000

    cpu = in_turns("grants", {"1,000": 1000, "10,000": 10000}, cpu_to_grant, rounds=3)
    report("CPU to make grants", "ms", cpu, ("large / small", cpu["10,000"] / cpu["1,000"]))


def main(names):
    if set(names) - set(PARTS):
        raise SystemExit(f"The parts are: {' '.join(PARTS)}")
    os.sched_setaffinity(0, {LOAD_CORE})
    resource.setrlimit(resource.RLIMIT_NOFILE, 2 * resource.getrlimit(resource.RLIMIT_NOFILE)[1:])
    with tempfile.TemporaryDirectory(prefix="tower-bench-") as scratch:
        folder = Path(scratch)
        authority = Authority(folder)
        with servers.provider(folder, authority):
            for name in names or PARTS:
                PARTS[name](folder, authority)


if __name__ == "__main__":
    main(sys.argv[1:])
