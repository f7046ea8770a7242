#!/usr/bin/env bash
# base.sh FOLDER: the part of the golden image that comes from Debian, with any PACKAGES of the
# owner's. It is slow to make and does not depend on Tower's build, so it is kept between builds.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=image/debian.sh
source "$here/../debian.sh"
umask 022

read -ra added <<<"${PACKAGES:-}"
packages=$(printf '%s\n' "${added[@]}" | package_list "$here/packages.txt" -)
! cmp -s "$1.packages" - <<<"$packages" || exit 0

echo "Installing Debian 13 for the golden image"
rm -f "$1.packages"
INITRD=No bootstrap trixie "$1" --variant=apt --include="$packages"
echo "$packages" >"$1.packages"
