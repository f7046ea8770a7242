#!/usr/bin/env bash
# build.sh BASE TOWER.deb IMAGES OUT: lays Tower over the Debian in BASE, and writes a disk.
# SSH_KEYS may name a file of public keys for root, and CONFIG a folder with a tower.yaml.
#
#   1  tower-esp    Debian's signed shim and GRUB
#   2  tower-root   the system
#   3  tower-data   empty; the first boot grows it and makes it LUKS
#
# Nothing is mounted from the disk, so the host's kernel need not know vfat or GPT.
set -euo pipefail
here=$(dirname "$0")
base=$1 deb=$2 images=$3 out=$4
esp_mib=64 root_mib=4096 data_mib=4096
umask 022

fail() {
    echo "make image: $*" >&2
    exit 1
}

check_inputs() {
    if [[ -n ${SSH_KEYS:-} ]]; then
        [[ -f $SSH_KEYS ]] || fail "SSH_KEYS=$SSH_KEYS is not a file."
        ! grep -q 'PRIVATE KEY' "$SSH_KEYS" || fail "$SSH_KEYS is a private key. Name the .pub file."
    fi
    [[ -z ${CONFIG:-} || -f $CONFIG/tower.yaml ]] || fail "CONFIG=$CONFIG holds no tower.yaml."
}

inside() {
    env -i PATH=/usr/sbin:/usr/bin chroot "$root" "$@"
}

install_tower() {
    cp -r --no-preserve=ownership "$here/root/." "$root/"
    install -D -t "$root/run/setup" "$deb" "$here/../../scripts/10-docker.sh"
    inside /run/setup/10-docker.sh "/run/setup/${deb##*/}" >/dev/null
    install -D -m 644 -t "$root/usr/share/tower/images" "$images"/*.tar
    mkdir -p "$root"/{data,etc/tower,var/lib/tower}

    inside systemctl --quiet disable tower.target systemd-networkd-wait-online.service
    inside systemctl --quiet enable tower-stack.service systemd-networkd.service
    inside systemctl --quiet mask systemd-networkd-wait-online.service
    ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"

    if [[ -n ${SSH_KEYS:-} ]]; then
        install -D -m 600 "$SSH_KEYS" "$root/root/.ssh/authorized_keys"
        inside ssh-keygen -lf /root/.ssh/authorized_keys || fail "$SSH_KEYS holds no public key."
    fi
    if [[ -n ${CONFIG:-} ]]; then
        cp -rL "$CONFIG" "$root/usr/share/tower/seed"
        inside tower --dir /usr/share/tower/seed check
    fi
}

# An empty machine-id is filled in at boot, without systemd's interactive first-boot questions.
forget_identity() {
    rm -rf "$root"/{etc/ssh/ssh_host_*,var/lib/dbus/machine-id,var/lib/systemd/random-seed}
    : >"$root/etc/machine-id"
    find "$root/var/log" -type f -delete
}

write_disk() {
    local esp=$work/esp.img
    rm -f "$out"
    truncate -s $((1 + esp_mib + root_mib + data_mib + 1))M "$out"
    sfdisk --quiet "$out" <<END
label: gpt
name=tower-esp, type=uefi, start=1MiB, size=${esp_mib}MiB
name=tower-root, type=linux, size=${root_mib}MiB
name=tower-data, type=linux, size=${data_mib}MiB
END

    mkfs.vfat -F 32 -C "$esp" $((esp_mib * 1024)) >/dev/null
    mmd -i "$esp" ::EFI ::EFI/BOOT ::EFI/debian
    mcopy -i "$esp" "$root/usr/lib/shim/shimx64.efi.signed" ::EFI/BOOT/BOOTX64.EFI
    mcopy -i "$esp" "$root/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed" ::EFI/BOOT/grubx64.efi
    mcopy -i "$esp" "$here/grub.cfg" ::EFI/debian/grub.cfg
    dd if="$esp" of="$out" bs=1M seek=1 conv=notrunc,sparse status=none

    mke2fs -q -t ext4 -L tower-root -d "$root" -E nodiscard,offset=$(((1 + esp_mib) << 20)) \
        "$out" ${root_mib}M
}

# The mounts below vanish with this namespace, and nothing in it can reach a network.
[[ -n ${TOWER_UNSHARED:-} ]] || TOWER_UNSHARED=1 exec unshare --mount --net "$0" "$@"
check_inputs

work=$base.work root=$base.work/root
mkdir -p "$work"
mount -t tmpfs tmpfs "$work"
mkdir "$root" "$work"/{changes,scratch}
mount -t overlay -o "lowerdir=$base,upperdir=$work/changes,workdir=$work/scratch" overlay "$root"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/run"
mount --rbind /dev "$root/dev"

echo "Installing Tower into the golden image"
install_tower
umount -R "$root"/{proc,run,dev}
forget_identity
write_disk
echo "Built $out"
