#!/usr/bin/env bash
# root.sh BASE TOWER.deb IMAGES PARTS: lays Tower over the Debian in BASE, and writes root.squashfs,
# vmlinuz and initrd to PARTS.
set -euo pipefail
here=$(dirname "$0")
base=$1 deb=$2 images=$3 parts=$4
umask 022

fail() {
    echo "make image: $*" >&2
    exit 1
}

inside() {
    env -i PATH=/usr/sbin:/usr/bin chroot "$root" "$@"
}

# Through Debian's links, such as /lib, and leaving the modes of its folders alone.
lay_over() {
    tar -C "$1" --owner=0 --group=0 --mode=go-w -c . |
        tar -C "$root" --keep-directory-symlink --no-overwrite-dir -x
}

install_tower() {
    lay_over "$here/root"
    install -D -t "$root/run/setup" "$deb" "$here/../../scripts/10-docker.sh"
    inside /run/setup/10-docker.sh "/run/setup/${deb##*/}" >/dev/null
    install -D -m 644 -t "$root/usr/share/tower/images" "$images"/*.tar
    (cd "$root/usr/share/tower/images" && openssl sha256 -r ./*.tar >SHA256SUMS)
    openssl x509 -in "$SIGNING_KEY/cert.pem" -out "$root/usr/share/tower/owner.pem"
    mkdir -p "$root"/{data,efi,etc/cni/net.d,etc/tower,var/lib/tower}
    ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"
}

choose_units() {
    inside systemctl --quiet disable tower.target
    inside systemctl --quiet enable tower-{stack,trial}.service systemd-networkd.service
    inside systemctl --quiet mask systemd-pcrmachine.service # /data's key needs PCR 15 untouched.
    inside systemctl --quiet mask systemd-networkd-wait-online.service
    # These serve a root that can change. Docker loads its own AppArmor profile.
    inside systemctl --quiet mask {apparmor,ldconfig,systemd-update-done,e2scrub_reap}.service \
        systemd-{hwdb-update,journal-catalog-update,sysusers,machine-id-commit}.service \
        systemd-tpm2-setup{,-early}.service {apt-daily,apt-daily-upgrade,dpkg-db-backup}.timer
}

add_owners_files() {
    if [[ -n ${SSH_KEYS:-} ]]; then
        install -D -m 644 "$SSH_KEYS" "$root/etc/ssh/authorized_keys/root"
        inside ssh-keygen -lf /etc/ssh/authorized_keys/root || fail "$SSH_KEYS holds no public key."
    fi
    if [[ -n ${CONFIG:-} ]]; then
        cp -rL "$CONFIG" "$root/usr/share/tower/seed"
        inside tower --dir /usr/share/tower/seed check
    fi
    [[ -z ${FILES:-} ]] || lay_over "$FILES"
}

# The last full line of a key in PEM, which is all secret.
secret_line() {
    sed -n '/BEGIN.*PRIVATE/,/END/p' | grep -oE '^[A-Za-z0-9+/]{64}' | tail -n 1
}

refuse_signing_key() {
    local key=$SIGNING_KEY/key.pem leak
    leak=$(grep -rlFf <(secret_line <"$key" && openssl pkey -in "$key" | secret_line) \
        "$work/changes" || true)
    [[ -z $leak ]] ||
        fail "the signing key would enter the image, as ${leak#"$work/changes"}. Move it out of there."
}

take_out_kernel() {
    local kernel=("$root"/boot/vmlinuz-*)
    inside mkinitramfs -o /run/initrd "${kernel[0]##*/vmlinuz-}"
    cp "$root/run/initrd" "$parts/initrd"
    cp "${kernel[0]}" "$parts/vmlinuz"
    rm -rf "${root:?}"/{boot/*,vmlinuz*,initrd.img*} \
        "$root"/usr/lib/modules/*/kernel/{sound,net/{mac80211,bluetooth}} \
        "$root"/usr/lib/modules/*/kernel/drivers/{bluetooth,comedi,gpu,iio,media,net/wireless}
    inside depmod "${kernel[0]##*/vmlinuz-}"
}

forget_identity() {
    rm -rf "$root"/{etc/ssh/ssh_host_*,var/lib/dbus/machine-id,var/lib/systemd/random-seed} \
        "$root/var/log/journal"
    : >"$root/etc/machine-id"
    find "$root/var/log" -type f -delete
}

# The mounts below vanish with this namespace, and nothing in it can reach a network.
[[ -n ${TOWER_UNSHARED:-} ]] || TOWER_UNSHARED=1 exec unshare --mount --net "$0" "$@"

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
choose_units
add_owners_files
refuse_signing_key
take_out_kernel
umount -R "$root"/{proc,run,dev}
forget_identity
mksquashfs "$root" "$parts/root.squashfs" -noappend -quiet -no-progress -comp zstd -Xcompression-level 5
