"""Standard input, output and error that are not a terminal."""

import os
import socket
import subprocess
import threading

import pytest

from support.sandbox import NOBODY, python, unconfined


def test_pipes_carry_bytes_and_can_be_opened_by_name(run):
    data = os.urandom(3 << 20)
    result = run("cat /dev/stdin >/dev/stdout; echo err >/dev/stderr", input=data, text=False)
    assert (result.stdout, result.stderr) == (data, b"err\n")


def test_a_socket_is_relayed_through_a_pipe(shared, workdir):
    data = os.urandom(5 << 20)
    ours, theirs = socket.socketpair()
    script = "stat -L -c %F /dev/stdin /dev/stdout; echo error >&2; cat"
    with ours, theirs:
        process = subprocess.Popen(shared.command("run", "sh", "-c", script), cwd=workdir,
                                   stdin=theirs, stdout=theirs, stderr=theirs)
        theirs.close()
        threading.Thread(target=lambda: (ours.sendall(data), ours.shutdown(socket.SHUT_WR))).start()
        assert ours.makefile("rb").read() == b"fifo\nfifo\nerror\n" + data
    assert process.wait(30) == 0


def test_an_unconnected_socket_cannot_be_dialled(shared, run, remote):
    dial = python(f"""
        import socket
        socket.socket(fileno=0).connect(("{remote.address}", {shared.provider.port}))""")
    with socket.socket() as given:
        assert "non-socket" in run(dial, stdin=given, check=False).stderr
        assert unconfined(dial, stdin=given).returncode == 0


def test_a_closed_reader_ends_the_command(shared, workdir):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        process = subprocess.Popen(shared.command("run", "yes"), cwd=workdir, stdout=theirs,
                                   stdin=subprocess.DEVNULL)
        assert ours.recv(2) == b"y\n"
    assert process.wait(30) == -13


def test_an_input_file_cannot_be_written_and_keeps_its_position(run, tmp_path):
    path = tmp_path / "input"
    path.write_text("one\ntwo\nthree\n")
    os.chown(path, NOBODY, NOBODY)
    with open(path, "rb", buffering=0) as given:
        given.seek(4)
        assert run("read line; echo $line; ! echo x >>/dev/stdin", stdin=given).stdout == "two\n"
        assert given.read() == b"three\n"
        assert unconfined(["sh", "-c", "echo x >>/dev/stdin"], stdin=given).returncode == 0


@pytest.mark.parametrize("kind", ["unlinked", "never linked", "in memory"])
def test_an_input_file_with_no_name_cannot_be_written_either(run, tmp_path, kind):
    flags = os.O_RDWR | (os.O_TMPFILE if kind == "never linked" else os.O_CREAT)
    path = tmp_path if kind == "never linked" else tmp_path / "input"
    with open(os.memfd_create("") if kind == "in memory" else os.open(path, flags), "r+b",
              buffering=0) as given:
        (tmp_path / "input").unlink(missing_ok=True)
        os.fchown(given.fileno(), NOBODY, NOBODY)
        given.write(b"one\ntwo\n")
        given.seek(0)
        script = "read line; echo $line; echo x >>/dev/stdin; echo x >&0; true"
        assert run(script, stdin=given).stdout == "one\n"
        assert given.read() == b"two\n"
        assert unconfined(["sh", "-c", "echo x >>/dev/stdin"], stdin=given).returncode == 0


def test_input_that_the_command_does_not_read_stays_in_the_pipe(run):
    reading, writing = os.pipe()
    os.write(writing, b"one\ntwo\n")
    os.close(writing)
    with open(reading) as given:
        assert run("read line; echo $line", stdin=given).stdout == "one\n"
        assert given.read() == "two\n"


def test_nothing_can_be_pushed_into_an_input_pipe(run):
    reading, writing = os.pipe()
    os.fchown(reading, NOBODY, NOBODY)
    push = ["sh", "-c", "echo injected >/dev/stdin"]
    assert unconfined(push, stdin=reading).returncode == 0
    assert run(push, stdin=reading, check=False).returncode != 0
    os.close(writing)
    with open(reading) as rest:
        assert rest.read() == "injected\n"


def test_a_folder_as_input_is_refused(run, tmp_path):
    folder = os.open(tmp_path, os.O_RDONLY)
    refused = run("echo ran", stdin=folder, check=False)
    os.close(folder)
    assert refused.stdout == "" and "is a folder" in refused.stderr
