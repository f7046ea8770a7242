#!/usr/bin/env bash
# workshop.sh RELEASE COMMAND...
#
# Runs a command with the compilers and tools of a Debian release, whichever the host has. The
# command has no network. It sees this tree, and the folders in $SHARE (A:B), at their own paths.
# The release is kept in build/workshop/.
set -euo pipefail
tree=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=image/debian.sh
source "$tree/image/debian.sh"
release=$1 root=$tree/build/workshop/$1

lists=("$tree"/scripts/packages/{build,package}.txt)
[[ $release != trixie ]] || lists+=("$tree/scripts/packages/signing.txt")
packages=make,$(package_list "${lists[@]}")

if ! cmp -s "$root.packages" - <<<"$packages"; then
    echo "Installing the tools of Debian $release"
    rm -f "$root.packages"
    (umask 022 && bootstrap "$release" "$root" --variant=apt --include="$packages")
    echo "$packages" >"$root.packages"
fi

# shellcheck disable=SC2016 # The inner shell expands these.
exec unshare --mount --net sh -ec '
    root=$1 tree=$2
    shift 2
    mount -t proc proc "$root/proc"
    mount --rbind /dev "$root/dev"
    mount -t tmpfs tmpfs "$root/tmp"
    IFS=:
    for folder in "$tree" ${SHARE:-}; do mount --mkdir --bind "$folder" "$root$folder"; done
    exec chroot "$root" env -i -C "$tree" PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 "$@"
' sh "$root" "$tree" "${@:2}"
