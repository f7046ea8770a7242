# shellcheck shell=bash disable=SC2034
# What open-data and tower-system know of the disk that the running system is on.

volume=/dev/mapper/tower-data
pcr_key=/run/systemd/tpm2-pcr-public-key.pem
unmeasured=$(printf '0%.0s' {1..64})
running=$(lsblk -nspro NAME /dev/mapper/tower-root | sed -n 2p)
disk=$(lsblk -ndpo PKNAME "$running")

fail() {
    echo "$*" >&2
    exit 1
}

# partition NUMBER: its device. 1 boots, 2 and 3 are roots, and 4 is /data.
partition() {
    if [[ $disk == *[0-9] ]]; then echo "${disk}p$1"; else echo "$disk$1"; fi
}
data=$(partition 4)

edit_partitions() {
    sfdisk --quiet --lock --no-reread --no-tell-kernel "$@"
}

# The variable is four bytes of attributes and then its value.
require_secure_boot() {
    local variable=/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c
    [[ -e $variable && $(od -An -j4 -tu1 $variable) -eq 1 ]] ||
        fail "Secure Boot is off, so nothing was sealed. Enrol tower.cer, turn it on and reboot."
    [[ -e /dev/tpmrm0 ]] || fail "There is no TPM 2.0, so nothing was sealed. Add one and reboot."
}

# seal_data KEY-FILE. The TPM then releases /data's key only while:
#
#   PCR 7    Secure Boot is as it is now, and has accepted the same certificates
#   PCR 11   kernel, initramfs and command line are signed by the owner
#   PCR 12   nothing was added to them
#   PCR 15   no /data, this or another, has been opened since the boot
seal_data() {
    systemd-cryptenroll --wipe-slot=tpm2 "$data"
    systemd-cryptenroll --unlock-key-file="$1" --tpm2-device=auto \
        --tpm2-pcrs="7+12:sha256=$unmeasured+15:sha256=$unmeasured" \
        --tpm2-public-key=$pcr_key --tpm2-public-key-pcrs=11 "$data"
}

# By then PCR 15 says which /data is open, so no other's code gets the vault's root key.
vault_policy=(--pcrs 7+15 --pcr-key "$pcr_key")
