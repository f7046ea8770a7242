"""What a run prints, in tmux. tests/unit/cli/test_screen.c has the long lists of sequences."""

import base64
import contextlib
import os
import re
import select
import subprocess

import pytest

from support.terminal import Terminal
from support.tmux import Tmux
from support.waiting import wait_for

PLANTED = base64.b64encode(b"planted").decode()
WRITES = {
    "whole": rf"printf '\e]52;c;{PLANTED}\a'",
    "by_bytes": rf"""text=$'\e]52;c;{PLANTED}\e\\'
        for ((i = 0; i < ${{#text}}; i++)); do printf %s "${{text:i:1}}"; sleep 0.01; done""",
    "by_streams": rf"printf '\e]5'; printf '2;c;' >&2; printf '{PLANTED}\a' >/dev/tty",
    "ended_by_the_next": rf"printf '\e]52;c;{PLANTED}'",
}
# Asks for the cursor's place too, so that some answer always comes.
READ = r"""stty raw -echo; printf '\e]52;c;?\a\e[6n'; read -r -d R answer; stty sane
    echo "$answer" >answer"""


@pytest.fixture
def tmux(shared, workdir, tmp_path):
    outer = Terminal(workdir)
    outer.command(f"export TOWER_DIR={shared.dir} "
                  f"PATH={shared.command()[0].removesuffix('/tower')}:$PATH")
    with contextlib.closing(Tmux(tmp_path, outer)) as opened:
        opened("set-buffer", "private")
        yield opened


@pytest.fixture
def running(shared, workdir):
    """The id of a run, for `exec`."""
    with subprocess.Popen(shared.command("run", "sh", "-c", "echo; exec cat"), cwd=workdir,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield shared.status()["sandboxes"][-1]["id"]


@pytest.mark.parametrize("way", WRITES)
def test_the_clipboard_cannot_be_written(tmux, workdir, running, way):
    (workdir / "print").write_text(WRITES[way])
    end = r"printf '\e\\'"
    for tower in "tower run", f"tower exec {running} --":
        tmux.run(f"{tower} bash print; {end}")
        assert tmux.clipboard() == "private"
    tmux.run(f"bash print; {end}")
    assert tmux.clipboard() == "planted"


@pytest.mark.parametrize("target, redirection", [
    ("&1", "</dev/null 2>/dev/null"), ("&2", "</dev/null >/dev/null"), ("&0", "&>/dev/null"),
    ("/dev/tty", "&>/dev/null"), ("/dev/stdout", ">/dev/tty")])
def test_whichever_stream_is_the_terminal(tmux, workdir, running, target, redirection):
    (workdir / "print").write_text(rf"printf 'sho\e]52;c;{PLANTED}\awn\n' >{target}")
    for tower in "tower run", f"tower exec {running} --":
        tmux.run(f"{tower} bash print {redirection}")
        assert tmux.clipboard() == "private" and "shown" in tmux.screen()
    tmux.run(f"bash print {redirection}")
    assert tmux.clipboard() == "planted"


def test_nothing_passes_through_to_the_terminal_around_tmux(tmux, workdir):
    (workdir / "print").write_text(rf"printf '\ePtmux;\e\e]52;c;{PLANTED}\a\e\\'")
    tmux.run("tower run bash print; echo between-$((6 * 7))")
    assert PLANTED not in tmux.outer.expect("between-42")
    tmux.run("bash print")
    tmux.outer.expect(f"52;c;{PLANTED}")


@pytest.mark.parametrize("ending", ["", "| cat"])
def test_the_clipboard_cannot_be_read(tmux, workdir, ending):
    """Through a pipe the question does reach tmux."""
    (workdir / "ask").write_text(READ)
    secret = base64.b64encode(b"private").decode()
    tmux.run(f"tower run bash ask {ending}")
    answer = (workdir / "answer").read_text()
    assert re.search(r"\x1b\[\d+;\d+$", answer) and secret not in answer
    tmux.run(f"bash ask {ending}")
    assert secret in (workdir / "answer").read_text()


def test_a_screen_is_drawn_as_without_tower(tmux, workdir):
    (workdir / "draw").write_text(r"""
        printf '\e]2;the-title\a\e[?1049h\e[?1002;1006;2004h\e[?25l\e[2J\e[3;5H'
        printf '\e[1;38;2;255;128;0m❯ ✳ 🐛\e[m \e]8;;https://a.test/\e\\link\e]8;;\e\\ \e(0lqk\e(B'
        stty raw -echo; printf '\e[9Hready'; read -r -d '~' _; read -r -d '~' pasted; stty sane
        printf '\e[?1049l%q' "$pasted"
    """)
    flags = "alternate_on", "mouse_button_flag", "mouse_sgr_flag", "cursor_flag"
    drawn = []
    for tower in "tower run", "":
        tmux.start(f"{tower} bash draw")
        tmux.expect("ready")
        drawn.append((tmux.screen("-e"), tmux.show("pane_title", *flags)))
        tmux("paste-buffer", "-p")
        tmux.finish()
        assert r"private\E[201" in tmux.screen()
        # The script leaves its modes set.
        assert tmux.show(*flags) == (["0", "0", "0", "1"] if tower else ["0", "1", "1", "0"])
    assert drawn[0] == drawn[1] and drawn[0][1] == ["the-title", "1", "1", "1", "0"]


def test_a_stopped_run_takes_its_modes_along(tmux, workdir):
    (workdir / "wait").write_text(r"printf '\e[?1002hready'; read -r _")
    tmux.outer.type("tower run bash wait\r")
    tmux.expect("ready")
    tmux.outer.type("\x1a")
    tmux.expect("Stopped")
    assert tmux.show("mouse_button_flag") == ["0"]
    tmux.outer.type("fg\r")
    wait_for(lambda: tmux.show("mouse_button_flag") == ["1"], "the mode to return")


def test_two_runs_on_one_terminal_cannot_complete_each_others_sequences(shared, workdir):
    """The terminal is read in small pieces, so that it is full whenever they write."""
    title, count = b"\x1b]2;title\a", 20000
    master, slave = os.openpty()
    runs = [subprocess.Popen(
        shared.command("run", "sh", "-c", f"yes '{text}' | head -n {count} | tr -d '\\n'"),
        cwd=workdir, stdin=subprocess.DEVNULL, stdout=slave) for text in (title.decode(), "x" * 10)]
    shown = bytearray()
    while len(shown) < 20 * count:
        assert select.select([master], [], [], 10)[0]
        shown += os.read(master, 97)
    assert [run.wait(30) for run in runs] == [0, 0] and shown.count(title) == count
    os.close(master)
    os.close(slave)


def test_a_signal_ends_a_run_whose_terminal_has_stalled(shared, workdir):
    master, slave = os.openpty()
    run = subprocess.Popen(shared.command("run", "--quiet", "yes"), cwd=workdir,
                           stdin=subprocess.DEVNULL, stdout=slave)
    os.read(master, 1)
    wait_for(lambda: run.terminate() or run.poll() is not None, "the run to end")
    os.close(master)
    os.close(slave)


def test_output_that_is_no_terminal_stays_as_it_is(run):
    assert run(["bash", "-c", WRITES["whole"]]).stdout == f"\x1b]52;c;{PLANTED}\a"
