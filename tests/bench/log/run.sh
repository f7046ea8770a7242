#!/usr/bin/env bash
# run.sh [ROWS]: what a request's row costs, and how fast filters answer on a long log.
# The governor is not started, so each time includes the start of the reader that `tower log` runs.
set -euo pipefail

home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT

tower() { build/bin/tower --dir "$home/instance" "$@"; }

fill() {
    rm -rf "$home/instance"
    tower init --dev-root-file "$home/root.key" &>/dev/null
    chmod 711 "$home/instance"
    build/bench/fill-log "$home/instance" "$@"
}

timed() {
    local TIMEFORMAT='%3R %3U %3S' elapsed user system
    { time tower log "$@" >"$home/rows" 2>&3; } 3>&2 2>"$home/times"
    read -r elapsed user system <"$home/times"
    printf '%8s %8s %8s %6d  tower log %s\n' "$elapsed" "$user" "$system" "$(wc -l <"$home/rows")" "$*"
}

fill 100000 1
fill "${1:-10000000}" 32
echo "The database takes $(du -h "$home/instance/state/governor/tower.db" | cut -f 1)."

printf '%8s %8s %8s %6s\n' SECONDS USER SYSTEM LINES
timed --json --last 100
timed --json --operator rare
timed --json --operator nobody
timed --json --verdict deny
timed --json --host rare.test
timed --json --host '*.example.org'
timed --json --operator alpha --verdict deny
timed --json --since 15d --until 14d23h55m
timed --json --reason capability_denied
timed --verify
