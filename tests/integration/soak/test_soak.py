"""Faults under load, judged by counting. `make soak` runs the long form."""

import collections
import os
import random
import re
from pathlib import Path

import pytest

from faults import SERVICES, Faults
from support.faults import Clock, small_disk
from support.name_server import NameServer
from support.network import add_host_name, shell
from support.provider import Provider
from support.waiting import wait_for
from traffic import OPERATORS, PROVIDERS, Traffic, key_of

FAULTS = int(os.environ.get("SOAK_FAULTS", 35))


@pytest.fixture
def servers(remote, authority):
    with Provider(remote, authority, "alpha.test") as alpha, \
            Provider(remote, authority, "beta.test") as beta:
        add_host_name("beta.test")  # This one is left to the name server.
        yield {"alpha": alpha, "beta": beta}


@pytest.fixture
def instance(make_instance):
    """Its state is on a disk small enough to fill."""
    instance = make_instance(init=False)
    with small_disk(instance.dir / "state", "512m"):
        yield instance
        instance.down()


@pytest.fixture
def clock(instance):
    return Clock(instance)


@pytest.fixture
def soaked(instance, clock, servers, authority):
    instance("init", "--dev-root-file", instance.root_file)
    instance.configure({
        "gateway": {"governor_timeout": "300ms"},
        "providers": {name: {"url": server.url, "ca_file": str(authority.certificate),
                             "inject": {"header": "Authorization"}}
                      for name, server in servers.items()},
        "profiles": {"soak": {"providers": list(PROVIDERS), "connect": [
            {"host": server.name, "port": server.port} for server in servers.values()]}},
        "operators": {name: {"company": "acme", "tenant_user": name, "agent_profile": "soak",
                             "environment": "production"} for name in OPERATORS},
    })
    instance.up()
    for operator in OPERATORS:
        for provider in PROVIDERS:
            instance.set_secret(provider, key_of(operator, provider), operator)
    return instance


def inject(faults, count, traffic):
    """Every kind in turn, shuffled. After each, every client must be served again."""
    shuffle = random.Random(count).sample
    order = [fault for _ in range(0, count, len(faults)) for fault in shuffle(faults, len(faults))]
    for number, fault in enumerate(order[:count], 1):
        fault()
        before = dict(traffic.served)
        wait_for(lambda: all(traffic.served[each] > before[each] for each in before),
                 f"service to return after {fault}", 60)
        if number % 50 == 0:
            print(f"{number} of {count} faults of this phase", flush=True)


def resources(instance, remote):
    """Pid, KiB and descriptors of each service, once the gateway's pool has been emptied."""
    shell(f"nsenter --net={remote.namespace} ss --kill --tcp state established")
    wait_for(lambda: instance.status()["services"]["gateway"]["details"]["connections"] == 0
             and not shell(f"ss -Hnt state established dst {remote.address}"), "an idle gateway")
    found = {}
    for name in SERVICES:
        pid = instance.pid(name)
        status = Path(f"/proc/{pid}/status").read_text()
        found[name] = (pid, int(re.search(r"RssAnon:\s+(\d+)", status)[1]),
                       len(os.listdir(f"/proc/{pid}/fd")))
    return found


def check_accounts(instance, traffic, away):
    allowed = instance.rows(event="activity.logged", verdict="allow")
    logged = {(row["operator"], row["provider"], row["target"].rpartition("/")[2])
              for row in allowed if row["path"] == "provider"}
    tunnels = collections.Counter((row["operator"], row["host"])
                                  for row in allowed if row["path"] == "connect")
    uploads = collections.Counter()

    for arrival in traffic.arrivals:
        operator, provider, kind, _ = arrival.mark.split("-")
        assert arrival.provider == provider
        if kind == "tunnel":
            assert arrival.authorization is None
            tunnels[operator, f"{provider}.test"] -= 1
        else:
            assert arrival.authorization == key_of(operator, provider)
            assert (operator, provider, arrival.mark) in logged
        uploads[arrival.mark] += kind == "upload"
        started = traffic.started[arrival.mark]
        assert not any(since < started and arrival.time < until for since, until in away)

    assert min(tunnels.values()) >= 0, "a tunnel has no row"
    assert max(uploads.values()) == 1, "a POST was sent twice"
    assert traffic.wrong_replies == []
    wait_for(lambda: all(row.get("duration_us") is not None or row["reason"]
                         for row in instance.rows(verdict="allow")), "every outcome")
    assert not instance.rows(event="log.trimmed")
    instance("log", "--verify")


def check_grants(instance, hosts):
    listed = instance("grant", "list", "--json").stdout
    subjects = " ".join(row["subject"] for row in instance.rows(action="grant.create"))
    assert [subjects.count(host) for host in hosts] == [listed.count(host) for host in hosts]


def test_nothing_is_lost_or_let_through_under_faults(soaked, clock, servers, remote, authority):
    traffic = Traffic(soaked, servers, authority)
    with NameServer() as name_server:
        name_server.addresses["beta.test"] = [remote.address]
        faults = Faults(soaked, traffic, name_server, clock)
        # A restart would hide a leak, so the last third kills nothing. Its first part warms up.
        sixth = FAULTS // 6 + 1
        with traffic:
            inject(faults.fatal + faults.lasting, FAULTS - 2 * sixth, traffic)
            inject(faults.lasting, sixth, traffic)
        before = resources(soaked, remote)
        with traffic:
            inject(faults.lasting, sixth, traffic)
        after = resources(soaked, remote)

    check_accounts(soaked, traffic, faults.governor_away)
    check_grants(soaked, faults.granted_hosts)
    for name, (pid, memory, descriptors) in after.items():
        print(f"{name}: {before[name][1]} -> {memory} KiB, "
              f"{before[name][2]} -> {descriptors} descriptors")
        assert pid == before[name][0], f"{name} crashed"
        assert memory <= before[name][1] + 1024, name
        assert descriptors <= before[name][2] + 4, name
    print(f"{FAULTS} faults; {len(traffic.started)} requests, {len(traffic.arrivals)} arrived, "
          f"{sum(traffic.served.values())} served, {traffic.failed} refused or cut")
