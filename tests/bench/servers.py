"""The provider, and the proxies that are compared. Each is a context manager that gives a Proxy."""

import contextlib
import subprocess
from dataclasses import dataclass

from rig import LOAD_CORE, PROXY_CORE, Group, wrk
from support.instance import BIN, SECRET, Instance
from support.network import add_host_name, free_port

HOST = "provider.test"
PROVIDER_PORT = 9443
SOURCE_PORT = 9444  # Where tunnels lead.
MODEL_PORT = 9445
ROOMY = {"max_connections": 20000, "max_connections_per_sandbox": 20000}


@dataclass
class Proxy:
    group: Group
    port: int
    token: str = "unused"
    instance: Instance = None
    speaks_connect: bool = True

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/proxy/echo/items"

    def cpu_per_request(self, connections=64):
        before = self.group.cpu_microseconds()
        load = wrk(self.url, self.token, connections)
        return (self.group.cpu_microseconds() - before) / load.requests


def _nginx(folder, name, group, port, servers):
    config = folder / f"{name}.conf"
    config.write_text(f"""
        daemon off; user root; worker_processes 1; pid {folder}/{name}.pid;
        events {{ worker_connections 4096; }}
        http {{ keepalive_requests 1000000000; access_log off; {servers} }}
    """)
    return group.serving(port, "nginx", "-e", "stderr", "-c", config)


def provider(folder, authority):
    """TLS 1.3, and 1 KiB of JSON for whoever shows the credential."""
    add_host_name(HOST, "127.0.0.1")
    certificate, key = authority.issue(HOST)
    body = '{"text": "%s"}' % ("tower of words " * 70)[:1012]
    return _nginx(folder, "provider", Group("provider", LOAD_CORE), PROVIDER_PORT, f"""
        server {{
            listen 127.0.0.1:{PROVIDER_PORT} ssl; ssl_protocols TLSv1.3;
            ssl_certificate {certificate}; ssl_certificate_key {key};
            default_type application/json;
            if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}
            return 200 '{body}';
        }}
    """)


@contextlib.contextmanager
def nginx(folder, authority):
    """Equal work: it asks over a UNIX socket, gets the credential there, and logs."""
    proxy = Proxy(Group("nginx", PROXY_CORE), free_port())
    keep = "keepalive 256; keepalive_requests 1000000000;"
    verdicts = f"unix:{folder}/verdicts-{proxy.port}.sock"
    with _nginx(folder, "peer", proxy.group, proxy.port, f"""
        upstream provider {{ server 127.0.0.1:{PROVIDER_PORT}; {keep} }}
        upstream verdicts {{ server {verdicts}; {keep} }}
        proxy_http_version 1.1;
        server {{
            listen {verdicts};
            add_header Credential "Bearer {SECRET}";
            return 204;
        }}
        server {{
            listen 127.0.0.1:{proxy.port}; access_log {folder}/access.log;
            location /proxy/echo/ {{
                auth_request /verdict; auth_request_set $credential $upstream_http_credential;
                proxy_set_header Authorization $credential; proxy_set_header Connection "";
                proxy_ssl_protocols TLSv1.3; proxy_ssl_verify on; proxy_ssl_name {HOST};
                proxy_ssl_trusted_certificate {authority.certificate};
                proxy_pass https://provider/;
            }}
            location = /verdict {{
                internal; proxy_pass_request_body off; proxy_set_header Connection "";
                proxy_pass http://verdicts;
            }}
        }}
    """):
        yield proxy


@contextlib.contextmanager
def _haproxy(folder, rules):
    proxy = Proxy(Group("haproxy", PROXY_CORE), free_port(), speaks_connect=False)
    config = folder / "haproxy.cfg"
    config.write_text("\n".join([
        "global", "nbthread 1", "maxconn 2000", "listen bench", f"bind 127.0.0.1:{proxy.port}",
        "timeout connect 30s", "timeout client 30s", "timeout server 30s", *rules, ""]))
    with proxy.group.serving(proxy.port, "haproxy", "-db", "-f", config):
        yield proxy


def haproxy(folder, authority, port=PROVIDER_PORT):
    """Less work: a fixed header, no question, no log."""
    return _haproxy(folder, [
        "mode http", "http-reuse always",
        f'http-request set-header Authorization "Bearer {SECRET}"',
        f"server provider 127.0.0.1:{port} ssl verify required verifyhost {HOST} "
        f"ca-file {authority.certificate}"])


def haproxy_tunnel(folder):
    return _haproxy(folder, ["mode tcp", "option splice-request", "option splice-response",
                             f"server source 127.0.0.1:{SOURCE_PORT}"])


@contextlib.contextmanager
def squid(folder):
    proxy = Proxy(Group("squid", PROXY_CORE), free_port())
    config = folder / "squid.conf"
    config.write_text("\n".join([
        f"http_port 127.0.0.1:{proxy.port}", "http_access allow all", "cache deny all",
        "access_log none", "cache_log /dev/null", "pid_filename none", "pinger_enable off",
        "visible_hostname localhost", ""]))
    with proxy.group.serving(proxy.port, "squid", "-N", "-f", config):
        yield proxy


@contextlib.contextmanager
def tower(authority, name="tower", rules=(), gateway=(), logged_rows=0, users=()):
    """All five services and their supervisor, with default settings."""
    group, instance = Group(name, PROXY_CORE), Instance()
    try:
        instance.configure({
            "gateway": dict(gateway),
            "providers": {"echo": {
                "url": f"https://{HOST}:{PROVIDER_PORT}", "private": True,
                "ca_file": str(authority.certificate),
                "inject": {"header": "Authorization", "format": "Bearer {secret}"}},
                "anthropic": {"preset": "anthropic", "url": f"https://{HOST}:{MODEL_PORT}",
                              "private": True, "ca_file": str(authority.certificate)}},
            "profiles": {"bench": {
                "providers": [*rules, {"name": "echo", "paths": ["/items"]}, "anthropic"],
                "connect": [{"host": HOST, "port": SOURCE_PORT, "private": True}]}},
            "operators": {"default": {"company": "acme", "tenant_user": "u1",
                                      "agent_profile": "bench", "environment": "production",
                                      "users": list(users)}},
        })
        if logged_rows:
            instance.dir.chmod(0o711)
            subprocess.run([BIN.parent / "bench/fill-log", instance.dir, str(logged_rows), "32"],
                           check=True, stdout=subprocess.DEVNULL)
        subprocess.run(instance.command("up", "--detach"), preexec_fn=group.enter, check=True,
                       stdout=subprocess.DEVNULL)
        for provider_name in "echo", "anthropic":
            instance.set_secret(provider_name, SECRET)
        yield Proxy(group, instance.port, instance.token(), instance)
    finally:
        instance.destroy(quiet=True)
