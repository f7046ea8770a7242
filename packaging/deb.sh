#!/usr/bin/env bash
# deb.sh PROGRAMS VERSION OUT.deb: what `make deb` does, from the top of the tree.
set -euo pipefail
programs=$1 version=$2 out=$3
umask 022

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/tower

packaging/install.sh "$programs" /usr "$root"
strip --strip-unneeded "$root"/usr/bin/*
gzip -9n "$root"/usr/share/man/man?/*

# dpkg-shlibdeps insists on a source tree around it.
touch "$work/debian/control"
install -D -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
libraries=$(cd "$work" && dpkg-shlibdeps --warnings=0 -O debian/tower/usr/bin/*)
sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$(dpkg --print-architecture)/" \
    -e "s/@SIZE@/$(du -sk "$root" | cut -f 1)/" -e "s/@LIBRARIES@/${libraries#*=}/" \
    packaging/debian/control >"$root/DEBIAN/control"
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)

mkdir -p "$(dirname "$out")"
dpkg-deb -Zgzip --root-owner-group --build "$root" "$out" >/dev/null
echo "Built $out"
