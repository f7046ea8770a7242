"""A machine that ran the image of release 886dc7a moves to today's, as docs/image.md says."""

import json
import shutil
import subprocess

from machine import BUILT, Machine
from support.instance import REPOSITORY, SECRET

OLD = REPOSITORY / "build/vm/886dc7a/build/image/tower.img"
OLD_ROOT = 65 << 20
IN_RUNTIME = "docker exec $(docker ps -q -f label=com.docker.compose.service=agent-runtime) bash -c"


def add_control(disk):
    """That image was signed nowhere but in its kernel."""
    guest, units = REPOSITORY / "tests/vm/guest", "etc/systemd/system"
    subprocess.run(["debugfs", "-w", "-f", "-", f"{disk}?offset={OLD_ROOT}"], check=True, text=True,
                   input=f"""write {guest}/usr/lib/tower/control.py /usr/lib/tower/control.py
                       write {guest}/{units}/control.service /{units}/control.service
                       symlink /{units}/multi-user.target.wants/control.service ../control.service
                   """)


def stored(machine):
    return machine.run(f"cat /etc/tower/tower.yaml; {IN_RUNTIME} 'cat /work/notes'")


def rows(machine):
    """As `node`, that release showed the name of the governor's container."""
    return [{**json.loads(line), "node": None}
            for line in machine.run("tower log --json").splitlines()]


def test_data_moves_over_whole(tmp_path):
    machine = Machine(tmp_path)
    try:
        machine.write_image(OLD)
        add_control(machine.disk)
        machine.boot()
        machine.finish_booting()
        machine.run(f"""printf {SECRET} | tower secret set anthropic --operator default
            {IN_RUNTIME} 'echo kept >/work/notes'""")
        token = machine.run("tower token create default 2>/dev/null")
        keys = machine.run("cat /data/recovery/data.key; echo; cat /data/recovery/vault.txt")
        files, old_rows = stored(machine), rows(machine)
        machine.shut_down()

        machine.write_image(conversion="notrunc")
        machine.enrol(BUILT / "tower.cer")
        shutil.rmtree(tmp_path / "tpm")
        (tmp_path / "tpm").mkdir()
        machine.boot()
        machine.finish_booting()
        machine.run(f"""cd /run; cat >vault.txt <<'END'\n{keys}\nEND
            head -n 1 vault.txt >data.key; tower-system recover data.key vault.txt""")
        machine.shut_down()

        machine.boot()
        machine.finish_booting()
        assert json.loads(machine.run("tower vault status --json"))["root"]["source"]["signed"]
        assert stored(machine) == files and files.endswith("kept")
        now = {row["seq"]: row for row in rows(machine)}
        assert old_rows and all(row.items() <= now[row["seq"]].items() for row in old_rows)
        machine.run("tower log --verify")
        # With no network the call ends at the lookup, which is after the token and the key.
        assert "upstream_" in machine.run(f"""{IN_RUNTIME} 'node --version; ls /work
            curl -si -H "x-api-key: {token}" $TOWER_GATEWAY/proxy/anthropic/v1/models'""")
    finally:
        machine.cut_power()
        machine.disk.unlink()
