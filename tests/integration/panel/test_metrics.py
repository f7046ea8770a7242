"""metrics.listen, checked by Prometheus's own promtool."""

import re
import socket
import subprocess
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from support.instance import SECRET
from support.network import free_port
from support.sandbox import Sandbox
from support.waiting import wait_for


class Metrics:
    def __init__(self):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"

    def text(self, path="/metrics"):
        with urlopen(f"http://{self.address}{path}", timeout=30) as reply:
            return reply.read().decode()

    def samples(self):
        lines = (line.split() for line in self.text().splitlines() if not line.startswith("#"))
        return {series: float(value) for series, value in lines}

    def wait(self, series, value):
        wait_for(lambda: self.samples().get(series) == value, f"{series} to be {value}", 40)

    def check(self):
        verdict = subprocess.run(["promtool", "check", "metrics"], input=self.text(), text=True,
                                 capture_output=True)
        assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")


@pytest.fixture
def metrics(instance, provider):
    served = Metrics()
    config = instance.standard_config(provider)
    config["profiles"]["coding"]["limits"] = {"tokens_per_day": 1000}
    instance.configure({**config, "metrics": {"listen": served.address}})
    instance.up()
    instance.set_secret("echo", SECRET)
    return served


def test_requests_latency_and_tokens(instance, provider, metrics):
    metrics.check()
    provider.fallback = lambda exchange: exchange.reply(
        {"usage": {"input_tokens": 200, "output_tokens": 50}})
    token = instance.token()
    for each in token, token, instance.token("trial"), "twr_unknown":
        instance.request("POST", "/proxy/echo/v1/messages", each, "{}")
    instance.request("CONNECT", "denied.test:443",
                     headers={"Proxy-Authorization": f"Bearer {token}"})

    for series, value in {
            'tower_requests_total{path="provider",verdict="allow"}': 2,
            'tower_requests_total{path="provider",verdict="synthetic"}': 1,
            'tower_requests_total{path="provider",verdict="deny"}': 1,
            'tower_requests_total{path="connect",verdict="deny"}': 1,
            'tower_refusals_total{reason="host_not_allowed"}': 1,
            'tower_request_duration_seconds_bucket{le="300"}': 3,
            'tower_request_duration_seconds_count': 3,
            'tower_model_tokens_total{operator="default",provider="echo",kind="input"}': 400,
            'tower_model_tokens_total{operator="default",provider="echo",kind="output"}': 100,
            'tower_budget_used_tokens{operator="default"}': 500,
            'tower_budget_limit_tokens{operator="default"}': 1000,
            'tower_audit_writable': 1}.items():
        metrics.wait(series, value)
    assert metrics.samples()["tower_request_duration_seconds_sum"] > 0
    metrics.check()


def test_a_request_that_the_log_cannot_take_counts_as_refused(instance, metrics):
    token, store = instance.token(), instance.dir / "state/governor/tower.db"
    moved = store.rename(store.with_suffix(".moved"))
    wait_for(lambda: instance.request("GET", "/proxy/echo/", token).status == 403, "a refusal")
    samples = metrics.samples()
    assert samples['tower_refusals_total{reason="enforcement_unavailable"}'] == 1
    assert samples["tower_audit_writable"] == 0
    moved.rename(store)


def test_the_runtime_cannot_add_a_series(instance, metrics):
    token = instance.token()
    metrics.wait("tower_agent_up", 1)
    before = set(metrics.samples())
    for method, target in [("GET", "/proxy/chosen/x"), ("CHOSEN", "/proxy/echo/chosen"),
                           ("GET", "/chosen"), ("CONNECT", "chosen.test:443")]:
        instance.request(method, target, token, headers={"Proxy-Authorization": f"Bearer {token}"})
    metrics.wait('tower_requests_total{path="connect",verdict="deny"}', 1)
    assert all("tower_model_tokens_total" in new for new in set(metrics.samples()) - before)
    assert "chosen" not in metrics.text().lower()


def test_drops_repairs_and_the_vault(instance, remote, workdir, metrics):
    with Sandbox(instance, workdir) as sandbox:
        metrics.wait('tower_workloads{kind="sandbox",state="enforced"}', 1)
        sandbox(f"curl -s --noproxy '*' http://{remote.address}:81/")
        metrics.wait('tower_kernel_drops_total{layer="bpf"}', 1)

        [opened] = instance.call("agent", "status")["result"]["sandboxes"]
        subprocess.run(f"rm -r /sys/fs/bpf/tower/*/{opened['id']}", shell=True, check=True)
        metrics.wait("tower_repairs_total", 1)

    metrics.wait('tower_vault_state{state="ok"}', 1)
    instance.down("vaultd")
    metrics.wait('tower_vault_state{state="down"}', 1)
    assert metrics.samples()['tower_vault_state{state="ok"}'] == 0


def test_each_service_is_up_down_or_left_out_as_unknown(instance, metrics):
    for service in "gateway", "sandbox", "vaultd", "agent":
        metrics.wait(f'tower_service_up{{service="{service}"}}', 1)
        instance.down(service)
        metrics.wait(f'tower_service_up{{service="{service}"}}', 0)
    samples = metrics.samples()
    assert (samples["tower_agent_up"], samples['tower_service_up{service="governor"}']) == (0, 1)
    assert 'tower_service_up{service="gateway"}' not in samples


def test_an_idle_client_or_a_wrong_path_holds_nothing_up(instance, metrics):
    with socket.create_connection(("127.0.0.1", metrics.port)) as idle:
        idle.sendall(b"GET /met")
        with pytest.raises(HTTPError, match="404"):
            metrics.text("/")
        assert instance.request("GET", "/proxy/echo/", instance.token()).status == 200


def test_a_new_address_needs_a_restart(instance, metrics):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        instance.config["metrics"]["listen"] = f"127.0.0.1:{taken.getsockname()[1]}"
        instance.configure()
        assert "metrics.listen" in instance("reload", check=False).stderr
        assert "tower_build_info" in metrics.text()

        instance.down()
        refused = instance("up", "--detach", check=False)
        assert refused.returncode == 1 and "metrics.listen" in refused.stderr


def test_the_manual_lists_every_family(metrics, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/panel.md").read_text()
    assert set(re.findall(r"# TYPE (\w+)", metrics.text())) == set(
        re.findall(r"^\| `(tower_\w+)`", manual, re.MULTILINE))
