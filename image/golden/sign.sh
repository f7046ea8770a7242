#!/usr/bin/env bash
# sign.sh PARTS OUT: adds these to PARTS, and packs the last two as the upgrade OUT.
#
#   boot.efi     systemd-boot, signed
#   system.efi   kernel, initramfs and a command line with the root's hash, signed for Secure Boot
#                and, in its .pcrsig section, for PCR 11
#   root.img     root.squashfs, and behind it the hash tree
set -euo pipefail
workshop=$(dirname "$0")/../../scripts/workshop.sh
parts=$(realpath "$1") key=$(realpath "$SIGNING_KEY")
root=$parts/root.img

# With a new salt, no two builds have the same hash, and so none share a partition's UUID.
cp "$parts/root.squashfs" "$root"
blocks=$(($(stat -c %s "$root") / 4096)) salt=$(openssl rand -hex 16)
veritysetup format --no-superblock --data-blocks=$blocks --hash-offset=$((blocks * 4096)) \
    --salt="$salt" --root-hash-file="$parts/hash" "$root" "$root" >/dev/null

# With `panic`, the initramfs reboots and gives no shell. The three `no`s keep systemd from acting
# on partitions, credentials and sockets that nobody signed.
arguments="root=/dev/mapper/tower-root rootfstype=squashfs ro fsck.mode=skip noresume panic=10
    systemd.gpt_auto=no systemd.import_credentials=no systemd.ssh_auto=no
    console=tty0 console=ttyS0 quiet ${KERNEL_ARGS:-} tower.root=$(<"$parts/hash"),$blocks,$salt"
tr -s ' \n' ' ' <<<"$arguments" >"$parts/cmdline"
printf 'ID=tower\nPRETTY_NAME="Tower of %s"\n' "$(date -u '+%F %R')" >"$parts/os-release"
openssl pkey -in "$key/key.pem" -pubout -out "$parts/pcr-key.pem"

in_workshop() {
    SHARE=$key:$parts "$workshop" trixie env -C "$parts" "$@" &>"$parts/log" || {
        cat "$parts/log" >&2
        exit 1
    }
}

in_workshop ukify build --linux=vmlinuz --initrd=initrd --uname=Linux --cmdline=@cmdline \
    --os-release=@os-release --output=system.efi --no-sign-kernel \
    --secureboot-private-key="$key/key.pem" --secureboot-certificate="$key/cert.pem" \
    --pcr-private-key="$key/key.pem" --pcr-public-key=pcr-key.pem --pcr-banks=sha256 \
    --phases=sysinit:ready
in_workshop sbsign --key "$key/key.pem" --cert "$key/cert.pem" --output boot.efi \
    /usr/lib/systemd/boot/efi/systemd-bootx64.efi
tar -C "$parts" -cf "$2" system.efi root.img
