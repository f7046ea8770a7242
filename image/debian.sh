# shellcheck shell=bash
# Shared by the scripts that fetch from Debian. Each may name any release: bookworm or trixie.

host_release() {
    sed -n 's/^VERSION_CODENAME=//p' /etc/os-release
}

# debian_sources RELEASE: on the host's own mirror.
debian_sources() {
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' \
        'Created-By: Packages' 'Origin: Debian' 'Component: main' |
        sed -nE "s/ $(host_release)(-security|-updates)? main$/ $1\\1 main/p" | sort -u | grep . || {
        echo "apt knows no Debian mirror. On a Debian host, run 'apt-get update' first." >&2
        return 1
    }
}

# package_list FILE...: the names in lists such as scripts/packages/*.txt, joined by commas.
package_list() {
    sed 's/ *#.*//; /^$/d' "$@" | sort -u | paste -sd,
}

# bootstrap RELEASE FOLDER MMDEBSTRAP-OPTION...
bootstrap() {
    local release=$1 root=$2 sources
    shift 2
    sources=$(debian_sources "$release")
    rm -rf --one-file-system "$root"
    mkdir -p "$(dirname "$root")"
    # The host's settings for apt, such as a proxy, apply to the download but stay out of the result.
    # shellcheck disable=SC2016 # mmdebstrap gives its hooks the root as $1.
    mmdebstrap --quiet --mode=root \
        --setup-hook='apt-config dump Acquire | grep -v ^Acquire::IndexTargets \
            >"$1/etc/apt/apt.conf.d/00host"' \
        --dpkgopt=force-unsafe-io \
        --dpkgopt='path-exclude=/usr/share/doc/*' \
        --dpkgopt='path-include=/usr/share/doc/*/copyright' \
        --dpkgopt='path-exclude=/usr/share/locale/*' \
        "$@" "$release" "$root" - <<<"$sources"
    rm -f "$root"/etc/apt/apt.conf.d/00host "$root"/etc/{hostname,resolv.conf}
}

# release_apt RELEASE FOLDER COMMAND...: apt-get or apt-cache, with its lists in FOLDER and not the
# host's.
release_apt() {
    local state
    state=$(realpath -m "$2")
    local options=(-o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::Etc::PreferencesParts="$state/none" -o Dir::State::Lists="$state/lists"
        -o Dir::Cache="$state" -o Dir::State::status=/dev/null -o APT::Sandbox::User=root -qq)
    if [[ ! -d $state ]]; then
        mkdir -p "$state"/{lists/partial,none}
        debian_sources "$1" >"$state/sources.list"
        apt-get "${options[@]}" update
    fi
    "$3" "${options[@]}" "${@:4}"
}
