"""A real journald in the box. It keeps its files in the box's own /run."""

import json
import shutil
import subprocess
from pathlib import Path

from support.waiting import wait_for

SETTINGS = "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=\nRateLimitBurst=0\nForwardToWall=no\n"


class Journal:
    def __init__(self):
        settings = Path("/run/systemd/journald.conf.d/zz-test.conf")
        settings.parent.mkdir(parents=True, exist_ok=True)
        settings.write_text(SETTINGS)
        self.process = subprocess.Popen(["/lib/systemd/systemd-journald"])
        wait_for(Path("/run/systemd/journal/socket").exists, "journald")

    def entries(self, *matches):
        """Those that match all of FIELD=value..., as journalctl gives them."""
        listing = subprocess.run(["journalctl", "-D/run/log/journal", "-qa", "-ojson", *matches],
                                 stdout=subprocess.PIPE, text=True).stdout
        return [json.loads(line) for line in listing.splitlines()]

    def close(self):
        self.process.kill()
        self.process.wait()
        for folder in "/run/systemd/journal", "/run/log/journal":
            shutil.rmtree(folder, ignore_errors=True)
