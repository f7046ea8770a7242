#!/usr/bin/env bash
# 10-docker.sh [TOWER.deb]
#
# Makes a Debian host ready for the compose stack: installs Docker, gVisor and Tower, registers
# Tower's runtime wrappers, and proves gVisor. With no argument, it builds Tower from this checkout
# unless Tower is installed. Run again, it changes nothing.
set -euo pipefail
umask 022
export DEBIAN_FRONTEND=noninteractive
daemon_json=/etc/docker/daemon.json
containerd_toml=/etc/containerd/config.toml
changed=()

fail() {
    echo "10-docker.sh: $*" >&2
    exit 1
}

# put FILE TEXT
put() {
    [[ ! -f $1 || $(<"$1") != "$2" ]] || return 0
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "$2" >"$1.new"
    [[ ! -f $1 ]] || chmod --reference="$1" "$1.new"
    mv "$1.new" "$1"
    changed+=("$1")
    echo "Wrote $1"
}

was_changed() {
    [[ " ${changed[*]} " == *" $1 "* ]]
}

has_package() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

install_missing() {
    local package missing=()
    for package; do has_package "$package" || missing+=("$package"); done
    ((${#missing[@]})) || return 0
    apt-get update -qq
    apt-get install -y --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}"
}

# An engine from its makers' own packages is kept.
install_docker() {
    local packages=(apparmor debian-archive-keyring jq mmdebstrap)
    command -v dockerd >/dev/null || packages+=(docker.io)
    docker compose version &>/dev/null || packages+=(docker-compose)
    install_missing "${packages[@]}"
    command -v docker >/dev/null || install_missing docker-cli # Apart from Debian 13 on.
}

# Debian 12's runsc is from 2022, and `ls` fails in it. Debian 13's is one static program, so it
# serves both. A gVisor from its makers is kept.
install_gvisor() {
    local version
    version=$(dpkg-query -W -f '${Version}' runsc 2>/dev/null || true)
    ! command -v runsc >/dev/null || [[ $version == 0.0~2022* ]] || return 0

    # shellcheck source=image/debian.sh
    source "$(dirname "$(command -v tower)")/../share/tower/debian.sh"
    (cd "$work" && release_apt trixie apt apt-get download runsc)
    apt-get install -y -qq -o APT::Sandbox::User=root -o DPkg::Lock::Timeout=600 "$work"/runsc_*.deb
}

install_tower() {
    local deb=$1 checkout
    if [[ -z $deb ]]; then
        ! command -v tower >/dev/null || return 0
        checkout=$(dirname "$0")/..
        make -C "$checkout" deb
        deb=$(find "$checkout/build" -maxdepth 1 -name 'tower_*.deb' | sort -V | tail -n 1)
    fi
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 "$(realpath "$deb")"
}

register_runtimes() {
    local before='{}' after runtimes
    local one_object='if . == [] then {} elif map(type) == ["object"] then .[0] else error end'
    [[ ! -e $daemon_json ]] || before=$(jq --slurp "$one_object" $daemon_json) ||
        fail "$daemon_json is not one JSON object. Mend it and run this again; it was not changed."
    runtimes=$(tower stack runtimes)
    after=$(jq --argjson tower "$runtimes" --arg runsc "$(command -v runsc)" \
        '.runtimes.runsc //= {path: $runsc} | .runtimes += $tower.runtimes' <<<"$before")
    [[ $after == "$before" ]] || put $daemon_json "$after"
}

# For those who start gVisor through containerd's CRI. Docker names its cgroup driver itself.
configure_containerd() {
    local runtimes='plugins."io.containerd.grpc.v1.cri".containerd.runtimes' before='version = 2'
    [[ ! -s $containerd_toml ]] || before=$(<$containerd_toml)
    if grep -qE '^\s*\[.*\.runtimes\."?runsc"?[].]' <<<"$before"; then
        sed -nE '/^\s*\[.*\.runtimes\."?runsc"?\.options\]/,/^\s*\[/p' <<<"$before" |
            grep -qE '^\s*SystemdCgroup\s*=\s*true' ||
            echo "$containerd_toml has its own runsc runtime. Set SystemdCgroup = true there." >&2
        return 0
    fi
    # The first runtime in the file replaces the built-in runc, without which the CRI does not load.
    grep -qE '^\s*\[.*\.runtimes\.' <<<"$before" || before+="

[$runtimes.runc]
  runtime_type = \"io.containerd.runc.v2\""
    put $containerd_toml "$before

[$runtimes.runsc]
  runtime_type = \"io.containerd.runc.v2\"
  [$runtimes.runsc.options]
    BinaryName = \"$(command -v runsc)\"
    SystemdCgroup = true"
}

start_agent_first() {
    put /etc/systemd/system/docker.service.d/tower.conf "[Unit]
Wants=tower-agent.service
After=tower-agent.service"
    put /etc/modules-load.d/tower.conf br_netfilter
}

# Neither step stops a running container.
apply_changes() {
    [[ -d /run/systemd/system ]] && ((${#changed[@]})) || return 0
    modprobe br_netfilter
    systemctl daemon-reload
    ! was_changed $containerd_toml || systemctl try-restart containerd.service
    ! was_changed $daemon_json || systemctl try-reload-or-restart docker.service
}

# runs_ls SET-UP: whether it does so with gVisor's own network stack, after that command.
runs_ls() {
    unshare --mount --net sh -ec "$1; cd '$work'; timeout 120 runsc --root state --ignore-cgroups \
        run proof" </dev/null &>"$work/output"
}

prove_gvisor() {
    local advice="Install a current release of gVisor from gvisor.dev, and run this again."
    if ischroot; then
        echo "runsc cannot be tried in a chroot. Run this again on the booted system."
        return 0
    fi
    (cd "$work" && runsc spec -- ls -ld /)
    jq '.root = {path: "/", readonly: true}' "$work/config.json" >"$work/edited"
    mv "$work/edited" "$work/config.json"

    ! runs_ls true || return 0
    # As `tower oci` starts it.
    runs_ls 'mount -t tmpfs tmpfs /proc/sys/net' ||
        fail "$(command -v runsc) cannot run ls: $(tail -n 1 "$work/output")
The stack works under runc, but not under gVisor. $advice"
    echo "On this kernel, runsc runs ls as Tower starts it, but not as Docker's plain runtime runsc." \
        "Do you want that one too? $advice"
}

if [[ ${1:-} == -* || $# -gt 1 ]]; then
    sed -n '2,6s/^# \?//p' "$0"
    [[ $1 == --help ]] && exit 0 || exit 2
fi
((EUID == 0)) || fail "run this with sudo."
command -v apt-get >/dev/null || fail "this host has no apt. docs/compose.md has the steps."
[[ -z ${1:-} || -f $1 ]] || fail "$1 does not exist. 'make deb' builds the package."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

install_docker
install_tower "${1:-}"
install_gvisor
register_runtimes
configure_containerd
start_agent_first
apply_changes
prove_gvisor
echo "Docker, gVisor and Tower are ready. Next: tower init; tower stack build; tower stack up"
