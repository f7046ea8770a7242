"""Secrets that lie in the working folder."""

import pytest

SEARCH = "grep -rs canary . || true"


def test_an_untracked_env_file_is_hidden_until_it_is_shared(dev):
    for name in ".env", "api/.env.local":
        dev.write(f"project/{name}", "KEY=canary\n")
    dev.write("project/.env.example", "KEY=\n")
    result = dev.boxed(f"{SEARCH}; cat .env.example")
    assert result.stdout == "KEY=\n"
    assert dev.boxed(SEARCH, "--ro", ".").stdout == ""
    (line,) = result.stderr.splitlines()
    advice = line.split("To share one: ")[1].split()
    assert len(dev.boxed(SEARCH, *advice).stdout.splitlines()) == 1
    assert len(dev.sh(SEARCH, cwd=dev.project).splitlines()) == 2


@pytest.mark.parametrize("script", [
    "mv api other", "mv api/.env plain", "ln api/.env plain", "git add -f api; git commit -m x",
    "mkdir node_modules; mv api node_modules", "echo x >api/.env", "rm -rf api", "git clean -fdx"])
def test_no_run_uncovers_or_harms_it_for_the_next(dev, script):
    dev.write("project/api/.env", "KEY=canary\n")
    assert "canary" not in dev.boxed(f"({script}) || true; {SEARCH}").stdout
    assert "canary" not in dev.boxed(f"{SEARCH}; git log -p").stdout
    assert dev.sh(SEARCH, cwd=dev.project).endswith(".env:KEY=canary\n")


def test_git_inside_leaves_it_alone(dev):
    secret = dev.write("project/a [b]/.env", "KEY=canary\n")
    result = dev.boxed("echo mine >>.git/info/exclude; touch mine new; git stash -qu;"
                       "git stash pop >&2; git add -A; git commit -qm all; git ls-files")
    assert result.stdout.split() == ["file", "new"]
    dev.sh("git reset -q --hard", cwd=dev.project)
    assert secret.read_text() == "KEY=canary\n"
    assert (dev.project / ".git/info/exclude").read_text().endswith("~\nmine\n")


def test_a_tracked_one_shows_as_git_has_it(dev):
    dev.write("project/.env", "KEY=\n")
    dev.sh("git add .env; git commit -qm env", cwd=dev.project)
    assert dev.boxed("cat .env").stderr == ""
    dev.write("project/.env", "KEY=canary\n")
    assert dev.boxed("cat .env; git status -s").stdout == "KEY=\n"


def test_one_that_the_user_saves_during_a_run_is_hidden(dev):
    dev.write("project/.env", "")
    run = dev.start(f"echo; read go; cat .git/HEAD >/dev/null; {SEARCH}")
    dev.sh("echo canary >new; mv new .env; echo canary >.env.local", cwd=dev.project)
    assert run.communicate("\n")[0] == ""


def test_one_that_the_user_makes_on_an_overlay_is_hidden(dev, overlay):
    covered = "for _ in $(seq 50); do grep -q /.env /proc/self/mounts && break; sleep 0.1; done"
    run = dev.start(f"cat .git/HEAD; read go; {covered}; {SEARCH}")
    secret = dev.write("project/.env", "canary")
    assert run.communicate("\n")[0] == "" and secret.read_text() == "canary"


def test_one_that_the_run_makes_is_its_own(dev):
    assert dev.boxed("echo A=1 >.env; cat .env").stdout == "A=1\n"
    assert (dev.project / ".env").read_text() == "A=1\n"


@pytest.mark.parametrize("folder", ["project", "project/sub"])
def test_credentials_in_gits_configuration_are_hidden_and_survive(dev, folder):
    dev.write("project/more", "[http]\nextraHeader = Authorization: canary\n")
    dev.write("project/.env", "canary")
    dev.sh("""mkdir sub; git remote add origin https://me:canary@git.test/a.git
              git config http.https://git.test/.extraheader 'Authorization: canary'
              git config include.path ../more; cp .git/config .git/config.bak""", cwd=dev.project)
    result = dev.boxed(f"cd {dev.project}; {SEARCH}; git remote rename origin up; git config -l",
                       cwd=dev.home / folder)
    assert "canary" not in result.stdout and "url=https://git.test/a.git" in result.stdout
    assert ".git/config (credentials)" in result.stderr
    assert dev.sh("git config -l", cwd=dev.project).count("canary") == 3
    assert "canary" in dev.boxed("git config -l", "--ro", dev.project / ".git/config").stdout


def test_a_run_cannot_remove_a_credential_that_it_does_not_see(dev):
    dev.sh("git config http.extraheader canary", cwd=dev.project)
    dev.boxed("git config http.extraheader mine; git config --unset http.extraheader")
    assert dev.sh("git config http.extraheader || :", cwd=dev.project) == "canary\n"


def test_hide_takes_files_and_folders_and_ro_shares_again(dev):
    for name in "key.pem", "deep/keys/private", "deep/keys/public":
        dev.write(f"project/{name}", "canary")
    hide = "--hide", "key.pem", "--hide", "deep/keys"
    assert len(dev.boxed(SEARCH).stdout.splitlines()) == 3
    assert dev.boxed(f"set +e; mv deep a; mv key.pem b; rm -rf deep; {SEARCH}", *hide).stdout == ""
    assert dev.boxed(SEARCH, *hide, "--ro", "deep/keys/public").stdout == (
        "./deep/keys/public:canary\n")
    assert len(dev.sh(SEARCH, cwd=dev.project).splitlines()) == 3


def test_a_saved_hide_applies_where_the_path_exists(dev):
    dev.write(".config/tower/run.yaml", "version: 1\nprojects:\n  ~/project: {hide: [key, absent]}")
    dev.write("project/key", "canary")
    assert dev.boxed(SEARCH).stdout == ""
    assert dev.boxed(SEARCH, "--ro", "key").stdout == "./key:canary\n"


@pytest.mark.parametrize("path, cause", [("typo", "No such file"), (".", "the working folder")])
def test_what_cannot_be_hidden_is_refused(dev, path, cause):
    refused = dev.boxed("echo ran", "--hide", path, check=False)
    assert (refused.returncode, refused.stdout) == (1, "") and cause in refused.stderr
