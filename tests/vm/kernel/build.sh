#!/usr/bin/env bash
# build.sh FOLDER: fetches Debian's kernel, without installing it, and makes an initramfs for run.sh.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
cd "$1"
rm -rf package initramfs ./*.deb

package=$(apt-cache depends linux-image-amd64 | sed -n 's/^ *Depends: //p')
release=${package#linux-image-}
echo "Fetching $package"
apt-get download -qq -o APT::Sandbox::User=root "$package"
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
