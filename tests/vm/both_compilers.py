"""Runs in each guest: every BPF object, from the clang of Debian 12 and from that of Debian 13."""

import platform
import subprocess

import pytest

from support.instance import REPOSITORY

BUILD = REPOSITORY / "build"


@pytest.mark.parametrize("release", ["bookworm", "trixie"])
def test_this_kernel_takes_every_program(release):
    sources = sorted(path.stem for path in REPOSITORY.glob("bpf/*.bpf.c"))
    result = subprocess.run([BUILD / "vm/load-bpf", *(f"{name}.o" for name in sources)],
                            cwd=BUILD / release / "generated", capture_output=True, text=True)
    outcomes = dict(line.split(": ", 1) for line in result.stdout.splitlines())
    if platform.release().startswith("6.1."):  # It has no hooks for UNIX sockets.
        assert "did not take" in outcomes.pop("unix.bpf.o")
    assert len(outcomes) >= 3 and set(outcomes.values()) == {"loaded"}, result.stderr[-3000:]
