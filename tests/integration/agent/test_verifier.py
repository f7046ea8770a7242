"""A program that the kernel's verifier refuses is reported as that."""

import subprocess

from support.instance import REPOSITORY

PROGRAM = '__attribute__((section("cgroup_skb/egress"))) int judge(int *skb) { return %s; }'


def load(tmp_path, result):
    subprocess.run(["clang", "-target", "bpf", "-O2", "-xc", "-c", "-", "-o", tmp_path / "a.o"],
                   input=PROGRAM % result, text=True, check=True)
    return subprocess.run([REPOSITORY / "build/vm/load-bpf", "a.o"], cwd=tmp_path, text=True,
                          capture_output=True, check=True)


def test_the_reason_and_the_log_are_given(tmp_path):
    assert load(tmp_path, "1").stdout == "a.o: loaded\n"
    refused = load(tmp_path, "!skb[1000]")
    assert "verifier refused one of Tower's programs: invalid bpf_context access" in refused.stdout
    assert "root" not in refused.stdout and "(r1 +4000)" in refused.stderr
