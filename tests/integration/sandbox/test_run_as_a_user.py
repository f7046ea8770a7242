"""`tower run`, `exec` and `stop` without sudo: who may, and that they gain nothing by it."""

import json
import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from support.instance import BIN, SECRET, Instance
from support.provider import Provider
from support.sandbox import Sandbox, python
from support.terminal import PROMPT, Terminal
from support.users import Group, User
from support.waiting import wait_for

CALL = 'curl -s -m 5 $TOWER_GATEWAY/proxy/echo/ -H "Authorization: Bearer $NAIVE_RUNTIME_TOKEN"'
WHOLE_RUN = [("run.open", {}), ("run.start", {}), ("run.wait", {})]

# Speaks to the service as a changed `tower` could. It prints each reply, and runs a script if the
# service starts a sandbox from the blueprint.
OWN_CLIENT = """
    import json, os, socket, struct, sys
    path, requests, blueprint, script = json.loads(sys.argv[1])
    def file_of(data):
        fd = os.memfd_create("")
        os.write(fd, data.encode())
        os.lseek(fd, 0, os.SEEK_SET)
        return fd
    service = socket.socket(socket.AF_UNIX)
    service.connect(path)
    for method, params in requests:
        line = json.dumps({"id": 1, "method": method, "params": params}) + "\\n"
        files = [file_of(json.dumps(blueprint))] if method == "run.start" else []
        try:
            socket.send_fds(service, [line.encode()], files)
        except BrokenPipeError:
            pass
        reply, fds, *_ = socket.recv_fds(service, 1 << 16, 2)
        print(reply.decode().strip(), flush=True)
        if "error" in json.loads(reply):
            break
        if fds:
            launch = struct.pack("NiI256x", 3, -1, 0o22)
            try:
                socket.send_fds(socket.socket(fileno=os.dup(fds[0])), [launch],
                                [0, 2, 2, file_of(f"\\0/bin/sh\\0-c\\0{script}\\0")])
            except (BrokenPipeError, ConnectionResetError):
                pass
"""


@pytest.fixture(scope="module")
def site(remote, authority):
    """ann may use `default`, and bob by his group `default` and `trial`. cat is an admin, and dan a
    stranger."""
    site = Instance()
    site.lab, site.docker = Group("lab"), Group("docker")
    site.ann = User("ann", groups=[site.lab, site.docker])
    site.bob, site.cat, site.dan = User("bob", groups=[Group("devs")]), User("cat"), User("dan")
    users = site.ann, site.bob, site.cat, site.dan
    for user in users:
        user.project = user.home / "project"
        user.run("mkdir", user.project)
    try:
        with Provider(remote, authority, "provider.test") as site.provider:
            config = {"admins": ["cat"], **site.standard_config(site.provider)}
            config["operators"]["default"]["users"] = ["ann", "@devs"]
            config["operators"]["trial"]["users"] = ["@devs"]
            site.configure(config)
            site.up()
            site.set_secret("echo", SECRET)
            yield site
    finally:
        site.destroy()
        for user in users:
            user.remove()


def run(site, user, script, *flags, **options):
    return user.tower(site, "run", *flags, "--", "sh", "-c", script,
                      **{"cwd": user.project, **options})


class As:
    """The instance as a user calls it, for Sandbox."""

    def __init__(self, site, user):
        self.command = lambda *arguments: user.command(site, *arguments)


def begin(site, user, *flags):
    options = user.options()
    del options["cwd"], options["text"]
    sandbox = Sandbox(As(site, user), user.project, *flags, **options)
    sandbox.id = site.rows(event="run.started")[-1]["sandbox"]
    return sandbox


def own_client(site, user, requests, blueprint=None, script="", **options):
    """Gives the replies, and what the script printed."""
    site.home.chmod(0o755)
    order = json.dumps([str(site.socket_path("sandbox")), requests, blueprint, script])
    result = user.run(*python(OWN_CLIENT), order, **options)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def run_blueprint(site, user, script, shares=(), **more):
    system = [{"path": path, "source": os.path.realpath(path), "mode": "read"}
              for path in ("/bin", "/lib", "/lib64", "/usr") if os.path.exists(path)]
    replies, printed = own_client(
        site, user, WHOLE_RUN,
        {"workdir": "/", "top": "/", "home": "/tmp", "state": str(user.home),
         "shares": [*system, *shares], **more}, script)
    return replies[-1]["result"].get("why", printed)


def descendants(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [each for child in map(int, children) for each in (child, *descendants(child))]


def keeper_of(site, sandbox):
    return next(each["pid"] for each in site.status()["sandboxes"] if each["sandbox"] == sandbox.id)


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def test_a_listed_user_runs_as_themselves(site):
    for user in site.ann, site.bob:
        result = run(site, user, f"id -un >me; {CALL}", "--operator", "default")
        assert json.loads(result.stdout)["target"] == "/base/" and result.stderr == ""
        assert site.provider.requests[-1].headers["Authorization"] == f"Bearer {SECRET}"
        assert (user.project / "me").read_text() == f"{user.name}\n"
        assert site.rows(event="run.started")[-1]["user"] == user.name


def test_nothing_is_set_user_id_and_no_process_keeps_what_it_does_not_need(site):
    assert not any(program.stat().st_mode & 0o6000 for program in BIN.iterdir())
    with begin(site, site.ann) as sandbox:
        keeper = keeper_of(site, sandbox)
        held = [(int(status["Uid"][1]), int(status["CapPrm"][0], 16))
                for status in map(process_status, [sandbox.process.pid, keeper,
                                                   *descendants(keeper)])]
    user, cap_sys_admin, cap_sys_ptrace = site.ann.uid, 1 << 21, 1 << 19
    assert [each for each in held if each != (user, 0)] == [(0, 0), (user, cap_sys_admin)]
    assert not int(process_status(site.pid("agent"))["CapPrm"][0], 16) & cap_sys_ptrace


def test_others_are_told_how_to_be_listed(site):
    for user, flags in (site.dan, ()), (site.cat, ()), (site.ann, ("--operator", "trial")):
        refused = run(site, user, "echo ran", *flags, check=False)
        assert (refused.returncode, refused.stdout) == (1, "") and "users" in refused.stderr


def test_the_service_itself_checks_the_caller(site):
    def code(user, method="run.open", **params):
        return own_client(site, user, [(method, params)])[0][0].get("error", {}).get("code")

    assert code(site.ann) is code(site.bob, operator="trial") is None
    assert code(site.dan) == code(site.dan, "status") == "forbidden"
    assert code(site.ann, operator="trial") and code(site.cat, operator="default")
    for uid in 0, site.bob.uid, site.ann.uid + (1 << 32), "0":
        assert code(site.ann, uid=uid) == "forbidden"
    assert code(site.ann, "run.start") == code(site.ann, "listener") == "unknown_method"
    assert "only root" in run(site, site.ann, "true", "--user", "bob", check=False).stderr


def test_a_reload_changes_who_is_listed(site):
    users = site.config["operators"]["default"]["users"]
    users.append("dan")
    site.reload()
    with begin(site, site.dan) as sandbox:
        users.remove("dan")
        site.reload()
        assert run(site, site.dan, "true", check=False).returncode == 1
        assert site.dan.tower(site, "exec", sandbox.id, "true", check=False).returncode == 1


def test_a_pinned_caller_is_refused(site):
    cgroup = Path("/sys/fs/cgroup/pinned-caller")
    cgroup.mkdir()
    script = 'echo $$ >"$0"/cgroup.procs; exec "$@"'
    command = ["sh", "-c", script, cgroup, *site.command("run", "--user", "ann", "echo", "ran")]

    def attempt():
        return subprocess.run(command, cwd=site.ann.project, stdin=subprocess.DEVNULL,
                              capture_output=True, text=True)

    assert attempt().stdout == "ran\n"
    site("pin", cgroup, "--allow", f"127.0.0.1:{site.port}", "--allow-unix", "any")
    refused = attempt()
    site("unpin", cgroup)
    assert refused.stdout == "" and "pinned cgroup" in refused.stderr


def test_a_caller_with_mounts_of_their_own_making_is_refused(site):
    command = site.ann.command(site, "run", "echo", "ran")
    refused = site.ann.run("unshare", "--map-current-user", "--mount", *command, check=False,
                           cwd=site.ann.project)
    assert refused.stdout == "" and "user namespace" in refused.stderr


def test_a_blueprint_shows_only_what_the_user_could_open(site):
    def share(source, mode="write"):
        return [{"path": "/seen", "source": str(source), "mode": mode}]

    for user in site.ann, site.bob:
        user.run("sh", "-c", "echo private >project/notes")
    site.ann.run("ln", "-s", site.bob.project, "link")
    read = "cat /seen/notes"

    assert run_blueprint(site, site.ann, read, share(site.ann.project)) == "private\n"
    assert "Permission denied" in run_blueprint(site, site.ann, read, share(site.bob.project))
    assert "Permission denied" in run_blueprint(site, site.ann, "cat /seen/project/notes",
                                                share(site.bob.home))
    assert "cannot share" in run_blueprint(site, site.ann, read, share(site.ann.home / "link"))
    assert run_blueprint(site, site.ann, "cat /seen/shadow; touch /seen/planted",
                         share("/etc")).count("Permission denied") == 2
    assert "Permission denied" in run_blueprint(site, site.ann, "cat /seen", share("/dev/zero"))

    # The service makes the places to mount on, and the links, with no more rights either.
    for part, entry in ("shares", {"mode": "memory"}), ("links", {"target": "x"}):
        lists = {"shares": share("/etc"), "links": []}
        lists[part].append({"path": "/seen/planted", **entry})
        assert "Permission denied" in run_blueprint(site, site.ann, "true", **lists)
    assert not os.path.lexists("/etc/planted")


def test_a_damaged_request_gets_an_error_and_leaves_nothing(site):
    for blueprint in None, {}, {"workdir": "/", "home": "/tmp", "shares": [{"path": "relative"}]}:
        last = own_client(site, site.ann, WHOLE_RUN, blueprint)[0][-1]
        cause = last["error"]["message"] if "error" in last else last["result"]["why"]
        assert "plan" in cause or "blueprint" in cause
    assert own_client(site, site.ann, [("run.open", {}), ("run.wait", {})])[0][1]["error"]
    wait_for(lambda: not site.status()["sandboxes"], "the sandboxes to go")


def test_second_groups_work_and_those_that_give_power_do_not(site):
    for group in site.lab, site.docker:
        folder = site.ann.project / group.name
        folder.mkdir()
        os.chown(folder, 0, group.gid)
        folder.chmod(0o770)
    script = "touch lab/made; touch docker/made; ls */made; id -Gn"
    sudo = site("run", "sh", "-c", script, cwd=site.ann.project, env=site.ann.sudo_env())
    assert run(site, site.ann, script).stdout == sudo.stdout == "lab/made\nann lab\n"
    site.ann.run("touch", "project/docker/made")


def test_root_opens_a_closed_folder_only_where_root_says(site, tmp_path):
    """tmp_path is closed to ann."""
    (tmp_path / "open").mkdir(0o755)
    (tmp_path / "open/file").write_text("shared\n")
    site.ann.run("ln", "-s", tmp_path / "open", "hers")
    (site.ann.folder / "roots").symlink_to(f"../..{tmp_path}/./open")

    def read(path):
        return site("run", "--ro", path, "cat", tmp_path / "open/file", cwd=site.ann.project,
                    env=site.ann.sudo_env(), check=False)

    assert read(tmp_path / "open").stdout == read("../../roots").stdout == "shared\n"
    refused = read("../hers")
    assert refused.stdout == "" and "name it directly" in refused.stderr
    assert site.ann.run("cat", "hers/file", check=False).returncode != 0


def test_a_run_has_the_callers_limits_and_priority(site):
    prefix = "prlimit", "--nofile=200:300", "--fsize=1000000", "nice", "-n", "7"
    report = "sh", "-c", "cat /proc/self/limits; nice"
    inside = site.ann.run(*prefix, *site.ann.command(site, "run", *report), cwd=site.ann.project)
    assert inside.stdout == site.ann.run(*prefix, *report).stdout


def test_the_service_names_the_keys_that_are_missing(site):
    def missing():
        return own_client(site, site.ann, [("run.open", {})])[0][0]["result"]["missing_keys"]

    assert missing() == []
    site("secret", "rm", "echo", "--operator", "default")
    try:
        assert missing() == ["echo"]
    finally:
        site.set_secret("echo", SECRET)


def test_job_control_works_for_a_user(site):
    options = site.ann.options()
    terminal = Terminal(site.ann.project, **{key: options[key] for key in
                                             ("user", "group", "extra_groups")})
    terminal.type(shlex.join(site.ann.command(site, "run", "sh", "-c", 'echo u""p; exec cat')) +
                  " | cat\n")
    terminal.expect("up\r\n")
    terminal.wait_raw()
    terminal.type("\x1a")
    terminal.expect(f"(?s)Stopped.*{PROMPT}")
    terminal.type("fg\n")
    terminal.wait_raw()
    terminal.type("\x03")
    terminal.expect(PROMPT)
    assert terminal.command("echo $?").strip() == "130"
    terminal.hang_up()


def test_exec_joins_the_run(site):
    def exec_(script, **options):
        return site.ann.tower(site, "exec", sandbox.id[:8], "--", "sh", "-c", script, **options)

    same = ("cat /tmp/mark /proc/self/cgroup; readlink /proc/self/ns/*; pwd; id; env | sort; "
            "grep -E '^(Cap|NoNewPrivs|Seccomp)' /proc/self/status")
    with begin(site, site.ann) as sandbox:
        sandbox("echo here >/tmp/mark")
        assert exec_(same).stdout == sandbox(same).stdout
        assert json.loads(exec_(CALL).stdout)["target"] == "/base/"
        assert exec_("cat; exit 7", input="fed", check=False).returncode == 7
        assert exec_("kill -TERM $$", check=False).returncode == -signal.SIGTERM
        assert site.ann.tower(site, "exec", sandbox.id, "absent", check=False).returncode == 127
        assert site("exec", sandbox.id, "id", "-un").stdout == "ann\n"
        assert sandbox("echo alive").stdout == "alive\n"


def test_exec_has_a_terminal_of_its_own(site):
    with begin(site, site.ann) as sandbox:
        terminal = Terminal("/", rows=31, columns=97)
        line = site.command("exec", sandbox.id, "sh", "-c", "tty; stty size; echo x >/dev/tty")
        assert terminal.command(shlex.join(line)).split() == ["/dev/pts/0", "31", "97", "x"]
        terminal.hang_up()


def test_exec_ends_with_its_caller_and_with_the_run(site):
    def start():
        process = subprocess.Popen(
            site.ann.command(site, "exec", sandbox.id, "sh", "-c", "echo; exec sleep 600"),
            **site.ann.options(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                               stderr=subprocess.PIPE))
        assert process.stdout.readline()
        return process

    with begin(site, site.ann) as sandbox:
        killed = start()
        killed.kill()
        assert killed.communicate(timeout=30)[0] == ""
        outlived = start()
    assert "has ended" in outlived.communicate(timeout=30)[1] and outlived.returncode != 0


def test_only_its_user_and_root_enter_a_run_and_admins_may_stop_it(site):
    with begin(site, site.ann) as sandbox:
        for user, words, answer in [(site.bob, ("exec", "echo"), "no run of yours"),
                                    (site.bob, ("stop",), "no run of yours"),
                                    (site.dan, ("stop",), "no operator lists you"),
                                    (site.cat, ("exec", "echo"), "may still `tower stop`")]:
            refused = user.tower(site, words[0], sandbox.id, *words[1:], check=False)
            assert (refused.returncode, refused.stdout) == (1, "") and answer in refused.stderr
        for name in "", "*", "../sandbox":
            assert "no run" in site.ann.tower(site, "stop", name, check=False).stderr
        door = site.dir / f"run/sandbox/keepers/{sandbox.id}.sock"
        assert door.exists() and site.ann.run("stat", door, check=False).returncode != 0

        site.cat.tower(site, "stop", sandbox.id)
        [row] = site.rows(event="run.ended", sandbox=sandbox.id)
    assert (row["why"], row["exit"]) == ("stopped by cat", 128 + signal.SIGTERM)
    assert "stopped by cat" in sandbox.summary and sandbox.process.returncode == -signal.SIGTERM


def test_stop_kills_a_run_that_ignores_it(site):
    process = subprocess.Popen(
        site.ann.command(site, "run", "sh", "-c", "trap '' TERM; echo; sleep 600"),
        **site.ann.options(cwd=site.ann.project, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE))
    assert process.stdout.readline()
    site.ann.tower(site, "stop", site.rows(event="run.started")[-1]["sandbox"])
    assert process.wait(30) == -signal.SIGKILL


def test_a_run_outlives_every_service(site):
    def serves():
        return "/base/" in sandbox(CALL).stdout

    with begin(site, site.ann) as sandbox:
        for service in site.status()["services"]:
            site.kill(service)
            wait_for(serves, f"a call after {service} was killed")
        site.down()
        assert sandbox("echo alive").stdout == "alive\n" and not serves()
        site.up()
        wait_for(serves, "a call after all services were stopped")
        assert site.ann.tower(site, "exec", sandbox.id, "echo", "in").stdout == "in\n"
    assert [row["exit"] for row in site.rows(event="run.ended", sandbox=sandbox.id)] == [0]


@pytest.mark.parametrize("victim, why", [
    ("tower run", "was killed"), ("keeper", "keeper died"), ("guard", "tower-guard")])
def test_a_run_ends_with_any_of_its_parts_and_gets_its_row(site, victim, why):
    with begin(site, site.ann) as sandbox:
        keeper = keeper_of(site, sandbox)
        processes = [keeper, *descendants(keeper)]
        pids = {"tower run": sandbox.process.pid, "keeper": keeper, "guard": processes[1]}
        os.kill(pids[victim], signal.SIGKILL)
        [row] = site.wait_rows(event="run.ended", sandbox=sandbox.id)
    assert why in row["why"] and sandbox.process.returncode != 0
    wait_for(lambda: not any(Path(f"/proc/{pid}/root").exists() for pid in processes),
             "its processes to end")
