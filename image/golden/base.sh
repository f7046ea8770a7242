#!/usr/bin/env bash
# base.sh FOLDER: the part of the golden image that comes from Debian. It is slow to make and
# does not depend on Tower's build, so it is kept between builds.
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=image/debian.sh
source "$here/../debian.sh"

echo "Installing Debian for the golden image"
bootstrap "$1" --variant=apt --include="$(sed 's/ *#.*//; /^$/d' "$here/packages.txt" | paste -sd,)"
