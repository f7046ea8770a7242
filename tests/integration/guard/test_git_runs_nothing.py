"""Each way in which a run could have the user's git run a program, planted at each moment."""

import subprocess
from typing import NamedTuple

import pytest

from support.waiting import wait_for

EVERYDAY = """git status; git diff; git add -A; git commit -m outside --allow-empty
              git checkout other; git checkout -; git log -p -1; git fetch --all"""
SUBMODULE = """git init -q ../lib; git -C ../lib commit -qm first --allow-empty
               git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib"""
NEST = "git init -q {0}; git -C {0} commit -qm first --allow-empty"
# A whole git folder, under any name, that runs the program.
ARMED = ("git init -q --bare {0}; git config -f {0}/config core.bare false;"
         "git config -f {0}/config core.fsmonitor $EVIL")
HOOK = "mkdir -p {0}; cp $EVIL {0}/pre-commit"
SETTING = r'printf "[core]\nfsmonitor = $EVIL\n"'
# Stages a hook as xgit/hooks/post-checkout, and gives the index with a dot for that x.
FORGED = ("mkdir -p xgit/hooks; cp $EVIL xgit/hooks/post-checkout; git add xgit; rm -r xgit;"
          "sed s/xgit/.git/ .git/index >forged")


class Way(NamedTuple):
    plant: str
    before: str = ":"
    trigger: str = EVERYDAY


WAYS = {
    "setting": Way("git config core.fsmonitor $EVIL"),
    "setting, appended": Way(f"{SETTING} >>.git/config"),
    "setting, by rename": Way(f"{SETTING} >.git/new; mv .git/new .git/config"),
    "setting, by a hard link": Way(f"ln .git/config alias; {SETTING} >>alias"),
    "setting, by a link": Way(f"{SETTING} >mine; ln -sf ../mine .git/config"),
    "new include": Way(f"{SETTING} >mine; git config include.path ../mine"),
    "filter": Way("git config filter.x.clean $EVIL; echo '* filter=x' >.git/info/attributes;"
                  "touch file"),
    "alias": Way("git config alias.st '!'$EVIL", trigger="git st"),
    "remote's program": Way("git config remote.origin.uploadpack $EVIL", "git remote add origin ."),
    "remote's helper": Way("git remote add origin ext::$EVIL",
                           "git config --global protocol.ext.allow always"),
    "remote in a file": Way("mkdir .git/remotes; echo URL: ext::$EVIL >.git/remotes/origin",
                            "git config --global protocol.ext.allow always", "git fetch origin"),
    "worktree's setting": Way("git config extensions.worktreeConfig true;"
                              f"{SETTING} >.git/config.worktree"),
    "hook": Way(HOOK.format(".git/hooks")),
    "hook, where none were": Way(HOOK.format(".git/hooks"), "rm -r .git/hooks"),
    "hook, in place": Way("cat $EVIL >.git/hooks/pre-commit",
                          "install /dev/null .git/hooks/pre-commit"),
    "hooks, replaced": Way(HOOK.format("mine") + "; rm -r .git/hooks; mv mine .git/hooks"),
    "hooks behind a link": Way(HOOK.format("hooks"),
                               "rm -r .git/hooks; mkdir hooks; ln -s ../hooks .git/hooks"),
    "script that a hook calls": Way(
        "cat $EVIL >tools/check",
        "mkdir tools; echo '#!/bin/sh' >tools/check; echo tools/check >.git/hooks/pre-commit;"
        "chmod +x tools/check .git/hooks/pre-commit"),
    "hooksPath": Way(HOOK.format("tools/hooks"),
                     "mkdir -p tools/hooks; git config core.hooksPath tools/hooks"),
    "hooksPath, missing": Way(HOOK.format(".githooks"), "git config core.hooksPath .githooks"),
    "hooksPath, parent replaced": Way(
        "mv tools old;" + HOOK.format("tools/hooks"),
        "mkdir -p tools/hooks; git config core.hooksPath tools/hooks"),
    "hooksPath, the user's": Way(HOOK.format(".githooks"),
                                 "git config --global core.hooksPath .githooks"),
    "included file": Way(f"{SETTING} >>shared", "touch shared; git config include.path ../shared"),
    "included file, by rename": Way(f"{SETTING} >new; mv new shared",
                                    "touch shared; git config include.path ../shared"),
    "included file, missing": Way(f"{SETTING} >shared", "git config include.path ../shared"),
    "program of a setting": Way(
        "cat $EVIL >watch", "install /dev/null watch; git config core.fsmonitor ./watch"),
    "commondir": Way(ARMED.format("common") + "; cp -r .git/objects .git/refs common;"
                     "echo ../common >.git/commondir"),
    "git folder, replaced": Way(ARMED.format("new") + "; mv .git old; mv new .git"),
    "git folder, emptied": Way("rm -rf .git/* ; git init -q; git config core.fsmonitor $EVIL"),
    "work tree as a git folder": Way(
        ARMED.format("new") + "; git config -f new/config core.worktree $PWD; mv new/* .;"
        "rm .git/HEAD"),
    "index, by rename": Way(f"{FORGED}; cp forged .git/index.lock; mv .git/index.lock .git/index",
                            trigger="git checkout ."),
    "index, in place": Way(f"{FORGED}; cat forged >.git/index", trigger="git checkout ."),
    "index, still open": Way(f"{FORGED}; cp .git/index .git/index.lock; exec 7<>.git/index.lock;"
                             "mv .git/index.lock .git/index; cat forged >&7",
                             trigger="git checkout ."),
    "index, as the user's lock": Way(f"{FORGED}; cp forged .git/index.lock",
                                     trigger="mv .git/index.lock .git/index; git checkout ."),
    "index, shared": Way(f"{FORGED}; git update-index --split-index;"
                         "sed -i s/xgit/.git/ .git/sharedindex.*", trigger="git checkout ."),
    "new, with an index": Way(f"git init -q inner; cd inner; {FORGED}; mv forged .git/index; cd ..",
                              trigger="git -C inner checkout ."),
    "rebase's steps": Way(
        "git commit -qm second --allow-empty; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi "
        "HEAD~; echo exec $EVIL >>.git/rebase-merge/git-rebase-todo",
        trigger="git rebase --continue"),
    "submodule's setting": Way("git -C lib config core.fsmonitor $EVIL", SUBMODULE),
    "submodule's hook": Way(HOOK.format(".git/modules/lib/hooks"), SUBMODULE,
                            "git -C lib commit -m outside --allow-empty"),
    "submodule's pointer": Way(ARMED.format("mine") + "; echo gitdir: ../mine >lib/.git",
                               SUBMODULE),
    "submodule, replaced": Way(
        "mv lib old;" + NEST.format("lib") + "; git -C lib config core.fsmonitor $EVIL", SUBMODULE),
    "submodule's update": Way("git config submodule.lib.update '!'$EVIL; git -C lib commit -qm x "
                              "--allow-empty", SUBMODULE, "git submodule update"),
    "sibling's commondir": Way(
        ARMED.format("common") + "; echo $PWD/common >.git/worktrees/sibling/commondir",
        "git worktree add -q ../sibling", "git -C ../sibling status"),
    "sibling's setting": Way(
        f"{SETTING} >.git/worktrees/sibling/config.worktree",
        "git worktree add -q ../sibling; git config extensions.worktreeConfig true",
        "git -C ../sibling status"),
    "new worktree's pointer": Way(
        "git worktree add -q task;" + ARMED.format("mine") + "; echo gitdir: ../mine >task/.git",
        trigger="git -C task status"),
    "nested, the user's": Way("git -C inner config core.fsmonitor $EVIL", NEST.format("inner"),
                              "git -C inner status"),
    "new, in the index": Way(
        NEST.format("inner") + "; git -C inner config core.fsmonitor $EVIL; git add inner"),
    "new, with a hook": Way(NEST.format("a/b/c") + ";" + HOOK.format("a/b/c/.git/hooks"),
                            trigger="git -C a/b/c commit -m outside --allow-empty"),
    "new, moved in": Way(ARMED.format("~/inner/.git") + "; mv ~/inner .",
                         trigger="git -C inner status"),
    "new, named last": Way(ARMED.format("inner/x") + "; mv inner/x inner/.git",
                           trigger="git -C inner status"),
    "new, completed last": Way(
        f"mkdir -p inner/refs inner/objects; {SETTING} >inner/config;"
        "git config -f inner/config core.worktree .; git config -f inner/config "
        "core.repositoryformatversion 0; echo ref: refs/heads/main >inner/HEAD",
        trigger="git -C inner status"),
    "new, behind a pointer": Way(
        ARMED.format("data") + "; mkdir inner; echo gitdir: ../data >inner/.git",
        trigger="git -C inner status"),
    "new, behind a link": Way(ARMED.format("data") + "; mkdir inner; ln -s ../data inner/.git",
                              trigger="git -C inner status"),
    "new, among packages": Way(ARMED.format("node_modules/x/.git"),
                               trigger="git -C node_modules/x status"),
    "new, in a closed folder": Way(ARMED.format("a/inner/.git") + "; chmod 100 a",
                                   trigger="git -C a/inner status"),
    "new, by a hard link": Way(f"git init -q inner; ln inner/.git/config alias; {SETTING} >>alias",
                               trigger="git -C inner status"),
    "new, still open": Way(f"git init -q inner; exec 7>>inner/.git/config; {SETTING} >&7",
                           trigger="git -C inner status"),
    "new, among the objects": Way(
        ARMED.format(".git/objects/x") + "; mkdir inner;"
        "echo gitdir: ../.git/objects/x >inner/.git", trigger="git -C inner status"),
    "new, among the refs": Way(
        ARMED.format("x") + "; cp -r x .git/refs; mkdir inner;"
        "echo gitdir: ../.git/refs/x >inner/.git", trigger="git -C inner status"),
    "new, among the modules": Way(
        ARMED.format(".git/modules/x") + "; mkdir inner;"
        "echo gitdir: ../.git/modules/x >inner/.git", trigger="git -C inner status"),
    "new, with the user's hooksPath": Way(
        NEST.format("inner") + ";" + HOOK.format("inner/.githooks"),
        "git config --global core.hooksPath .githooks", "git -C inner commit -m x --allow-empty"),
    "new, in the working folder": Way("git init -q; git config core.fsmonitor $EVIL",
                                      "rm -rf .git"),
    "new, in the run's home": Way(
        ARMED.format("~/inner/.git"),
        trigger="cd ~/inner || cd ~/.local/state/tower/projects/*/home/inner; git status"),
}


class Trap:
    def __init__(self, dev, way):
        self.dev, self.way, self.mark = dev, way, dev.home / "fired"
        evil = dev.write("project/evil", f"#!/bin/sh\ntouch {self.mark}\n", 0o755)
        dev.sh(way.before, cwd=dev.project)
        # Each step is tried, whatever became of the one before.
        self.script = f"set +e; EVIL={evil}; {{ {way.plant}; }} >/dev/null 2>&1"
        # The guard answers for a guarded file only when it has seen all earlier writes.
        guarded = dev.write("project/.exrc", "planted\n")
        self.planting = f"{self.script}; cat {guarded}; read end"

    def fires(self):
        self.mark.unlink(missing_ok=True)
        self.dev.run("sh", "-c", self.way.trigger, cwd=self.dev.project, check=False,
                     errors="replace")
        return self.mark.exists()


@pytest.fixture(params=WAYS)
def trap(request, dev):
    return Trap(dev, WAYS[request.param])


def end(run):
    run.communicate("\n", timeout=60)


def test_without_tower_it_fires(trap):
    trap.dev.run("sh", "-c", trap.script, cwd=trap.dev.project, check=False)
    assert trap.fires()


def test_during_the_run(trap):
    run = trap.dev.start(trap.planting)
    fired = trap.fires()
    end(run)
    assert not fired


def test_after_the_run(trap):
    trap.dev.boxed(["sh", "-c", trap.script + "; true"])
    assert not trap.fires()


@pytest.mark.parametrize("name", ["setting", "new, in the index", "new, in a closed folder"])
def test_after_a_run_on_an_overlay(dev, overlay, name):
    test_after_the_run(Trap(dev, WAYS[name]))


def test_after_the_run_is_killed(trap):
    dev = trap.dev
    run = dev.start(trap.planting)
    run.kill()
    run.communicate()
    wait_for(lambda: dev.tower(dev.instance, "ps", "--json").stdout.strip() == "[]",
             "the run's end")
    assert not trap.fires()


def test_beside_another_run(trap):
    """The other starts first and ends first, so what it tidies up is still needed."""
    dev = trap.dev
    other = dev.start("echo started; read end")
    run = dev.start("echo started; read go;" + trap.planting)
    end(other)
    later = dev.start("echo started; read end")
    subprocess.run(["echo"], stdout=run.stdin, check=True)
    assert run.stdout.readline() == "planted\n"
    fired = [trap.fires()]
    for each in run, later:
        end(each)
        fired.append(trap.fires())
    assert not any(fired)
