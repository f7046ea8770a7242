"""~/.config/tower/run.yaml"""

import os

import pytest

FILE = ".config/tower/run.yaml"


def test_flags_apply_by_folder_and_yield_to_typed_ones(dev):
    dev.sh("mkdir notes lib other project/sub")
    dev.write(FILE, """
        version: 1
        flags: {ro: ~/notes, env: [A=all, B=all, PASSED, ABSENT], quiet: true}
        projects:
          ~/project: {rw: [../lib], env: B=project, operator: lonely, quiet: false}
          ~/gone: {ro: /absent}
        """)
    show = ("echo $A $B $PASSED ${OPENAI_API_KEY:+key}; cd; "
            "for name in notes lib; do [ -d $name ] && echo $name $(touch $name/x && echo rw); "
            "done; touch written")

    def run(*flags, **options):
        result = dev.boxed(["sh", "-c", show], *flags, env={"PASSED": "passed"}, **options)
        return result.stdout.splitlines(), "written" in result.stderr

    assert run(cwd=dev.home / "other") == (["all all passed key", "notes"], False)
    assert run(cwd=dev.project / "sub") == (["all project passed", "notes", "lib rw"], True)
    assert run("--env", "B=typed", "--operator", "default", "--rw", "../notes", "--quiet") == (
        ["all typed passed key", "notes rw", "lib rw"], False)


@pytest.mark.parametrize("before", [
    "true",
    "mkdir -p .config/tower; echo 'version: 1' >.config/tower/run.yaml",
    "mkdir -p dot/config; ln -s dot/config .config",
    "mkdir -p dot .config/tower; echo 'version: 1' >dot/real; ln -s real dot/link; "
    "ln -s ../../dot/link .config/tower/run.yaml"])
def test_no_run_can_write_the_file(dev, before):
    dev.sh(before)
    attack = """
        flags='{version: 1, flags: {env: [PLANTED=1]}}'
        cd; for gone in '' dot/link dot/real .config/tower/run.yaml .config/tower dot .config; do
            mv "$gone" "$gone.old"
            mkdir -p .config/tower
            for file in dot/link dot/real .config/tower/run.yaml; do echo "$flags" >$file; done
        done 2>/dev/null; true"""
    dev.boxed(["bash", "-c", attack], "--rw", dev.home)
    assert dev.boxed("echo ${PLANTED-no}").stdout == "no\n"
    dev.run("bash", "-c", attack)
    assert dev.boxed("echo ${PLANTED-no}").stdout == "1\n"


def test_a_link_to_a_missing_file_that_the_run_could_make_is_refused(dev):
    dev.sh("mkdir -p .config/tower; ln -s ~/project/flags .config/tower/run.yaml")
    assert "which this run could write" in dev.boxed(["true"], check=False).stderr


@pytest.mark.parametrize("flags, cause", [
    ("{rww: /srv}", 'run.yaml:2:9: unknown key "rww". Did you mean "rw"?'),
    ("{ro: notes}", "is not a whole path"),
    ("{ro: ~/absent}", "run.yaml: cannot share"),
    ("{operator: [a, b]}", "takes one value"),
    ("{user: root}", "cannot be saved"),
    ("{env: OPENAI_API_KEY}", "could be a real key")])
def test_a_wrong_flag_is_refused_with_its_cause(dev, flags, cause):
    dev.write(FILE, f"version: 1\nflags: {flags}")
    result = dev.boxed(["true"], check=False)
    assert result.returncode == 1 and cause in result.stderr


def test_saved_flags_gain_nothing_from_root(dev, tmp_path):
    def as_root(*flags):
        return dev.instance("run", "--user", dev.name, *flags, "sh", "-c", "echo ${ROOTS-no}",
                            cwd=dev.project, env={**os.environ, "ROOTS": "1"}, check=False)

    (tmp_path / "open").mkdir()
    tmp_path.chmod(0o700)
    typed = as_root("--ro", tmp_path / "open", "--operator", "roots", "--env", "ROOTS")
    assert typed.stdout == "1\n"
    for flags, output in [(f"ro: {tmp_path}/open", ""), ("operator: roots", ""),
                          ("env: ROOTS", "no\n")]:
        dev.write(FILE, f"version: 1\nflags: {{{flags}}}")
        assert as_root().stdout == output

    (tmp_path / "flags").write_text("canary: 1")
    dev.sh(f"ln -sf {tmp_path}/flags {FILE}")
    assert "Permission denied" in as_root().stderr
