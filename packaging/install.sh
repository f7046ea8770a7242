#!/usr/bin/env bash
# install.sh PROGRAMS PREFIX [DESTDIR]: what `make install` does, from the top of the tree.
set -euo pipefail
programs=$1 prefix=${2%/} destdir=${3:-}
root=$destdir$prefix
umask 022

if [[ $2 != /* || $2 == *[!A-Za-z0-9/._+-]* ]]; then
    echo "PREFIX goes into systemd units, so it must be an absolute path of plain characters." >&2
    exit 2
fi

install -D -t "$root/bin" "$programs"/{tower,tower-{agent,gateway,governor,guard,panel,sandbox},vaultd}
/usr/bin/python3 -B packaging/reference.py "$programs" "$root/share"

install -D -m 644 -t "$root/share/doc/tower" README.md CHANGELOG.md
install -D -m 644 -t "$root/share/doc/tower/docs" docs/*.md
install -D -m 644 -t "$root/share/tower" image/compose*.yaml image/debian.sh
install -D -t "$root/share/tower/containers" image/containers/*

install -D -m 644 packaging/sysusers.conf "$root/lib/sysusers.d/tower.conf"
install -D -m 644 -t "$root/lib/systemd/catalog" packaging/tower.catalog
install -d "$root/lib/systemd/system"
for unit in packaging/systemd/*; do
    sed "s|@BINDIR@|$prefix/bin|" "$unit" >"$root/lib/systemd/system/${unit##*/}"
done

# systemd looks under these two prefixes alone.
if [[ -z $destdir && -d /run/systemd/system && $prefix =~ ^/usr(/local)?$ ]]; then
    systemd-sysusers tower.conf
    journalctl --update-catalog
    systemctl daemon-reload
    systemctl try-restart tower-{vaultd,governor,gateway,agent,sandbox}.service
    ! systemctl --quiet is-active tower-agent.service || systemctl start tower-sandbox.service
    echo "To start Tower at boot: systemctl enable tower.target tower-agent.service"
fi
