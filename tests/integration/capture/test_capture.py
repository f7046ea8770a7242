"""Connections of a program that knows nothing of proxies. Also run on Debian's kernel."""

import json
import queue
import shlex

from support.capture import Run, follow_fix
from support.name_server import NameServer
from support.network import add_host_name, network_namespace
from support.raw_http import PATIENCE, client_hello, echo_bytes
from support.sandbox import python
from support.walls import Witness, paused, remove_bpf, remove_nft

RESET = {"error": "ECONNRESET"}


def greeter(words):
    return lambda wire: wire.send(words)


def test_a_name_is_reached_over_either_family_and_its_row_names_the_process(site, run):
    server = site.raw_host(echo_bytes)
    for family in "4", "6":
        result = run.do("talk", server.name, server.port, "ping", family)
        assert result["heard"] == "ping" and result["peer"] == result["dialled"]
        assert (":" in result["peer"][0]) == (family == "6")

    rows = run.rows(path="connect")
    assert [(row["host"], row["port"], row["verdict"], row["comm"]) for row in rows] == [
        (server.name, server.port, "allow", "python3")] * 2
    assert len({row["pid"] for row in rows}) == 2
    assert "refused" not in run.close()


def test_an_allowed_address_is_reached_and_any_other_is_a_drop(site, run, remote):
    server, other = site.server(greeter("220 hello")), site.server(greeter("never"))
    assert run.do("talk", remote.address, server.port) == {"error": "EPERM"}

    site.allow(remote.address, server.port, tls=False)
    site.allow("2001:db8:1::/64", server.port, tls=False)
    for address in remote.address, f"::ffff:{remote.address}", remote.address6:
        result = run.do("talk", address, server.port)
        assert (result["heard"], result["peer"]) == ("220 hello", [address, server.port])
    assert [row["host"] for row in run.rows(verdict="allow")] == [
        remote.address, remote.address, remote.address6]

    assert run.do("talk", remote.address, other.port) == {"error": "EPERM"}
    assert run.wait_rows(event="kernel.drop", port=other.port) and other.connections == 0


def test_no_lookup_leaves_and_a_refused_one_comes_with_its_fix(site, workdir, remote):
    with NameServer() as names:
        names.addresses = {"wanted.test": [remote.address], "secret.wanted.test": [remote.address]}
        with Run(site.tower, workdir) as first:
            assert first.do("look_up", "secret.wanted.test") == {"error": "no name"}
            [row] = first.rows(path="connect")
            assert (row["host"], row["reason"], row["lookup"]) == (
                "secret.wanted.test", "host_not_allowed", True)
        follow_fix(site.tower, first.summary)

        with Run(site.tower, workdir) as second:
            assert len(second.do("look_up", "secret.wanted.test")["addresses"]) == 2
            assert names.queries == [] and second.rows(path="connect") == []
            hello = client_hello("secret.wanted.test").decode("latin-1")
            assert second.do("talk", "secret.wanted.test", 443, hello) == RESET
            assert set(names.queries) == {"secret.wanted.test"}
        assert "dropped" not in second.summary


def test_a_stand_in_gives_nothing_elsewhere(site, run, workdir):
    server, other_port = site.server(echo_bytes), site.server(echo_bytes)
    site.allow(server.name, server.port)
    site.allow("other.test", server.port)
    stand_in = run.stand_in(server.name)
    own, foreign = (client_hello(name).decode("latin-1") for name in (server.name, "other.test"))

    assert run.do("talk", stand_in, other_port.port, own) == RESET
    assert run.do("talk", stand_in, server.port, foreign) == RESET
    with Run(site.tower, workdir) as neighbour:
        assert neighbour.stand_in(server.name) != stand_in
        assert neighbour.do("talk", stand_in, server.port, own) == RESET
        assert [row["host"] for row in neighbour.rows(verdict="deny")] == [stand_in]
    assert (server.connections, other_port.connections) == (0, 0)
    run.wait_rows(port=other_port.port, reason="host_not_allowed")
    run.wait_rows(port=server.port, reason="sni_mismatch")

    assert run.do("talk", stand_in, server.port, own)["heard"] == own
    assert run.do("datagram", stand_in, server.port) == {"error": "EPERM"}
    [drop] = run.wait_rows(event="kernel.drop")
    assert (drop["protocol"], drop["address"], drop["comm"]) == ("udp", stand_in, "python3")


def test_what_a_client_sent_before_it_left_still_arrives(site, run):
    received = queue.Queue()
    server = site.raw_host(lambda wire: received.put(wire.read_to_end()))
    stand_in = run.stand_in(server.name)
    with paused(site.tower, "gateway"):
        run.do("drop_off", stand_in, server.port, "last words")
    assert received.get(timeout=PATIENCE) == b"last words"


def test_localhost_leads_to_the_hosts_service_unless_the_run_has_its_own(site, run):
    service = site.server(greeter("the host's"), loopback=True)
    assert run.do("talk", "127.0.0.1", service.port) == {"error": "ECONNREFUSED"}

    site.allow("localhost", "any", private=True, tls=False)
    for address in "127.0.0.1", "::1":
        assert run.do("talk", address, service.port)["heard"] == "the host's"
    assert [row["host"] for row in run.rows(verdict="allow")] == ["localhost"] * 2

    own = run(shlex.join(python(f"""
        import dial, json, socket, threading
        server = socket.create_server(("127.0.0.1", {service.port}))
        threading.Thread(target=lambda: server.accept()[0].send(b"its own")).start()
        print(json.dumps([dial.attempt("talk", each, {service.port})
                          for each in ("::1", "127.0.0.1")]))""")))
    over_ipv6, over_ipv4 = json.loads(own.stdout)
    assert (over_ipv6, over_ipv4["heard"]) == ({"error": "ECONNREFUSED"}, "its own")


def test_with_either_kernel_wall_gone_nothing_passes_by_the_gateway(site, run, remote):
    server = site.raw_host(echo_bytes)
    site.allow(remote.address, server.port, tls=False)
    peers = run.stand_in(server.name), remote.address
    (pid, *_) = open(f"{site.tower.status()['sandboxes'][0]['cgroup']}/cgroup.procs").read().split()

    with paused(site.tower):
        with network_namespace(f"/proc/{pid}/ns/net"):
            remove_nft(run.id)
        assert [run.do("talk", peer, server.port, "x")["heard"] for peer in peers] == ["x", "x"]
        assert len(run.rows(verdict="allow")) == server.connections == 2

        remove_bpf(run.id)
        witness = Witness(remote.namespace)
        assert [run.do("talk", peer, server.port, "x") for peer in peers] == [
            {"error": "ENETUNREACH"}] * 2
        assert witness.arrivals() == set()
        witness.close()

    run.wait_rows(event="kernel.tamper", layer="bpf", repaired=True)
    add_host_name(server.name, remote.address6)
    assert run.do("talk", server.name, server.port, "again")["heard"] == "again"
