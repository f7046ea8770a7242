#!/usr/bin/env bash
# build.sh BASE TOWER.deb IMAGES OUT: makes the golden image in the folder OUT. docs/image.md has
# the settings, which come as variables.
#
#   root.sh   root.squashfs, vmlinuz and initrd, from Debian, Tower and the owner's files
#   sign.sh   tower.upgrade: that root with its hash tree, and the signed image that names it
#   disk.sh   tower.img
set -euo pipefail
here=$(dirname "$0")
base=$1 deb=$2 images=$3 out=$4

mkdir -p "$out/parts"
"$here/root.sh" "$base" "$deb" "$images" "$out/parts"
"$here/sign.sh" "$out/parts" "$out/tower.upgrade"
openssl x509 -in "$SIGNING_KEY/cert.pem" -outform der -out "$out/tower.cer"
"$here/disk.sh" "$out/parts" "$out/tower.cer" "$out/tower.img"
echo "Built tower.img, tower.upgrade and tower.cer in $out"
