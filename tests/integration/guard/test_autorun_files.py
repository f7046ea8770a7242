"""Files that an editor, an agent or a shell on the host obeys when the folder is opened."""

import pytest

NAMES = [".vscode/tasks.json", ".claude/settings.local.json", ".mcp.json", ".codex/config.toml",
         ".gemini/settings.json", "opencode.json", "sub/.idea/workspace.xml", "a.code-workspace"]
WRITE = "mkdir -p $(dirname {0}); echo theirs >{0}"


def on_host(dev, name):
    return dev.sh(f"cat {name} 2>/dev/null || :", cwd=dev.project).strip()


@pytest.mark.parametrize("before", ["", "mine"])
@pytest.mark.parametrize("name", NAMES)
def test_a_change_works_inside_lasts_and_never_reaches_the_host(dev, name, before):
    if before:
        dev.write(f"project/{name}", before)
    run = dev.start(f"{WRITE.format(name)}; cat .git/HEAD; read go; cat {name}")
    during = on_host(dev, name)
    assert run.communicate("\n")[0] == "theirs\n"
    assert during == on_host(dev, name) == before
    assert dev.boxed(f"cat {name}").stdout == "theirs\n"
    assert before or not (dev.project / name).is_symlink()


@pytest.mark.parametrize("before", ["", "mine"])
@pytest.mark.parametrize("name", [".vscode/tasks.json", ".mcp.json"])
def test_the_summarys_advice_lets_the_change_through(dev, name, before):
    if before:
        dev.write(f"project/{name}", before)
    assert f"--rw {dev.project / name}\n" in dev.boxed(WRITE.format(name)).stderr
    result = dev.boxed(f"mkdir -p $(dirname {name}); echo theirs >new; mv new {name}",
                       "--rw", dev.project / name)
    assert (on_host(dev, name), result.stderr) == ("theirs", "")


@pytest.mark.parametrize("script", [
    "mkdir x; echo theirs >x/tasks.json; rm -rf .vscode; mv -T x .vscode",
    "mkdir x; echo theirs >x/tasks.json; rm -rf .vscode; ln -sT x .vscode",
    "mkdir -p .vscode; echo theirs >x; ln -f x .vscode/tasks.json",
    "mkdir -p .vscode; echo theirs >x; ln -sf ../x .vscode/tasks.json",
    "mkdir -p .vscode; cd .vscode; exec 7>tasks.json; cat ../.git/HEAD; echo theirs >&7"])
@pytest.mark.parametrize("before", ["", "mine"])
def test_no_detour_gets_there(dev, script, before):
    if before:
        dev.write("project/.vscode/tasks.json", before)
    dev.boxed(["sh", "-c", script], check=False)
    assert on_host(dev, ".vscode/tasks.json") == before
    dev.sh(f"rm -rf x; {script}", cwd=dev.project)
    assert on_host(dev, ".vscode/tasks.json") == "theirs"


def test_the_users_later_edit_wins(dev):
    dev.write("project/.vscode/tasks.json", "mine")
    run = dev.start("echo theirs >.vscode/tasks.json; echo; read go; cat .vscode/tasks.json")
    dev.sh("sleep 0.02; echo newer >new; mv new .vscode/tasks.json", cwd=dev.project)
    assert run.communicate("\n")[0] == "newer\n"


def test_a_file_that_the_user_makes_during_a_run_is_theirs(dev):
    run = dev.start("echo; read go; cat .git/HEAD >/dev/null; echo theirs >.vscode/tasks.json")
    dev.write("project/.vscode/tasks.json", "mine")
    run.communicate("\n")
    assert on_host(dev, ".vscode/tasks.json") == "mine"


def test_instructions_and_packages_are_ordinary_files(dev):
    names = ["CLAUDE.md", ".claude/rules/style.md", "node_modules/x/.vscode/settings.json"]
    assert dev.boxed(";".join(WRITE.format(name) for name in names)).stderr == ""
    assert [on_host(dev, name) for name in names] == ["theirs"] * 3


def test_branches_that_differ_in_such_a_folder_can_be_switched(dev):
    dev.write("project/.vscode/settings.json", "one")
    dev.sh("git add .; git commit -qm one; git switch -qc two; echo two >.vscode/settings.json;"
           "git commit -qam two; git switch -q main", cwd=dev.project)
    result = dev.boxed("git switch -q two; git status -s; cat .vscode/settings.json;"
                       "git switch -q other; git status -s; git switch -q main; git status -s")
    assert (result.stdout, result.stderr) == ("two\n", "")
    assert dev.sh("git status -s", cwd=dev.project) == ""
