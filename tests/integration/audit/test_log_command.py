"""`tower log`, as a person or a script uses it."""

import contextlib
import json
import shutil
import sqlite3
import subprocess

import pytest

from support.instance import REPOSITORY
from support.waiting import wait_for

CONTRACT = {"seq", "time", "event", "request_id", "operator", "company", "tenant_user",
            "agent_profile", "environment", "path", "host", "port", "verdict", "reason"}


@pytest.fixture
def used(start):
    """An instance after an allowed, a synthetic and a refused request."""
    tower = start()
    token = tower.token()
    assert tower.request("GET", "/proxy/echo/items?key=hidden", token).status == 200
    assert tower.request("GET", "/proxy/echo/trial", tower.token("trial")).status == 200
    assert tower.request("CONNECT", "No.Test:443",
                         headers={"Proxy-Authorization": f"Bearer {token}"}).status == 403
    wait_for(lambda: len(tower.rows(status=200)) == 2, "the outcomes")
    return tower


def verdicts(tower, *filters):
    lines = tower("log", "--json", "--event", "activity.logged", *filters).stdout.splitlines()
    return [json.loads(line)["verdict"] for line in lines]


def test_a_request_is_one_row_whether_or_not_the_governor_runs(used):
    allowed, synthetic, refused = rows = used.rows(event="activity.logged")
    assert all(CONTRACT <= set(row) for row in rows)
    assert (allowed["provider"], allowed["method"], allowed["status"]) == ("echo", "GET", 200)
    assert allowed["response_bytes"] > 0 and "hidden" not in json.dumps(allowed)
    assert (synthetic["verdict"], synthetic["environment"]) == ("synthetic", "sandbox")
    assert (refused["host"], refused["reason"]) == ("no.test", "host_not_allowed")
    assert not {"method", "target", "status"} & set(refused)

    table = used("log").stdout
    assert "CONNECT no.test:443" in table and "token.create" in table
    used.down()
    assert used.rows(event="activity.logged") == rows
    assert "intact" in used("log", "--verify").stdout


def test_the_database_holds_no_secret_token_query_body_or_key(start):
    tower = start()
    token = tower.token()
    assert tower.request("POST", "/proxy/echo/kept?canary-query", token, b"canary").status == 200
    assert tower.request("GET", "/proxy/unlisted/x?canary-query", token).status >= 400
    assert tower.request("GET", "/proxy/echo/x", "canary-token").status == 401
    tower.wait_rows(status=200)
    tower.down()
    state = tower.dir / "state/governor"
    stored = b"".join(file.read_bytes() for file in state.glob("tower.db*"))
    key = (state / "audit.key").read_text().strip()
    assert b"/kept" in stored
    for hidden in b"canary", b"sk-test", token.encode(), key.encode(), bytes.fromhex(key):
        assert hidden not in stored


def test_a_log_of_the_first_format_still_verifies(instance):
    state = instance.dir / "state/governor"
    shutil.copytree(REPOSITORY / "tests/data/audit-v1", state, dirs_exist_ok=True)
    (state / "audit.key").chmod(0o600)
    with contextlib.closing(sqlite3.connect(state / "tower.db")) as database:
        database.executescript((state / "tower.sql").read_text())
    assert "intact: 7 rows" in instance("log", "--verify").stdout
    assert instance.rows(verdict="allow")[0]["status"] == 200


def test_a_newer_schema_is_refused_by_its_number(start):
    tower = start()
    tower.down()
    with contextlib.closing(sqlite3.connect(tower.dir / "state/governor/tower.db")) as database:
        database.executescript("UPDATE meta SET version = 7")
    for command in ["up", "--detach", "governor"], ["log"]:
        result = tower(*command, check=False)
        assert result.returncode == 1 and "schema version 7" in result.stderr


def test_filters(used):
    assert verdicts(used, "--operator", "trial") == ["synthetic"]
    assert verdicts(used, "--host", "NO.test.") == ["deny"]
    assert verdicts(used, "--host", "prov*", "--verdict", "allow") == ["allow"]
    assert verdicts(used, "--since", "1h", "--last", "2") == ["synthetic", "deny"]
    assert verdicts(used, "--until", used.rows(verdict="synthetic")[0]["time"]) == ["allow"]
    assert verdicts(used, "--operator", "' OR 1=1 --") == []
    for mistake in (["--since", "5"], ["--verdict", "denied"], ["--host", "https://a.test/"],
                    ["--last", "0"], ["--verify", "--follow"]):
        result = used("log", *mistake, check=False)
        assert result.returncode == 2 and mistake[0] in result.stderr


def test_following_outlasts_a_restart(start, tmp_path):
    tower = start()
    token, output = tower.token(), tmp_path / "rows"

    def call_and_see(target):
        wait_for(lambda: tower.request("GET", f"/proxy/echo{target}", token).status == 200, "200")
        wait_for(lambda: any(target in line and '"allow"' in line
                             for line in output.read_text().splitlines()), "its row")

    with output.open("w") as sink:
        follower = subprocess.Popen(tower.command("log", "--follow", "--json"), stdout=sink)
    try:
        call_and_see("/before")
        tower.kill("governor")
        call_and_see("/after")
    finally:
        follower.terminate()
        follower.wait()
    seqs = [json.loads(line)["seq"] for line in output.read_text().splitlines()]
    assert seqs == list(range(1, len(seqs) + 1))


@pytest.mark.parametrize("running", [True, False])
def test_verify_names_the_row_that_a_script_changed(used, running):
    seq = used.rows(verdict="deny")[0]["seq"]
    if not running:
        used.down()
    database = sqlite3.connect(used.dir / "state/governor/tower.db", isolation_level=None)
    database.execute("UPDATE audit SET verdict = 'allow' WHERE seq = ?", [seq])
    result = used("log", "--verify", check=False)
    assert result.returncode == 1 and f"Row {seq} was changed" in result.stderr

    database.execute("DELETE FROM audit WHERE seq >= ?", [seq - 1])
    database.close()
    result = used("log", "--verify", "--json", check=False)
    assert result.returncode == 1 and json.loads(result.stdout)["bad_seq"] == seq - 1


@pytest.mark.parametrize("section, words", [
    ({"store": "postgresql://tower:hunter2@db/tower"}, "password_file"),
    ({"store": "postgresql://db/tower?password=hunter2"}, "password_file"),
    ({"store": "mysql://db/tower"}, "postgresql://"),
    ({"audit": {"max_size": 20}}, "unit"),
    ({"audit": {"sync": "never"}}, "always"),
])
def test_bad_settings_are_explained(instance, section, words):
    instance.configure(section)
    result = instance("check", check=False)
    assert result.returncode != 0 and words in result.stderr and "hunter2" not in result.stderr
