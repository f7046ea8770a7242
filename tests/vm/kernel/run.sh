#!/usr/bin/env bash
# run.sh COMMAND...: runs a command on Debian's own kernel, in QEMU with no network, and exits with
# its status. The guest sees this machine's files, but what it writes stays in its memory.
# `make vm-kernel` fetches the kernel.
set -euo pipefail
kernel=$(cd "$(dirname "$0")/../../.." && pwd)/build/vm/kernel

job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
{
    echo 'export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8'
    echo 'export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 TOWER_VM=1 TMPDIR=/tmp/guest'
    echo "cd ${PWD@Q} && ${*@Q}"
} >"$job/command"

# An emulated guest's clock counts its instructions, so that a busy host trips none of its timeouts.
accelerator=(-accel tcg -icount shift=0)
if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then accelerator=(-accel kvm); fi

# Newer processors have fast string instructions, which the kernel prefers and QEMU emulates slowly.
share=local,security_model=none,multidevs=remap
qemu-system-x86_64 -machine q35 "${accelerator[@]}" -cpu Westmere -smp 1 -m 3G \
    -nodefaults -nic none -display none -no-reboot -serial stdio \
    -virtfs "$share,mount_tag=host,readonly=on,path=/" \
    -virtfs "$share,mount_tag=modules,readonly=on,path=$kernel/package/lib/modules" \
    -virtfs "$share,mount_tag=job,path=$job" \
    -kernel "$kernel/vmlinuz" -initrd "$kernel/initrd" \
    -append 'console=ttyS0 loglevel=1 panic=-1 mitigations=off cryptomgr.notests norandmaps init_on_alloc=0' </dev/null

if [[ ! -s $job/status ]]; then
    echo "The guest stopped before the command had finished." >&2
    exit 1
fi
exit "$(<"$job/status")"
