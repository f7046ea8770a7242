#!/usr/bin/env bash
# build.sh FOLDER: fetches Debian 12's kernel, the oldest that Tower runs on, and makes an
# initramfs for run.sh. The golden image brings Debian 13's.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=image/debian.sh
source "$here/../../../image/debian.sh"
mkdir -p "$1"
cd "$1"
rm -rf apt package initramfs ./*.deb

package=$(release_apt bookworm apt apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: //p')
release=${package#linux-image-}
echo "Fetching $package"
release_apt bookworm apt apt-get download "$package"
dpkg-deb --fsys-tarfile ./*.deb | tar -x --one-top-level=package \
    --exclude=sound --exclude=gpu --exclude=media --exclude=wireless --exclude=ethernet
rm ./*.deb
depmod -b package "$release"

install -D /bin/busybox initramfs/bin/busybox
install "$here/init" initramfs/init
modprobe -d package -S "$release" --show-depends -a virtio_pci 9pnet_virtio 9p overlay fuse |
    awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    while read -r module; do
        cp "$module" initramfs/
        basename "$module"
    done >initramfs/modules
(cd initramfs && find . | cpio --quiet -o -H newc) >initrd
cp "package/boot/vmlinuz-$release" vmlinuz
