import pytest
import yaml


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_starter_configuration_is_valid_and_starts(instance):
    assert "is valid" in instance("check").stdout
    instance.up()
    assert instance.token("default") != instance.token("trial")
    assert instance.rows(event="admin.action", action="init")


@pytest.mark.parametrize("name", ["dev1", "null", "CORP\\ann.lee"])
def test_the_caller_of_sudo_is_listed(make_instance, make_user, name):
    instance, user = make_instance(init=False), make_user(name)
    said = instance("init", "--dev-root-file", instance.root_file, env=user.sudo_env()).stdout
    config = yaml.safe_load((instance.dir / "tower.yaml").read_text())
    assert config["admins"] == config["operators"]["default"]["users"] == [name]
    assert "under `admins`" in said and f"\n  tower --dir {instance.dir} run" in said
    assert f"\n  sudo tower --dir {instance.dir} secret set" in said
    assert instance("check").stderr == ""


def test_root_itself_is_told_how_to_list_someone(make_instance):
    instance = make_instance(init=False)
    said = instance("init", "--dev-root-file", instance.root_file, env={}).stdout
    assert yaml.safe_load((instance.dir / "tower.yaml").read_text())["admins"] == []
    assert "add their name to an operator's `users`" in said and "sudo tower" not in said


def test_a_second_init_changes_nothing(instance):
    before = contents(instance.home)
    result = instance("init", "--dev-root-file", instance.home / "other.key", check=False)
    assert result.returncode == 1 and "already" in result.stderr
    assert contents(instance.home) == before


def test_a_configuration_written_beforehand_is_kept(make_instance):
    instance = make_instance(init=False)
    instance.dir.mkdir()
    (instance.dir / "tower.yaml").write_text("version: 1 # mine\n")
    assert "Kept" in instance("init", "--dev-root-file", instance.root_file).stdout
    assert (instance.dir / "tower.yaml").read_text() == "version: 1 # mine\n"


@pytest.mark.parametrize("key, message", [("", "empty"), ("abc\n", "64 hex digits")])
def test_a_bad_key_file_leaves_nothing_behind(make_instance, key, message):
    instance = make_instance(init=False)
    instance.root_file.touch(0o600)
    instance.root_file.write_text(key)
    result = instance("init", "--dev-root-file", instance.root_file, check=False)
    assert result.returncode == 1 and message in result.stderr
    assert not instance.dir.exists() and instance.root_file.read_text() == key
