#!/usr/bin/env bash
# build.sh FOLDER PROGRAMS: writes the stack's images to FOLDER/NAME.tar, for `docker import`.
# PROGRAMS is the folder with Tower's programs. What comes from Debian is kept in FOLDER/debian
# and used again; remove that to take in Debian's updates.
#
# Packages are unpacked but not configured: the images have no package manager, and the services'
# image has no shell. /usr/share/tower/packages lists what went in.
set -euo pipefail
here=$(dirname "$0")
out=$1 programs=$2
# shellcheck source=image/debian.sh
source "$here/../debian.sh"
umask 022

# unpack NAME PACKAGE...
unpack() {
    local name=$1 root=$out/debian/$1
    shift
    [[ ! -e $root.tar || $root.tar -ot $0 ]] || return 0
    echo "Unpacking Debian's packages for tower/$name"
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1.
    bootstrap "$root" --variant=extract --include="$*" --extract-hook='
        mkdir -p "$1/usr/share/tower"
        for package in "$1"/var/cache/apt/archives/*.deb; do dpkg-deb --show "$package"; done \
            >"$1/usr/share/tower/packages"'
    # What only the packages' own installation would have needed.
    rm -rf "${root:?}"/{etc/apt,lib/udev,var/{cache,lib/apt},{,usr/}sbin,usr/bin/perl*} \
        "$root"/{,usr/}lib/*/{gconv,security,perl*,libperl*,libdb-*,libsepol*,libsemanage*} \
        "$root"/usr/share/{debconf,info,man,perl*}
    install -d -m 1777 "$root/tmp"
    printf '%s\n' root:x:0:0::/root:/bin/sh >"$root/etc/passwd"
    printf '%s\n' root:x:0: >"$root/etc/group"
    "furnish_$name" "$root"
    tar -C "$root" --numeric-owner -cf "$root.new" .
    mv "$root.new" "$root.tar"
    rm -rf "$root"
}

add_user() {
    echo "$2:x:$3:$3::$4:/bin/sh" >>"$1/etc/passwd"
    echo "$2:x:$3:" >>"$1/etc/group"
    install -d -o "$3" -g "$3" "$1$4"
}

add_trust_roots() {
    cat "$1"/usr/share/ca-certificates/mozilla/*.crt >"$1/etc/ssl/certs/ca-certificates.crt"
}

furnish_services() {
    add_trust_roots "$1"
    rm -rf "${1:?}"/{,usr/}bin
}

furnish_postgres() {
    add_user "$1" postgres 60905 /var/lib/postgresql
    # The JIT compiler, locales, time zones and extensions are most of it, and Tower uses none.
    rm -rf "$1"/usr/lib/*/lib{LLVM,z3}* "$1"/usr/lib/postgresql/*/lib/{bitcode,llvmjit*} \
        "$1"/usr/share/{i18n,postgresql/*/man}
    find "$1/usr/share/zoneinfo" -mindepth 1 ! -name UTC ! -name Etc -prune -exec rm -r {} +
    find "$1"/usr/share/postgresql/*/extension -type f ! -name 'plpgsql*' -delete
}

furnish_runtime() {
    add_trust_roots "$1"
    add_user "$1" agent 1000 /work
}

unpack services ca-certificates libc-ares2 libcap2 libjansson4 libmicrohttpd12 libpq5 libseccomp2 \
    libsqlite3-0 libsystemd0 libtss2-esys-3.0.2-0 libtss2-rc0 libtss2-tcti-device0 \
    libtss2-tctildr0 libyaml-0-2 libzstd1 zlib1g
unpack postgres coreutils dash postgresql-15 util-linux
unpack runtime bash ca-certificates coreutils curl dash grep sed

# add NAME FOLDER FILE...: the image is Debian's part with these files in /usr/bin.
add() {
    cp "$out/debian/$1.tar" "$out/$1.tar"
    (($# == 1)) || tar -C "$2" --owner=0 --group=0 --mode=755 --transform='s,^,./usr/bin/,' \
        -rf "$out/$1.tar" "${@:3}"
}

add services "$programs" vaultd tower-governor tower-gateway tower-panel
add postgres "$here" start-postgres
add runtime
