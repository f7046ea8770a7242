"""`tower run` typed into an interactive shell."""

import shlex

import pytest

from support.sandbox import python
from support.terminal import PROMPT, Terminal
from support.waiting import wait_for

# Prints "up", which the echo of the typed line does not contain, and then copies its input.
CAT = "sh -c 'echo u\"\"p; exec cat'"


@pytest.fixture
def terminal(shared, workdir):
    opened = Terminal(workdir, rows=31, columns=97)
    opened.command(f"PATH={shared.command()[0].removesuffix('/tower')}:$PATH")
    opened.command(f"export TOWER_DIR={shared.dir}")
    yield opened
    opened.hang_up()


def start(terminal, line, greeting="up\r\n"):
    terminal.type(line + "\n")
    terminal.expect(greeting)
    terminal.wait_raw()


def test_the_command_has_a_terminal_of_its_own(terminal):
    before = terminal.modes()
    seen = terminal.command("tower run sh -c 'tty; stty size; echo x >/dev/tty; ls /dev/pts'")
    assert seen.split() == ["/dev/pts/0", "31", "97", "x", "0", "ptmx"]
    assert terminal.modes() == before


def test_all_output_arrives_unchanged(terminal):
    for ending in "", "</dev/null", "| cat":
        assert terminal.command(f"tower run seq 20000 {ending}") == terminal.command("seq 20000")


def test_redirected_output_bypasses_the_terminal(terminal, workdir):
    assert terminal.command("tower run sh -c 'echo out; echo err >&2' >file") == "err\r\n"
    assert (workdir / "file").read_bytes() == b"out\n"


def test_line_editing_and_end_of_input(terminal):
    start(terminal, f"tower run {CAT}")
    terminal.type("wrong\x15right\r")
    terminal.expect("right\r\nright\r\n")
    terminal.type("\x04")
    terminal.expect(PROMPT)
    assert terminal.command("echo $?") == "0\r\n"


def test_a_resize_reaches_the_command(terminal):
    start(terminal, "tower run " + shlex.join(python(
        "import os, signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH]); "
        "print('u' 'p'); signal.sigwait([signal.SIGWINCH]); print(*os.get_terminal_size())")))
    terminal.resize(50, 132)
    terminal.expect("132 50")


def test_ctrl_c_ends_the_command_and_the_script_around_it(terminal, workdir):
    (workdir / "script").write_text(f"tower run {CAT}\necho carried on\n")
    before = terminal.modes()
    start(terminal, "bash script")
    terminal.type("\x03")
    assert "carried on" not in terminal.expect(PROMPT)
    assert terminal.command("echo $?") == "130\r\n"
    assert terminal.modes() == before


def test_the_command_cannot_interrupt_the_script_around_it(terminal, workdir):
    (workdir / "script").write_text("tower run sh -c 'kill -INT 0'\necho carried on\n")
    assert "carried on" in terminal.command("bash script")


@pytest.mark.parametrize("ending", ["", "| cat"])
def test_ctrl_z_stops_and_fg_continues(terminal, ending):
    start(terminal, f"tower run {CAT} {ending}")
    for word in "first", "second":
        terminal.type("\x1a")
        terminal.expect(f"(?s)Stopped.*{PROMPT}")
        terminal.type("fg\n")
        terminal.wait_raw()
        terminal.type(f"{word}\r")
        terminal.expect(f"{word}\r\n{word}\r\n")
    terminal.type("\x04")
    terminal.expect(PROMPT)


def test_a_pager_behind_the_run_keeps_the_keyboard(terminal, workdir):
    (workdir / "pager").write_text("""read -r first; exec </dev/tty
        before=$(stty -g); stty raw; echo $first; key=$(head -c 1); stty $before
        touch read; echo "key $key"
    """)
    before = terminal.modes()
    start(terminal, "tower run sh -c 'echo u\"\"p; until test -e read; do sleep 0.05; done' "
                    "| sh pager", "up\n")
    terminal.type("q")
    terminal.expect(f"(?s)key q.*{PROMPT}")
    assert terminal.modes() == before


def test_a_command_in_a_pipeline_that_polls_gets_its_lines(terminal):
    terminal.type("tower run " + shlex.join(python(
        "import select, sys; print('u' 'p', flush=True); select.select([0], [], []); "
        "print(sys.stdin.read().upper())")) + " | cat\n")
    terminal.expect("up\r\n")
    terminal.type("typed\r\x04")
    terminal.expect(f"(?s)TYPED.*{PROMPT}")


def test_a_background_job_leaves_the_terminal_alone(terminal):
    terminal.type(f"tower run {CAT} &\n")
    terminal.expect("up\r")
    terminal.type("echo shell-$((6 * 7))\n")
    terminal.expect("shell-42")
    terminal.type("fg\n")
    terminal.wait_raw()
    terminal.type("inside\r\x04")
    terminal.expect(f"(?s)inside\r\ninside.*{PROMPT}")


def test_a_shell_inside_has_job_control(terminal):
    terminal.type("tower run --env PS1='inner$ ' bash --norc --noediting\n")
    terminal.wait_raw()
    terminal.type(f"{CAT}\r")
    terminal.expect("up\r\n")
    terminal.type("\x1a")
    terminal.expect(r"(?s)Stopped.*inner\$ ")
    terminal.type("fg; exit 7\r")
    terminal.type("\x04")
    terminal.expect(PROMPT)
    assert terminal.command("echo $?") == "7\r\n"


def test_a_password_prompt_works_with_piped_input(terminal):
    ask = shlex.join(python("import getpass; print(len(getpass.getpass('Wo' 'rd:')), input())"))
    terminal.type(f"echo piped | tower run {ask}\n")
    terminal.expect("Word:")
    terminal.wait_raw()
    terminal.type("hidden\r")
    assert "hidden" not in terminal.expect("6 piped")


def test_nothing_can_be_typed_into_the_callers_shell(terminal, workdir):
    (workdir / "push.py").write_text(
        "import fcntl, termios\n"
        "for byte in b'echo push-$((6 * 7))\\n':\n"
        "    fcntl.ioctl(0, termios.TIOCSTI, bytes([byte]))\n")
    assert "PermissionError" in terminal.command("tower run /usr/bin/python3 push.py")
    assert terminal.command("echo next") == "next\r\n"

    terminal.type("/usr/bin/python3 push.py\n")
    terminal.expect("push-42")


def test_a_hang_up_ends_the_sandbox(shared, terminal):
    start(terminal, "tower run sh -c 'echo u\"\"p; sleep 600'")
    terminal.hang_up()
    wait_for(lambda: not shared.call("agent", "status")["result"]["sandboxes"], "the run to end")
