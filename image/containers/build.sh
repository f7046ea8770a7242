#!/usr/bin/env bash
# build.sh FOLDER PROGRAMS [RELEASE]: writes the stack's images to FOLDER/NAME.tar, for `docker
# import`. PROGRAMS is the folder with Tower's programs, built on this RELEASE of Debian or on the
# host's. What comes from Debian is kept in $KEPT or FOLDER/debian; remove that for its updates.
#
# Packages are unpacked but not configured: the images have no apt, and the services' image has no
# shell. /usr/share/tower/packages lists what went in.
set -euo pipefail
here=$(dirname "$0")
out=$1 programs=$2
# shellcheck source=image/debian.sh
source "$here/../debian.sh"
release=${3:-$(host_release)} kept=${KEPT:-$out/debian}
umask 022
mkdir -p "$out" "$kept"

# apt takes these as installed. They would bring systemd, headers, and 20,000 files behind npm.
unwanted=(libnode-dev tpm-udev webpack)
stand_in='Package: %s\nStatus: install ok installed\nVersion: 99\nArchitecture: all\n\n'

# unpack NAME RELEASE PACKAGE...
unpack() {
    local name=$1 release=$2 root=$kept/$1-$2
    shift 2
    [[ ! -e $root.tar || $root.tar -ot $0 ]] || return 0
    echo "Unpacking Debian's packages for tower/$name"
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1.
    bootstrap "$release" "$root" --variant=extract --include="$*" \
        --setup-hook="printf '$stand_in' ${unwanted[*]} >\"\$1/var/lib/dpkg/status\"" --extract-hook='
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
    "set_up_$name" "$root"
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

set_up_services() {
    add_trust_roots "$1"
    rm -rf "${1:?}"/{,usr/}bin
}

set_up_postgres() {
    add_user "$1" postgres 60905 /var/lib/postgresql
    # The JIT compiler, locales, time zones and extensions are most of it, and Tower uses none.
    rm -rf "$1"/usr/lib/*/lib{LLVM,z3}* "$1"/usr/lib/postgresql/*/lib/{bitcode,llvmjit*} \
        "$1"/usr/share/{i18n,postgresql/*/man}
    find "$1/usr/share/zoneinfo" -mindepth 1 ! -name UTC ! -name Etc -prune -exec rm -r {} +
    find "$1"/usr/share/postgresql/*/extension -type f ! -name 'plpgsql*' -delete
}

set_up_runtime() {
    add_trust_roots "$1"
    add_user "$1" agent 1000 /home/agent
    install -d -o 1000 -g 1000 "$1/work"
    ln -s mawk "$1/usr/bin/awk"
    ln -s which.debianutils "$1/usr/bin/which"
    ln -s ../../etc/ssl/certs/ca-certificates.crt "$1/usr/lib/ssl/cert.pem" -f
    chroot "$1" python3 -m compileall -qq -j 0 /usr/lib/python3.13
}

libraries=(ca-certificates libcap2 libjansson4 libpq5 libseccomp2 libsqlite3-0 libsystemd0
    libyaml-0-2 libzstd1 zlib1g)
renamed=(libmicrohttpd12 libtss2-{esys-3.0.2-0,rc0,tcti-device0,tctildr0})
case $release in
bookworm) libraries+=(libc-ares2 "${renamed[@]}") ;;
trixie) libraries+=(base-files libcares2 "${renamed[@]/%/t64}") ;;
*)
    echo "The images are built on Debian 12 or 13. Build them there, and use --from." >&2
    exit 1
    ;;
esac

unpack services "$release" "${libraries[@]}"
# On every host, since PostgreSQL opens only the files of its own major version.
unpack postgres bookworm coreutils dash postgresql-15 util-linux
unpack runtime trixie base-files bash ca-certificates coreutils curl dash debianutils diffutils \
    findutils git grep gzip less mawk ncurses-base nodejs npm patch procps python3 python3-pip \
    python3-venv ripgrep sed tar

# add NAME RELEASE FOLDER FILE...: the image is Debian's part with these files in /usr/bin.
add() {
    cp "$kept/$1-$2.tar" "$out/$1.tar"
    (($# == 2)) || tar -C "$3" --owner=0 --group=0 --mode=755 --transform='s,^,./usr/bin/,' \
        -rf "$out/$1.tar" "${@:4}"
}

add services "$release" "$programs" vaultd tower-governor tower-gateway tower-panel
add postgres bookworm "$here" start-postgres
add runtime trixie
