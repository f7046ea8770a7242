"""What a run gets of the user's git configuration."""

import pytest

from support.desk import IDENTITY

COMMIT = "git commit -q --allow-empty -m 1; git log -1 --format='%an <%ae>'"
AUTHOR = "Test Developer <dev@example.test>\n"


@pytest.mark.parametrize("files, env", [
    ({".gitconfig": IDENTITY}, {}),
    ({".gitconfig": "\ufeff" + IDENTITY.replace("\n", "\r\n")}, {}),
    ({".config/git/config": IDENTITY}, {}),
    ({"xdg/git/config": IDENTITY}, {"XDG_CONFIG_HOME": "xdg"}),
    ({"named": IDENTITY}, {"GIT_CONFIG_GLOBAL": "named"}),
    ({"elsewhere/.gitconfig": IDENTITY}, {"HOME": "elsewhere"}),
    ({".gitconfig": "[include]\npath = dot/a", "dot/a": "[include]\npath = b", "dot/b": IDENTITY},
     {}),
    ({".gitconfig": '[user]\nname = Other\n[includeIf "gitdir:~/project/"]\npath = ~/a\n'
                    '[includeIf "gitdir:~/work/"]\npath = ~/b',
      "a": IDENTITY, "b": "[user]\nname = At Work"}, {}),
    ({".gitconfig": '[includeIf "gitdir:./project/"]\npath = a', "a": IDENTITY}, {}),
])
def test_commits_carry_the_users_identity(dev, files, env):
    (dev.home / ".gitconfig").unlink()
    for name, text in files.items():
        dev.write(name, text)
    env = {name: str(dev.home / value) for name, value in env.items()}
    result = dev.boxed(f"git init -q -b main new; cd new; {COMMIT}", env=env)
    assert (result.stdout, result.stderr) == (AUTHOR, "")


def test_values_stay_text(dev):
    name = 'A "B" \\ C\n[credential]\n\thelper = x # ; é'
    dev.run("git", "config", "--global", "user.name", name)
    for _ in range(2):
        assert dev.boxed("git config --global -z --list").stdout == (
            f"user.name\n{name}\0user.email\ndev@example.test\0")


def test_the_global_ignore_and_attributes_apply(dev):
    dev.write(".gitconfig", "[core]\nexcludesFile = ~/.ignored\n[alias]\nst = status --short")
    dev.write(".ignored", "*.log\n")
    dev.write(".config/git/attributes", "*.bin binary\n")
    result = dev.boxed("git init -q -b main; touch a.log a.bin; git st; git check-attr diff a.bin")
    assert result.stdout == "?? a.bin\na.bin: diff: unset\n"


def test_the_users_changes_follow_and_a_runs_own_settings_last(dev):
    dev.boxed("git config --global user.email bot@example.test; git config --global a.b c")
    dev.write(".gitconfig", IDENTITY.replace("Test", "Renamed"))
    assert dev.boxed("git config --global --list").stdout.splitlines() == [
        "user.name=Renamed Developer", "user.email=bot@example.test", "a.b=c"]


def test_a_broken_configuration_is_named(dev):
    dev.write(".gitconfig", "[user")
    assert f"git cannot read {dev.home}/.gitconfig" in dev.boxed(["true"]).stderr


def test_a_link_that_a_run_plants_brings_no_file_in(dev):
    dev.write(".ssh/key", "canary")
    dev.write(".gitconfig", "[commit]\ntemplate = ~/project/template")
    dev.sh("ln -s ~/.ssh/key project/template")
    assert dev.boxed("grep -r canary ~ || true").stdout == ""


@pytest.mark.parametrize("remote_url", [
    "{url}/acme/site.git", "git@git.test:acme/site.git", "ssh://git@git.test/acme/site.git",
    "ssh://git@git.test:22/acme/site.git", "acme:site.git"])
def test_ssh_signing_and_helpers_stay_outside(desk, dev, tmp_path, remote_url):
    repository = desk.make_repository(tmp_path)
    dev.write(".gitconfig", IDENTITY + f"""
        signingKey = ~/.ssh/canary.pub
        [commit]
        gpgSign = true
        [gpg]
        format = ssh
        [credential]
        helper = !echo password=canary
        [http]
        extraHeader = Authorization: Bearer canary
        [alias]
        deploy = !curl -u canary
        [url "git@git.test:"]
        insteadOf = {desk.forge.url}/
        [url "git@git.test:acme/"]
        insteadOf = acme:
        [url "https://u:canary@other.test/"]
        insteadOf = other:
        """)
    dev.sh(f"cd project; git init -q -b main; "
           f"git remote add origin {remote_url.format(url=desk.forge.url)}")

    result = dev.boxed(f"{COMMIT}; git push -q origin main; git fetch -q; git config -l | "
                       "grep canary || true")
    assert (result.stdout, result.stderr) == (AUTHOR, "")
    assert (repository / "refs/heads/main").read_text() == dev.sh("git -C project rev-parse HEAD")
