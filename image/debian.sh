# shellcheck shell=bash
# Shared by the scripts that build a root file system from Debian's packages.

# The host's own Debian sources, so that its mirror is used and the libraries match its programs.
debian_sources() {
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' \
        'Created-By: Packages' 'Origin: Debian' 'Component: main' | sort -u
}

# bootstrap FOLDER MMDEBSTRAP-OPTION...
bootstrap() {
    local root=$1 sources suite
    shift
    sources=$(debian_sources)
    if [[ -z $sources ]]; then
        echo "apt knows no Debian mirror. On a Debian host, run 'apt-get update' first." >&2
        return 1
    fi
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    rm -rf --one-file-system "$root"
    mkdir -p "$(dirname "$root")"
    # The host's settings for apt, such as a proxy, apply to the download but stay out of the result.
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1.
    mmdebstrap --quiet --mode=root \
        --setup-hook='apt-config dump Acquire | grep -v ^Acquire::IndexTargets \
            >"$1/etc/apt/apt.conf.d/00host"' \
        --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-include=/usr/share/doc/*/copyright' \
        --dpkgopt='path-exclude=/usr/share/locale/*' \
        "$@" "$suite" "$root" - <<<"$sources"
    rm -f "$root"/etc/apt/apt.conf.d/00host "$root"/etc/{hostname,resolv.conf}
}
