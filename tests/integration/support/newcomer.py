"""Runs the manual's commands as a newcomer would, on what looks like a fresh host."""

import re
import subprocess

from support.instance import REPOSITORY, SECRET

# A mount namespace in which installing leaves no trace, and the test's authority is a system root.
# The shell is root's, so that it can stand in for sudo.
FRESH_HOST = r"""
    export HOME=/home/newcomer PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
    mount --bind "$CLONE" /mnt
    LAYERS=$(mktemp -d -p /run)
    mount -t tmpfs tmpfs "$LAYERS"
    for folder in /etc /usr /var /root; do
        mkdir -p "$LAYERS/upper$folder" "$LAYERS/work$folder"
        mount -t overlay overlay $folder \
            -o "lowerdir=$folder,upperdir=$LAYERS/upper$folder,workdir=$LAYERS/work$folder"
    done
    rm -rf /etc/tower /var/lib/tower /root/tower.key
    cat /run/box-hosts >/etc/hosts
    cat "$AUTHORITY" >>/etc/ssl/certs/ca-certificates.crt
    echo newcomer:x:40999:40999::$HOME:/bin/bash >>/etc/passwd
    echo newcomer:x:40999: >>/etc/group
    mount -t tmpfs -o mode=755 tmpfs /home
    install -d -o newcomer -g newcomer ~ ~/project
    cd /mnt

    as_user() { setpriv --reuid newcomer --regid newcomer --init-groups "$@"; }
    tower() { as_user tower "$@"; }
    git() { as_user git "$@"; }
    sudo() { env SUDO_USER=newcomer SUDO_UID=40999 SUDO_GID=40999 "$@" <<<"$KEY"; }
    trap 'sudo tower down' EXIT
"""


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (REPOSITORY / page).read_text(), re.M | re.S)


def follow(commands, authority):
    result = subprocess.run(
        ["unshare", "--mount", "bash", "-ec", FRESH_HOST + commands],
        env={"CLONE": REPOSITORY, "AUTHORITY": authority.certificate, "KEY": SECRET},
        stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stdout + result.stderr
    assert SECRET not in result.stdout + result.stderr
    return result
