"""The agents' own screens, in tmux."""

import contextlib
import re
import shlex
from typing import NamedTuple

import pytest

from support.model import FINISHED, QUESTION
from support.terminal import Terminal
from support.tmux import Tmux
from support.waiting import wait_for

COLOUR = r"\x1b\[[0-9;]*([34]8;|[39][1-6]m)"


@pytest.fixture
def tmux(dev, forge):
    options = dev.options(cwd=dev.project)
    outer = Terminal(rows=40, columns=120, **{name: options[name] for name in (
        "cwd", "user", "group", "extra_groups")})
    outer.command("export " + shlex.join(f"{name}={value}" for name, value in dev.env.items())
                  + f" TOWER_DIR={dev.instance.dir}")
    dev.instance.home.chmod(0o755)
    with contextlib.closing(Tmux(dev.home, outer)) as opened:
        yield opened


class Agent(NamedTuple):
    prompt: str
    leave: str
    trust: tuple = ()  # What the agent asks about the folder, and the keys that say yes.
    resume: str = ""


AGENTS = {
    "claude": Agent("shift+tab to cycle", "/exit", ("Yes, I trust this folder", "Down", "Enter"),
                    "--continue"),
    "codex": Agent("Ask Codex to do anything", "/quit", ("Trust and continue", "Enter"),
                   "resume --last"),
    "gemini": Agent("Type your message", "/quit"),
    "opencode": Agent("Ask anything", "/exit"),
}


def press_until(tmux, keys, shown):
    """Keys that come while a screen is still being set up are lost, so they are pressed again."""
    for _ in range(10):
        tmux("send-keys", *keys)
        with contextlib.suppress(AssertionError):
            return wait_for(lambda: shown(tmux.screen()), "the keys to work", timeout=3)
    raise AssertionError(tmux.screen())


def start(tmux, agent, command):
    tmux.start(command)
    if agent.trust:
        question, *keys = agent.trust
        tmux.expect(question)
        press_until(tmux, keys, lambda screen: question not in screen)
    tmux.expect(agent.prompt)


def say(tmux, text, answer):
    tmux("set-buffer", text)
    tmux("paste-buffer", "-p")
    tmux.expect(text)
    press_until(tmux, ["Enter"], lambda screen: answer in screen)


def leave(tmux, agent):
    tmux("send-keys", "-l", agent.leave)
    press_until(tmux, ["Enter"], lambda screen: f"done-{tmux.lines}" in screen)
    said = [line for line in tmux.screen().splitlines() if line.startswith("tower:")]
    assert len(said) == 1 and "tokens in" in said[0], tmux.screen()
    assert tmux.show("alternate_on", "mouse_any_flag", "cursor_flag") == ["0", "0", "1"]


@pytest.mark.parametrize("name", AGENTS)
def test_it_starts_with_no_sign_in_and_resumes(tmux, name):
    agent = AGENTS[name]
    start(tmux, agent, f"tower run -- {name}")
    wait_for(lambda: re.search(COLOUR, tmux.screen("-e")), "a colour")
    if not agent.resume:
        say(tmux, QUESTION, "Commands so far: 0")
        return leave(tmux, agent)

    say(tmux, "Please run `echo hi`", FINISHED)
    leave(tmux, agent)
    tmux.start(f"tower run -- {name} {agent.resume}")
    tmux.expect(FINISHED)
    say(tmux, QUESTION, "Commands so far: 1")
    leave(tmux, agent)


def test_claude_left_open_clones_no_marketplace(dev, tmux):
    """It would some seconds in. The control starts later, so it shows when that has passed."""
    start(tmux, AGENTS["claude"], "tower run -- claude")
    tmux("new-window", "-c", dev.project, "env", f"PATH={dev.env['PATH']}", "bash", "--norc")
    start(tmux, AGENTS["claude"], "tower run --home none "
          "--env CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL=0 -- claude")
    run, control = (row["sandbox"] for row in dev.instance.rows(event="run.started")[-2:])
    wait_for(lambda: dev.instance.rows(host="github.com", sandbox=control), "the clone", timeout=60)
    dev.instance("stop", run)
    dev.instance("stop", control)
    assert not dev.instance.rows(host="github.com", sandbox=run)
