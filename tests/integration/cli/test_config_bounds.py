"""No configuration file costs much to read."""

import resource
import subprocess

import pytest

from support.instance import BIN

HOSTS = "".join(f"      - h{n}.test\n" for n in range(5000))
PROFILE = "version: 1\nprofiles:\n  p0:\n    connect: &hosts\n"


def check(instance, text):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
        if "sanitized" not in str(BIN):
            resource.setrlimit(resource.RLIMIT_AS, (256 << 20, 256 << 20))
    (instance.dir / "tower.yaml").write_text(text)
    return subprocess.run(instance.command("check"), capture_output=True, text=True,
                          preexec_fn=limit)


@pytest.mark.parametrize("text, limit", [
    (lambda: "[" * 200000, "more than 32 deep"),
    (lambda: "- " * 200000, "more than 32 deep"),
    (lambda: PROFILE + HOSTS + "".join(f"  p{n}: {{connect: *hosts}}\n" for n in range(1, 5000)),
     "more than 250000 values"),
    (lambda: PROFILE + HOSTS * 100, "more than 250000 values"),
    (lambda: PROFILE + HOSTS * 320, "The limit is 16 MiB"),
    (lambda: "version: 1\nprofiles: &a {p: *a}", "undefined alias"),
])
def test_input_past_a_limit_is_refused_by_it(instance, text, limit):
    refused = check(instance, text())
    assert refused.returncode == 1 and limit in refused.stderr, refused.stderr[:500]


def test_input_just_within_the_limits_is_read(instance):
    text = PROFILE + HOSTS + "".join(f"  p{n}: {{connect: *hosts}}\n" for n in range(1, 49))
    assert check(instance, text).returncode == 0


def test_merge_keys_are_merged(instance):
    assert check(instance, """version: 1
profiles:
  first: &first {connect: [first.test], region_api: false}
  second: &second {connect: [second.test]}
  own: {<<: *first, connect: [own.test]}
  both: {<<: [*second, *first]}
operators:
  default: &tenant {company: a, tenant_user: u, environment: production, agent_profile: own}
  other: {<<: *tenant, agent_profile: both}
""").returncode == 0
    instance.up("governor")
    allowed = {(operator, host) for operator in ("default", "other")
               for host in ("first", "second", "own") if instance(
                   "explain", f"{host}.test", "--operator", operator, check=False).returncode == 0}
    assert allowed == {("default", "own"), ("other", "second")}
