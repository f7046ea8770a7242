"""git works inside, what it does holds outside, and the user's own git is unharmed."""

import json

import pytest

SUBMODULE = """git init -q ../lib; git -C ../lib commit -qm first --allow-empty
               git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib"""
COMMIT = "echo two >>{0}; git add {0}; git commit -qm inside"


def git(dev, arguments, folder="project"):
    return dev.sh(f"git {arguments}", cwd=dev.home / folder).strip()


def quietly(dev, script, *flags, **options):
    result = dev.boxed(script, *flags, **options)
    assert result.stderr == ""
    return result.stdout


def test_settings_that_commands_make_hold_outside(dev):
    dev.sh("echo '# mine' >>.git/config; git clone -q --bare . upstream.git;"
           "git -C upstream.git branch theirs main; echo upstream.git >.git/info/exclude",
           cwd=dev.project)
    quietly(dev, """git remote add origin $PWD/upstream.git; git fetch -q; git switch -q theirs
                    git switch -qc topic; git push -qu origin topic; git branch -m renamed
                    git config user.name 'Other Name'""")
    assert git(dev, "rev-parse --abbrev-ref renamed@{u} theirs@{u}").split() == [
        "origin/topic", "origin/theirs"]
    assert git(dev, "config user.name") == "Other Name"
    assert "# mine" in (dev.project / ".git/config").read_text()


def test_history_can_be_rewritten_and_packed(dev):
    quietly(dev, f"""exec 2>&1; {COMMIT.format("file")}; git switch -q other; {COMMIT.format("new")}
        git rebase -q main; git stash -q; echo x >>file; git stash -q; git stash pop -q
        git commit -qam more; GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2
        git switch -q main; git cherry-pick other; git revert --no-edit HEAD; git tag -am v v1
        git merge -q --no-edit other; git notes add -m note; git bisect start HEAD HEAD~2
        git bisect reset; git format-patch -1 v1 --stdout >/tmp/p; git switch -q --detach v1~
        git am -q /tmp/p; git switch -q main; git sparse-checkout set a; git sparse-checkout disable
        git gc -q --prune=now; git fsck""")
    assert git(dev, "status --porcelain") == ""
    git(dev, "fsck --strict")
    assert git(dev, "log --format=%s other").split() == ["inside", "inside", "first"]


@pytest.mark.parametrize("form", [
    "git update-index --index-version 4", "git update-index --split-index",
    "git sparse-checkout set --sparse-index d1", "git config index.threads 4",
    "git config index.threads 4; git update-index --index-version 4",
    "rm -rf .git; git init -q --object-format=sha256; git add .; git commit -qm first"])
def test_each_form_of_the_index_can_be_written(dev, form):
    dev.sh("for i in $(seq 40); do mkdir d$i; echo $i >d$i/file; done; git add .; git commit -qm d;"
           + form, cwd=dev.project)
    quietly(dev, f"touch d1/x; git add -N d1/x; {COMMIT.format('d1/file')}; git commit -qam x")
    assert git(dev, "status --porcelain") == "" and git(dev, "show :d1/file") == "1\ntwo"


def test_the_run_and_the_user_take_turns_at_the_index(dev):
    run = dev.start("echo x >>file; GIT_EDITOR='echo; read go; echo inside >' git commit -qa")
    assert "index.lock" in dev.run("git", "add", ".", cwd=dev.project, check=False).stderr
    run.communicate("\n")
    assert git(dev, "log -1 --format=%s") == "inside" and git(dev, "status --porcelain") == ""
    dev.write("project/.git/index.lock", "")
    assert "index.lock" in dev.boxed("git add .", check=False).stderr
    quietly(dev, "rm .git/index.lock; git add .")


def test_a_rebase_that_stopped_inside_goes_on_outside(dev):
    quietly(dev, f"""{COMMIT.format("file")}; git switch -q other; echo 2 >>file; git commit -qam b
                     ! git rebase main >/dev/null 2>&1""")
    dev.sh("echo both >file; git add file; GIT_EDITOR=true git rebase --continue", cwd=dev.project)
    assert git(dev, "log --format=%s").split() == ["b", "inside", "first"]


def test_from_a_subfolder_the_rest_is_read_only(dev):
    dev.sh("mkdir project/sub")
    quietly(dev, f"cat ../file; ! echo 2>/dev/null >../file; {COMMIT.format('new')}",
            cwd=dev.project / "sub")
    assert git(dev, "show --stat --format=%an --name-only").split("\n\n") == [
        "Test Developer", "sub/new"]
    assert git(dev, "status --porcelain") == ""


def test_a_home_that_is_a_repository_is_not_shared(dev):
    dev.sh("git init -q; echo canary >diary; git add diary; git commit -qm first; mkdir plain")
    assert quietly(dev, "cat ~/diary ~/.git/HEAD 2>/dev/null || :", cwd=dev.home / "plain") == ""


def test_in_a_linked_worktree(dev):
    git(dev, "worktree add -q ../task other")
    quietly(dev, f"{COMMIT.format('file')}; git branch -m renamed; git gc -q;"
            "! cat ../project/file 2>/dev/null", cwd=dev.home / "task")
    assert git(dev, "log -1 --format=%s renamed") == "inside"
    assert git(dev, "status --porcelain") == git(dev, "status --porcelain", "task") == ""


@pytest.mark.parametrize("folder, inner", [("project", "lib"), ("project/lib", ".")])
def test_in_a_submodule(dev, folder, inner):
    dev.sh(SUBMODULE, cwd=dev.project)
    quietly(dev, f"cd {inner}; {COMMIT.format('new')}", cwd=dev.home / folder)
    assert git(dev, "log -1 --format=%s", "project/lib") == "inside"


def test_a_submodule_that_the_run_adds(dev):
    quietly(dev, "exec 2>&1;" + SUBMODULE.replace("../lib", "/tmp/lib") + "; git submodule status")
    assert git(dev, "status --porcelain") == ""
    assert git(dev, "log --format=%s", "project/lib") == "first"


def test_a_pointer_to_a_strangers_repository_shares_nothing(dev):
    dev.write("download/.git", f"gitdir: {dev.project}/.git\n")
    result = dev.boxed("git log || echo nothing", cwd=dev.home / "download")
    assert result.stdout == "nothing\n" and f"--rw {dev.project}/.git" in result.stderr
    assert "first" in dev.boxed("git log", "--rw", dev.project / ".git",
                                cwd=dev.home / "download").stdout


def test_a_sibling_worktree_is_unharmed(dev):
    dev.sh("git worktree add -q ../sibling other; cd ../sibling; echo x >staged; git add staged",
           cwd=dev.project)
    dev.boxed("git worktree prune; git gc -q --prune=now; rm -rf .git/worktrees || true")
    assert git(dev, "show :staged", "sibling") == "x"
    assert "locked" not in git(dev, "worktree list")


def test_a_worktree_of_an_earlier_run_can_be_removed(dev):
    dev.write("project/.vscode/settings.json", "{}")
    dev.sh("git add .; git commit -qm settings", cwd=dev.project)
    quietly(dev, "git worktree add -q trees/task; git -C trees/task commit -qm x --allow-empty")
    assert git(dev, "status --porcelain", "project/trees/task") == ""
    quietly(dev, "git worktree remove trees/task")
    assert len(git(dev, "worktree list").splitlines()) == 1
    assert not list(dev.project.glob("trees/*"))


def test_a_worktree_beside_the_project_is_kept_and_named(dev):
    summary = dev.boxed("git worktree add -q ../task; echo work >../task/new").stderr
    assert str(dev.kept_home / "task") in summary
    git(dev, "worktree prune")
    assert git(dev, "status --porcelain", dev.kept_home / "task") == "?? new"
    assert dev.boxed("git -C ../task status --porcelain").stdout == "?? new\n"
    dev.boxed("git worktree remove --force ../task")


def test_a_worktree_that_would_be_lost_is_refused(dev):
    result = dev.boxed("git worktree add -q ../task", "--home", "none", check=False)
    assert result.returncode != 0 and "would not have outlasted the run" in result.stderr
    assert len(git(dev, "worktree list").splitlines()) == 1


def test_the_user_works_on_during_a_run(dev):
    run = dev.start("git config user.name Inside; echo started; read go; git config pull.ff only;"
                    "git log -1 --format=%s; git config core.pager")
    dev.sh("""git config core.pager less; git commit -qm outside --allow-empty; git init -q mine
              git -C mine config alias.hi '!echo hi'; echo 'echo hook' >.git/hooks/pre-commit
              git worktree add -q ../sibling other""", cwd=dev.project)
    assert run.communicate("\n")[0] == "outside\nless\n"
    assert [git(dev, f"config {key}") for key in ("user.name", "core.pager", "pull.ff")] == [
        "Inside", "less", "only"]
    assert git(dev, "hi", "project/mine") == "hi"
    assert (dev.project / ".git/hooks/pre-commit").read_text() == "echo hook\n"
    git(dev, "status", "sibling")


def test_the_users_hooks_run_inside(dev):
    dev.write("project/.git/hooks/pre-commit", "#!/bin/sh\ntouch new; git add new\n", 0o755)
    quietly(dev, "echo two >file; git commit -qam inside")
    assert git(dev, "ls-tree --name-only HEAD").split() == ["file", "new"]


@pytest.mark.parametrize("folder", [".", "inner"])
def test_what_is_disarmed_works_inside_and_is_kept_named_and_logged(dev, folder):
    result = dev.boxed(rf"""git init -q {folder}; cd {folder}; git config alias.hi '!echo hi'
        printf '#!/bin/sh\necho hook\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
        cat {dev.project}/.git/HEAD >/dev/null; git hi; git commit -qm x --allow-empty 2>&1""")
    assert result.stdout == "hi\nhook\n"
    rows = dev.tower(dev.instance, "log", "--json", "--event", "run.disarmed").stdout.splitlines()
    kept = {row["path"]: row["kept"] for row in map(json.loads, rows)
            if row["path"].startswith(str(dev.project))}
    for name, text in ("config", "echo hi"), ("hooks/pre-commit", "echo hook"):
        path = str(dev.project / folder / ".git" / name)
        assert path in result.stderr and kept[path] in result.stderr
        assert text in dev.sh(f"cat {kept[path]}")
    assert not (dev.project / folder / ".git/hooks/pre-commit").is_symlink()


def test_a_clone_can_be_made_used_and_removed(dev):
    quietly(dev, f"git clone -q . copy; cd copy; {COMMIT.format('file')}; git gc -q;"
            "git clone -q . ../brief; rm -rf ../brief")
    assert git(dev, "log -1 --format=%s", "project/copy") == "inside"
    # GNU rm cannot climb out of a view that has been lifted; docs/files.md has this limit.
    quietly(dev, "git -C copy status -s; rm -rf copy 2>/dev/null || rm -rf copy")
    assert not (dev.project / "copy").exists()


@pytest.mark.parametrize("flags, reach_the_host", [
    (["--rw", ".git/hooks"], ["hook"]), (["--rw", ".git/config"], ["setting"]),
    (["--rw", ".git"], []), (["--ro", ".", "--rw", ".git"], [])])
def test_the_guard_is_lifted_from_what_rw_names(dev, flags, reach_the_host):
    dev.boxed("echo hook >.git/hooks/pre-commit; git config core.pager setting", *flags)
    assert dev.sh("cat .git/hooks/pre-commit || :; git config core.pager || :",
                  cwd=dev.project).split() == reach_the_host


@pytest.mark.parametrize("disguise", [
    "touch HEAD objects", "rm .git/HEAD", "chmod 0 .git/hooks .git", "rm -rf .git/refs"])
def test_one_run_cannot_take_the_guard_from_the_next(dev, disguise):
    dev.boxed(f"{disguise} || true")
    dev.boxed("set +e; chmod 755 .git .git/hooks; echo hook >.git/hooks/pre-commit; true")
    assert not (dev.project / ".git/hooks/pre-commit").exists()


def test_a_linked_configuration_reveals_nothing(dev):
    dev.write("private", "[a]\nb = canary\n")
    dev.sh("ln -sf ~/private .git/config", cwd=dev.project)
    assert "canary" not in dev.boxed("cat .git/config; rm .git/config", check=False).stdout
    assert (dev.project / ".git/config").is_symlink()
