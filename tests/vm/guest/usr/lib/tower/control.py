"""In the guest: reads one script a line as JSON, and answers [status, output]. See machine.py."""

import json
import os
import subprocess
import tempfile

SHARE = """mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 tree /mnt
    cp /etc/hosts /run/hosts; mount --bind /run/hosts /etc/hosts"""


def run(script):
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        status = subprocess.call(["bash", "-euo", "pipefail", "-c", script],
                                 stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        output.seek(0)
        return status, output.read()


def main():
    port = os.open("/dev/virtio-ports/control", os.O_RDWR)
    with open(port) as scripts, open(os.dup(port), "w") as replies:
        print(json.dumps(run(SHARE)), file=replies, flush=True)
        for line in scripts:
            print(json.dumps(run(json.loads(line))), file=replies, flush=True)


main()
