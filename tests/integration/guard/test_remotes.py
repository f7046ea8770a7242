"""The user's git calls no address that a run chose, until the user has approved it."""

import json

import pytest

MINE, THEIRS = "git@mine.test:a.git", "git@theirs.test:a.git"
SUBMODULE = f"""git init -q ../lib; git -C ../lib commit -qm first --allow-empty
                git -c protocol.file.allow=always submodule -q add ../lib lib
                git -C lib remote set-url origin {MINE}"""
NEW = f"""git init -q inner; git -C inner commit -qm first --allow-empty
          git -C inner remote add origin {THEIRS}"""

# The scripts of one or more runs.
WAYS = {
    "added": [f"git remote add fork {THEIRS}"],
    "changed": [f"git remote set-url origin {THEIRS}"],
    "beside the user's": [f"git remote rename origin up; git remote add origin {THEIRS};"
                          f"git remote set-url --add origin {MINE}"],
    "for pushes": [f"git remote set-url --push origin {THEIRS}"],
    "added again": ["git remote remove origin", f"git remote add origin {THEIRS}"],
    "renamed": [f"git remote add fork {THEIRS}", "git remote rename fork other"],
    "copied": [f"git remote add fork {THEIRS}", f"git remote add other {THEIRS}"],
    "approved by the run": [f"git remote add fork {THEIRS}",
                            "git config remote.fork.vcs x; git config --unset remote.fork.vcs"],
    "upstream": [f"git config branch.main.remote {THEIRS}"],
    "default for pushes": [f"git config remote.pushDefault {THEIRS}"],
    "of a worktree": ["git config extensions.worktreeConfig true;"
                      f"git config --worktree remote.origin.pushurl {THEIRS}"],
    "of a submodule": [f"git -C lib remote set-url origin {THEIRS}"],
}
NEW_REPOSITORIES = {
    "new": [NEW],
    "new, moved": [f"{NEW}; mv inner moved"],
    "new, with a line that goes on": [NEW + r"; printf '[user]\nname = x\\' >>inner/.git/config"],
    "new, read-only": [f"{NEW}; chmod a-w inner/.git/config inner/.git"],
    "made again": [f"rm -rf .git || :; git init -q; git remote add origin {THEIRS}"],
}
ALL = WAYS | NEW_REPOSITORIES


@pytest.fixture
def dev(dev):
    dev.write("ssh", f'#!/bin/sh\necho "$1" >>{dev.home}/calls\n', 0o755)
    dev.sh(f"git config --global push.default current; {SUBMODULE}; git remote add origin {MINE}",
           cwd=dev.project)
    return dev


def called(dev):
    """Whom the user's git calls, from each repository of the project."""
    return set(dev.sh("""export GIT_SSH=~/ssh GIT_SSH_VARIANT=simple; : >~/calls; set +e
        for d in . */; do git -C $d fetch; git -C $d fetch --all; git -C $d push; done >&2
        cat ~/calls""", cwd=dev.project).split())


@pytest.mark.parametrize("way", ALL)
def test_without_tower_it_is_called(dev, way):
    for script in ALL[way]:
        dev.sh(script, cwd=dev.project)
    assert "git@theirs.test" in called(dev)


@pytest.mark.parametrize("way", ALL)
def test_after_the_run_it_is_not(dev, way):
    for script in ALL[way]:
        dev.boxed(script)
    assert "git@theirs.test" not in called(dev)


@pytest.mark.parametrize("way", WAYS)
def test_nor_during_the_run(dev, way):
    run = dev.start(";".join(WAYS[way]) + "; echo planted; read end")
    during = called(dev)
    run.communicate("\n")
    assert "git@theirs.test" not in during


@pytest.mark.parametrize("folder", [".", "inner"])
def test_it_holds_is_logged_and_is_called_once_the_advice_is_followed(dev, folder):
    summary = dev.boxed(f"git init -q {folder}; git -C {folder} remote add 'a;b' {THEIRS}").stderr
    assert dev.sh(f"git -C {folder} remote get-url 'a;b'", cwd=dev.project) == THEIRS + "\n"
    refused = dev.run("git", "fetch", "a;b", cwd=dev.project / folder, check=False)
    assert "git config --unset remote.NAME.vcs" in refused.stderr
    rows = dev.tower(dev.instance, "log", "--json", "--event", "run.disarmed").stdout.splitlines()
    assert any(row["path"].startswith(str(dev.project)) and THEIRS in row["what"]
               for row in map(json.loads, rows))
    dev.sh(summary.split("If you trust it: ")[1].splitlines()[0])
    assert dev.boxed(f"git -C {folder} config user.name Other").stderr == ""
    assert called(dev) == {"git@mine.test", "git@theirs.test"}


@pytest.mark.parametrize("folder", [".", "inner"])
def test_it_works_inside_also_in_later_runs(dev, desk, tmp_path, folder):
    desk.make_repository(tmp_path)
    dev.boxed(f"""git init -q {folder}; cd {folder}; git commit -qm second --allow-empty
                  git remote add fork {desk.forge.url}/acme/site.git; git push -qu fork main""")
    assert dev.boxed(f"cd {folder}; git pull -q; git push -q").stderr == ""


def test_the_users_own_remote_needs_no_approval_and_a_removed_one_leaves_nothing(dev):
    dev.sh("git config branch.main.remote origin", cwd=dev.project)
    dev.boxed(f"git remote rename origin up; git remote add fork {THEIRS}; git remote remove fork")
    assert dev.sh("git remote", cwd=dev.project) == "up\n"
    assert "vcs" not in (dev.project / ".git/config").read_text()


@pytest.mark.parametrize("way", ["git remote add up ~/private", "git config branch.main.remote up"])
def test_another_repository_of_the_users_is_not_fetched_into_the_project(dev, way):
    commit = dev.sh("git init -q private; cd private; git commit -qm secret --allow-empty;"
                    "git rev-parse HEAD").strip()
    dev.boxed(f"ln -s ~/private up; git config branch.main.merge refs/heads/main; {way}")
    fetch = f"git fetch -q up || :; git cat-file -t {commit} || :"
    assert dev.sh(fetch, cwd=dev.project) == ""
    assert dev.sh(f"git config --unset remote.up.vcs; {fetch}", cwd=dev.project) == "commit\n"
