#!/usr/bin/env bash
# Installs the Debian packages of the named lists (scripts/packages/NAME.txt) that are missing.
set -euo pipefail

if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian: install the equivalents of scripts/packages/{$*}.txt yourself." >&2
    exit 0
fi

wanted=$(for list; do sed 's/ *#.*//; /^$/d' "$(dirname "$0")/packages/$list.txt"; done | sort -u)
installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p' | sort -u)
mapfile -t missing < <(comm -23 <(echo "$wanted") <(echo "$installed"))
((${#missing[@]})) || exit 0

if ((EUID != 0)); then
    echo "Missing packages: ${missing[*]}" >&2
    echo "Run this command with sudo to install them." >&2
    exit 1
fi

# The tests start their own copies of these. Debian would leave each listening, at every boot.
servers() {
    [[ -d /run/systemd/system ]] || return 0
    systemctl list-unit-files --no-legend {haproxy,nginx,postgresql,prometheus,squid}.service |
        cut -d ' ' -f 1 | sort || true
}
servers_before=$(servers)

echo "Installing missing packages: ${missing[*]}"
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}" >/dev/null

for unit in $(comm -13 <(echo "$servers_before") <(servers)); do
    echo "Turning off $unit, which came with them"
    systemctl disable --now --quiet "$unit"
done
