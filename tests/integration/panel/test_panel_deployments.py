"""The panel as a team runs it: over a fleet, behind TLS, and with a key that lasts."""

import contextlib
import secrets
import socket
import socketserver
import threading

import pytest

from support.network import add_host_name, free_port
from support.panel import Panel, tunnel
from support.postgres import Postgres
from support.sandbox import Sandbox


@pytest.fixture
def visitor(browser):
    browser.emulate()
    yield browser
    browser.get("about:blank")


def test_a_fleets_hosts_rows_and_runs_are_on_one_page(instance, provider, make_instance, workdir,
                                                      visitor):
    with Postgres() as postgres:
        store, other = postgres.new_store(), make_instance()
        for each, name in (instance, "here"), (other, "there"):
            each.configure({**each.standard_config(provider), "store": {**store, "node": name}})
        instance.up()
        other.up("governor")
        with Panel(instance) as panel:
            visitor.get(f"{panel.url}#/hosts")
            visitor.wait_text("#hosts .host:first-child", "tower-agent running")
            visitor.wait_text("#hosts .host:last-child", "Chain checked there")
            visitor.wait_text("#headline", "tower-agent not reporting")
            other.up()
            visitor.wait_text("#headline", "Enforcing")
            other.down("gateway")
            visitor.wait_text("#health", "Gateway stopped\n\non there")
            other.up()

            for number, each in enumerate(60 * [instance, other]):
                each.call("governor", "audit.append",
                          events=[{"event": "kernel.tamper", "change": f"Change {number}."}])
            visitor.visit("activity?search=CHANGE+.&kind=kernel.tamper")
            visitor.wait(lambda: visitor.count(".feed li") == 100, "a page of both hosts' rows")
            visitor.click("#activity .earlier")
            visitor.wait_text(".feed li", "Change 19.")
            assert visitor.count(".feed li") == 20

            with Sandbox(other, workdir) as sandbox:
                visitor.visit("runs")
                visitor.wait_text("#runs", "there")
                visitor.press("Stop: run")
                visitor.click("dialog[open] .danger")
                assert sandbox.process.wait(30)
                visitor.wait_text("#runs", "stopped by panel")
        for each in instance, other:
            each.down()


@contextlib.contextmanager
def tls_in_front(port, context, backend):
    """Passes each request on as it is, as a proxy that keeps the Host does."""
    def pump(source, sink):
        with contextlib.suppress(OSError):
            while piece := source.recv(65536):
                sink.sendall(piece)
            sink.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with contextlib.suppress(OSError), \
                    context.wrap_socket(self.request, server_side=True) as outer, \
                    socket.create_connection(("127.0.0.1", backend)) as inner:
                threading.Thread(target=pump, args=(inner, outer), daemon=True).start()
                pump(outer, inner)

    with socketserver.ThreadingTCPServer(("127.0.0.1", port), Relay) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield
        server.shutdown()


def test_behind_tls_it_signs_in_and_makes_changes(tower, authority, visitor):
    add_host_name("panel.test", "127.0.0.1")
    port, context = free_port(), authority.server_context("panel.test")
    visitor.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
    tunnel(tower, tower.token(), "wanted.test:443")
    with Panel(tower) as unnamed, tls_in_front(stray := free_port(), context, unnamed.port):
        visitor.get(f"https://panel.test:{stray}/?key={unnamed.key}")
        assert "--public-url" in visitor.text("body")

    with Panel(tower, "--public-url", f"https://panel.test:{port}") as panel, \
            tls_in_front(port, context, panel.port):
        assert panel.url.startswith(f"https://panel.test:{port}/?key=")
        visitor.get(f"{panel.url}#/access")
        visitor.press("Allow for an hour: wanted.test")
        visitor.wait_text("#grants", "wanted.test")
        assert panel.key not in visitor.current_url
        assert [cookie["secure"] for cookie in visitor.get_cookies()].count(True) == 1


@pytest.mark.parametrize("lasting", [True, False])
def test_only_a_key_file_keeps_a_page_signed_in_across_a_restart(tower, tmp_path, visitor, lasting):
    key = tmp_path / "key"
    key.write_text(secrets.token_hex(32) + "\n")
    key.chmod(0o600)
    flags = ["--key-file", key] if lasting else []
    with Panel(tower, *flags) as first:
        visitor.get(f"http://127.0.0.1:{first.port}/?key="
                    f"{key.read_text().strip() if lasting else first.key}")
        visitor.wait_text("#headline", "Enforcing")
    visitor.wait_text("#trouble", "The panel does not answer")

    with Panel(tower, *flags, port=first.port):
        visitor.wait_text("header", "Enforcing" if lasting else "Open the URL")
        visitor.refresh()
        assert visitor.count("#headline") == lasting
