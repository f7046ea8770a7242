"""The MCP SDK as client and as server, with the gateway between them."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.clients import SCRIPTS
from support.waiting import wait_for

RULES = [{"name": "desk", "tools": ["search_*"]},
         {"name": "desk", "tools": ["search_secrets"], "deny": True},
         {"name": "desk", "tools": ["close_ticket"], "approve": True}]
ACCEPT = "Accept: application/json, text/event-stream"
CALL = "(await desk.callTool({name: $name, arguments: {name: $text}})).content[0].text"


@pytest.fixture(params=["json", "events"])
def done(request, tower, workdir):
    """Starts the server as the provider `desk`. Gives a function that lists what it has done."""
    log = workdir / "server.log"
    with log.open("w") as output, subprocess.Popen(
            [shutil.which("node"), SCRIPTS / "mcp-server.js"], stdout=output) as server:
        port = wait_for(lambda: log.read_text().strip(), "the server's port")
        tower.config["providers"]["desk"] = {"url": f"http://127.0.0.1:{port}/{request.param}",
                                             "private": True, "mcp": True}
        yield lambda: log.read_text().split()[1:]
        server.kill()


def call(number, name):
    return {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": name}, "id": number}


def test_the_list_shows_only_what_is_allowed(govern, done):
    names = "(await desk.listTools()).tools.map((tool) => tool.name)"
    assert govern(*RULES).sdk(names) == ["search_tickets", "close_ticket"]
    assert govern({"name": "desk", "tools": ["absent"]}).sdk(names) == []
    assert len(govern("desk").sdk(names)) == 5


def test_each_tool_is_judged_by_its_name_and_logged_without_its_arguments(govern, done):
    runtime = govern(*RULES)
    assert runtime.sdk(CALL, name="search_tickets", text="canary-text") == "did search_tickets"
    for name in "delete_all", "search_secrets":
        error = runtime.sdk(CALL, name=name, text="search_tickets")["error"]
        assert error.startswith("MCP error -32000: capability_denied") and name in error

    assert done() == ["search_tickets"]
    assert [(row["tool"], row["verdict"]) for row in runtime.rows() if "tool" in row] == [
        ("search_tickets", "allow"), ("delete_all", "deny"), ("search_secrets", "deny")]
    assert "canary-text" not in json.dumps(runtime.rows())


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_a_tool_waits_for_a_person(govern, tower, done, decision):
    runtime = govern(*RULES)
    with ThreadPoolExecutor() as pool:
        result = pool.submit(runtime.sdk, CALL, name="close_ticket", text="seven")
        held, = wait_for(lambda: json.loads(tower("approvals", "--json").stdout), "an approval")
        assert held["tool"] == "close_ticket" and "seven" in held["preview"] and done() == []
        tower(decision, held["id"])
    if decision == "approve":
        assert result.result() == "did close_ticket"
    else:
        assert "MCP error -32000: approval_denied" in result.result()["error"] and done() == []
    assert runtime.rows(tool="close_ticket")[0]["approver"]


def test_one_refused_call_stops_its_whole_batch(govern, done):
    runtime = govern(*RULES)
    errors = runtime.post("/desk", [call(1, "search_tickets"), call("b", "wipe")], ACCEPT).json()
    assert [each["id"] for each in errors] == [1, "b"] and "wipe" in errors[1]["error"]["message"]
    assert done() == []

    reply = runtime.post("/desk", [call(1, "search_tickets"),
                                   {"jsonrpc": "2.0", "method": "tools/list", "id": 2}], ACCEPT)
    assert b"did search_tickets" in reply.body and b"close_ticket" in reply.body
    assert b"wipe" not in reply.body


def test_a_name_behind_long_arguments_is_judged_too(govern, done):
    runtime = govern(RULES[0])
    long = {"arguments": {"name": "x" * 2_000_000}}
    refused = runtime.post("/desk", call(7, "") | {"params": long | {"name": "wipe"}}, ACCEPT)
    assert refused.json()["id"] == 7 and "wipe" in refused.json()["error"]["message"]
    runtime.post("/desk", call(8, "") | {"params": long | {"name": "search_tickets"}}, ACCEPT)
    assert done() == ["search_tickets"] and runtime.rows(tool="search_tickets", verdict="allow")


def test_other_methods_need_a_rule_which_suggest_and_explain_know(govern, done):
    runtime = govern(RULES[0])
    read = "(await desk.readResource({uri: 'desk://notes'})).contents[0].text"
    assert "mcp_methods" in runtime.sdk(read)["error"]
    assert "error" in runtime.sdk(CALL, name="wipe", text="") and done() == []
    assert runtime.json("explain", "/proxy/desk", "--tool", "wipe")["verdict"] == "deny"

    assert sorted(map(str, runtime.take_suggestions())) == [
        str({"name": "desk", "mcp_methods": ["resources/read"]}),
        str({"name": "desk", "tools": ["wipe"]})]
    assert runtime.sdk(read) == "the notes"
    assert runtime.json("explain", "/proxy/desk", "--tool", "wipe")["verdict"] == "allow"
    assert runtime.json("explain", "/proxy/desk", "--mcp-method", "tasks/list")["verdict"] == "deny"
