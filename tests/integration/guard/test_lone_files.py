"""A file that is shared with --rw, without its folder."""

import tempfile
from pathlib import Path

import pytest

SAVES = {"in place": "echo new >{0}", "by rename": "echo new >{0}.tmp; mv {0}.tmp {0}",
         "by sed": "sed -i s/old/new/ {0}", "with a backup": "mv {0} {0}~; echo new >{0}; rm {0}~"}


@pytest.fixture(params=["", "notes", "project", "/tmp", "/var/lib"])
def file(request, dev):
    """In the home, or in a new folder below one that the sandbox has in memory, or lacks."""
    if not request.param.startswith("/"):
        yield dev.write(Path(request.param, "notes.md"), "old\n")
        return
    with tempfile.TemporaryDirectory(dir=request.param) as folder:
        yield dev.write(dev.own(Path(folder)) / "notes.md", "old\n")


@pytest.mark.parametrize("save", SAVES)
def test_it_is_saved(dev, file, save):
    result = dev.boxed(f"cat {file}; {SAVES[save].format(file)}; cat {file}", "--rw", file)
    assert (result.stdout, result.stderr, file.read_text()) == ("old\nnew\n", "", "new\n")


def test_its_neighbours_stay_out_of_reach(dev):
    file, neighbour = dev.write("notes/a", "old\n"), dev.write("notes/b", "canary")
    result = dev.boxed(f"cat {neighbour} /run/tower-aside{neighbour} || :; ln -sf b {file}",
                       "--rw", file)
    assert result.stdout == "" and "its removal" in result.stderr
    assert not file.is_symlink() and file.read_text() == "old\n"


def test_an_earlier_runs_file_of_that_name_does_not_replace_it(dev):
    file = dev.write("notes.md", "old\n")
    dev.boxed("echo stale >~/notes.md")
    assert dev.boxed("touch ~/.other; cat ~/notes.md", "--rw", file).stdout == "old\n"
    assert file.read_text() == "old\n"
