"""Programs and toolchains in the user's home."""

import shutil
import subprocess

import pytest

SECRETS = "grep -rl canary ~ || true"


def first_on_path(dev, *folders):
    return {"PATH": ":".join([*(str(dev.home / folder) for folder in folders), dev.env["PATH"]])}


@pytest.fixture
def tool(dev):
    """A script behind two links, with a library, and an interpreter that is in the home too."""
    dev.write(".npm-global/lib/node_modules/tool/cli", '#!/usr/bin/env -S myshell -e\n'
              '. "$(dirname "$(readlink -f "$0")")/../library/main"\neval "$1"\n', 0o755)
    dev.write(".npm-global/lib/node_modules/library/main", "echo loaded")
    dev.write(".npm-global/etc/npmrc", "canary")
    dev.write(".local/share/keyring", "canary")
    dev.write("shell/lib/data", "")
    dev.write("shell/token", "canary")
    dev.sh("mkdir .npm-global/bin .local/bin shell/bin; cp /bin/dash shell/bin/myshell; "
           "ln -s ../lib/node_modules/tool/cli .npm-global/bin/tool; "
           "ln -s ~/.npm-global/bin/tool .local/bin/tool")
    return first_on_path(dev, ".local/bin", "shell/bin")


@pytest.mark.parametrize("flags", [[], ["--home", "none"]])
def test_a_program_starts_from_behind_links_and_brings_only_its_install(dev, tool, flags):
    script = f"{SECRETS}; ls ~/shell/lib; touch ~/.npm-global/lib/node_modules/x || echo refused"
    assert dev.boxed(["tool", script], *flags, env=tool).stdout == "loaded\ndata\nrefused\n"


def test_a_program_is_found_anew_after_an_upgrade(dev):
    for version in "1.0", "2.0":
        dev.write(f"apps/tool-{version}/tool", '#!/bin/sh\ncat "$(readlink -f "$0").txt"', 0o755)
        dev.write(f"apps/tool-{version}/tool.txt", version)
        dev.sh(f"mkdir -p bin; ln -sfn ../apps/tool-{version}/tool bin/tool")
        result = dev.boxed(["tool"], env=first_on_path(dev, "bin"))
        assert (result.stdout, result.stderr) == (version, "")


@pytest.mark.parametrize("place", ["tool", "bin/tool", ".local/bin/tool", ".tool/tool",
                                   "tool-1.0/tool"])
def test_a_home_or_a_folder_of_logins_is_no_install(dev, place):
    program = dev.write(place, f"#!/bin/sh\necho ran; {SECRETS}", 0o755)
    for name in "lib/x", ".local/lib/x", ".local/share/x", "share/x", program.parent / "auth.json":
        dev.write(name, "canary")
    program.write_text(program.read_text().replace("canary", "'c[a]nary'"))
    assert dev.boxed(["tool"], env=first_on_path(dev, program.parent)).stdout == "ran\n"


def test_what_a_run_plants_in_the_project_shares_nothing(dev):
    private = dev.write("private/bin/tool", "#!/bin/sh\necho canary", 0o755)
    dev.boxed(f"ln -s {private} link; echo '#!{private}' >script; chmod +x script; "
              f"ln -s {private} node")
    for command in "./link", "./script":
        assert dev.sh(f"cd project; {command}") == "canary\n"
        assert dev.boxed([command], check=False).returncode == 127
    assert dev.boxed(SECRETS, env=first_on_path(dev, "project")).stdout == ""


def test_a_program_is_found_on_the_path_that_sudo_resets(dev, tool):
    """The outer shell stands in for sudo: root's process, with the user's variables."""
    reset = ["env", "-i", "PATH=/usr/bin:/bin", "HOME=/root", "LOGNAME=root", f"SUDO_UID={dev.uid}"]
    command = dev.instance.command("run", "--", "tool", "id -un; git config user.name")
    result = subprocess.run(["sh", "-c", '"$@"; exit', "sudo", *reset, *command], cwd=dev.project,
                            env={**dev.env, **tool}, capture_output=True, text=True)
    assert result.stdout == f"loaded\n{dev.name}\nTest Developer\n", result.stderr


def test_root_finds_another_users_program_in_the_usual_places(dev):
    dev.write(".local/bin/tool", "#!/bin/sh\necho ran", 0o755)
    assert dev.instance("run", "--user", dev.name, "tool", cwd=dev.project).stdout == "ran\n"


def test_the_path_keeps_what_the_run_sees_once(dev):
    path = f":.:/root:/usr/bin:/absent:/usr/bin:{dev.home}/.local/bin"
    assert dev.boxed(["printenv", "PATH"], env={"PATH": path}).stdout == (
        f"/usr/bin:{dev.home}/.local/bin:/usr/local/bin:/bin\n")


def test_the_toolchains_folders_are_shared_without_their_logins(dev):
    """The layouts of nvm, rustup, pyenv and uv, around this machine's node and python."""
    node, uv = ".nvm/versions/node/v1", ".local/share/uv"
    dev.write(f"{node}/bin/node", f'#!/bin/sh\nexec {shutil.which("node")} -p "\'nvm\'"', 0o755)
    dev.write(".cargo/bin/rustup", '#!/bin/sh\nexec "$RUSTUP_HOME/toolchains/$(cat '
              '"$RUSTUP_HOME/settings.toml")/bin/${0##*/}"', 0o755)
    dev.write("rust/settings.toml", "stable")
    dev.write("rust/toolchains/stable/bin/cargo", "#!/bin/sh\necho rustup", 0o755)
    dev.write(".pyenv/shims/python",
              '#!/bin/sh\ncd "$PYENV_ROOT"; exec versions/$(cat version)/py', 0o755)
    dev.write(".pyenv/version", "3.1")
    dev.write(".pyenv/versions/3.1/py", "#!/bin/sh\necho pyenv", 0o755)
    dev.write(f"{uv}/python/cpython-3.2.1/bin/python", "#!/bin/sh\necho uv", 0o755)
    dev.sh(f"ln -s rustup .cargo/bin/cargo; ln -s cpython-3.2.1 {uv}/python/cpython-3.2; "
           f"ln -s ~/{uv}/python/cpython-3.2/bin/python project/venv-python")
    for name in f"{node}/etc/npmrc", ".cargo/credentials.toml", f"{uv}/credentials/all.toml":
        dev.write(name, "canary")
    env = {**first_on_path(dev, f"{node}/bin", ".cargo/bin", ".pyenv/shims"),
           "RUSTUP_HOME": str(dev.home / "rust")}

    result = dev.boxed(f"node; cargo; python; ./venv-python; {SECRETS} 2>/dev/null; "
                       f"mkdir ~/.cargo/registry ~/{uv}/python/new; ! touch ~/.cargo/bin/x",
                       env=env)
    assert result.stdout.split() == ["nvm", "rustup", "pyenv", "uv"]
    assert not (dev.home / ".cargo/bin/x").exists()


def test_a_tool_in_a_virtual_environment_of_its_own_starts(dev):
    """As pipx and `uv tool` install them."""
    venv = dev.home / ".local/share/pipx/venvs/tool"
    dev.run("/usr/bin/python3", "-m", "venv", "--without-pip", venv)
    dev.write(next(venv.glob("lib/*/site-packages")) / "library.py", "print('loaded')")
    dev.write(venv / "bin/tool", f"#!{venv}/bin/python\nimport library", 0o755)
    dev.sh(f"mkdir .local/bin; ln -s {venv}/bin/tool .local/bin")
    assert dev.boxed(["tool"], env=first_on_path(dev, ".local/bin")).stdout == "loaded\n"
