#!/usr/bin/env bash
# disk.sh PARTS CERTIFICATE OUT: writes a raw disk. Nothing is mounted from it, so the host's kernel
# need not know vfat or GPT.
#
#   1  tower-esp    systemd-boot, the signed systems, and the certificate to enrol
#   2  tower-root   this system's root
#   3  tower-root   empty, for the next upgrade
#   4  tower-data   added by the first boot, from 4161 MiB to the end of the real disk
set -euo pipefail
parts=$1 certificate=$2 out=$3
esp=$parts/esp.img esp_mib=512 root_mib=1792

if (($(stat -c %s "$parts/root.img") > root_mib << 20)); then
    echo "make image: the root is over $root_mib MiB. Take some PACKAGES or FILES out." >&2
    exit 1
fi
uuid=$(sed -E 's/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/\1-\2-\3-\4-\5/' "$parts/hash")

rm -f "$out" "$esp"
truncate -s $((1 + esp_mib + 2 * root_mib + 1))M "$out"
sfdisk --quiet "$out" <<END
label: gpt
name=tower-esp, type=uefi, start=1MiB, size=${esp_mib}MiB
name=tower-root, type=linux, size=${root_mib}MiB, uuid=$uuid
name=tower-root, type=linux, size=${root_mib}MiB
END

mkfs.vfat -F 32 -C "$esp" $((esp_mib * 1024)) >/dev/null
mmd -i "$esp" ::EFI ::EFI/BOOT ::EFI/Linux ::loader
mcopy -i "$esp" "$parts/boot.efi" ::EFI/BOOT/BOOTX64.EFI
mcopy -i "$esp" "$parts/system.efi" ::EFI/Linux/tower-1.efi
mcopy -i "$esp" "$certificate" ::tower.cer
printf 'timeout 0\neditor no\n' | mcopy -i "$esp" - ::loader/loader.conf
dd if="$esp" of="$out" bs=1M seek=1 conv=notrunc,sparse status=none
dd if="$parts/root.img" of="$out" bs=1M seek=$((1 + esp_mib)) conv=notrunc status=none
rm "$esp"
