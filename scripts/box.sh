#!/usr/bin/env bash
# Runs a command on what looks like a host of its own, with no uplink: private network, mount and
# cgroup namespaces, fresh /sys, cgroup2, bpffs and /run, and an /etc/hosts that it may edit.
# Everything that the command started ends with it.
set -euo pipefail

set_up() {
    mount -t sysfs sysfs /sys
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mount -t bpf -o mode=700 bpf /sys/fs/bpf

    # A cgroup with processes in it cannot hand controllers to children.
    mkdir /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs

    mount -t tmpfs -o mode=755 tmpfs /run
    printf '127.0.0.1 localhost\n::1 localhost\n' >/run/box-hosts
    mount --bind /run/box-hosts /etc/hosts

    # With systemd-resolved this is a link into /run, which has just been covered.
    local resolver
    resolver=$(readlink -m /etc/resolv.conf)
    echo 'nameserver 127.0.0.1' >/run/box-resolv.conf
    [[ $resolver != /run/* ]] || install -D /dev/null "$resolver"
    [[ ! -e $resolver ]] || mount --bind /run/box-resolv.conf "$resolver"

    # For the homes that `tower run` keeps for nobody, who has none to keep them in.
    install -d -o 65534 /run/box-state
    export XDG_STATE_HOME=/run/box-state

    ip link set lo up
}

if [[ ${1:-} == --inside ]]; then
    shift
    set_up
    unset http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
    unset TOWER_DIR
    TOWER_BOX=1 exec "$@"
fi

if ((EUID != 0)); then
    echo "This needs root, to make private namespaces. Run it with sudo." >&2
    exit 1
fi

hierarchy=$(findmnt -n -o TARGET -t cgroup2 | tail -n 1 || true)
if [[ -z $hierarchy ]]; then
    echo "No cgroup v2 hierarchy is mounted. Boot with systemd.unified_cgroup_hierarchy=1." >&2
    exit 1
fi
box=$(mktemp -d "$hierarchy$(sed -n 's/^0:://p' /proc/self/cgroup)/tower-box.XXXXXX")
chmod 755 "$box"

demolish() {
    echo 1 >"$box/cgroup.kill"
    for _ in {1..200}; do
        grep -q 'populated 1' "$box/cgroup.events" || break
        sleep 0.05
    done
    find "$box" -depth -type d -delete
}
trap demolish EXIT

(
    echo "$BASHPID" >"$box/cgroup.procs"
    exec unshare --net --mount --cgroup "$0" --inside "$@"
)
