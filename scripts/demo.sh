#!/usr/bin/env bash
# `sudo make demo`: the four assertions, with real curl. It runs inside scripts/box.sh, which ends
# every process that it starts. Each result is checked, so the demonstration fails if Tower does.
#
# shellcheck disable=SC2016 # Variables in single quotes are for the sandbox's shell.
set -euo pipefail

if [[ ${TOWER_BOX:-} != 1 ]]; then
    echo 'This changes addresses and /etc/hosts. Run it in its box, with `sudo make demo`.' >&2
    exit 2
fi

scripts=$(dirname "$(realpath "$0")")
PATH=$(realpath "${TOWER_BIN:-$scripts/../build/bin}"):$PATH
stage=/run/demo
export TOWER_DIR=$stage/tower
provider_address=198.51.100.2
key=sk-live-$(openssl rand -hex 12)
call='curl -sS -H "Authorization: Bearer $NAIVE_RUNTIME_TOKEN" $TOWER_GATEWAY/proxy/echo/hello'

bold='' dim='' red='' green='' cyan='' plain=''
if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
    bold=$'\e[1m' dim=$'\e[2m' red=$'\e[31m' green=$'\e[32m' cyan=$'\e[36m' plain=$'\e[0m'
fi

heading() {
    printf '\n%s%s%s\n' "$bold" "$1" "$plain"
}

prompt() {
    printf '\n  %s%s$%s %s\n' "$1" "$2" "$plain" "$3"
}

# Prints a command's output, and keeps it for `expect`.
show() {
    seen=$("$@" 2>&1 </dev/null | tr -d '\r') || true
    [[ -z $seen ]] || printf '  %s\n' "${seen//$'\n'/$'\n  '}"
}

on_host() {
    prompt "$dim" host "$1"
    show bash -c "$1"
}

in_sandbox() {
    prompt "$cyan" "sandbox${2:+ of $2}" "$1"
    show tower run --quiet --operator "${2:-default}" -- sh -c "$1"
}

fail() {
    printf '  %s✗ Expected: %s%s\n' "$red" "$1" "$plain" >&2
    exit 1
}

# expect PATTERN CONCLUSION: the last output must match the glob.
expect() {
    # shellcheck disable=SC2053 # It is a glob.
    [[ $seen == $1 ]] || fail "$2"
    printf '  %s✓ %s%s\n' "$green" "$2" "$plain"
}

quietly() {
    "$@" >"$stage/step.log" 2>&1 || {
        cat "$stage/step.log" >&2
        exit 1
    }
}

# A step whose output matters only if it fails.
must() {
    prompt "$dim" host "$1"
    quietly bash -c "$1"
}

wait_until() {
    for _ in {1..400}; do
        ! "$@" || return 0
        sleep 0.05
    done
    fail "$*"
}

start_provider() {
    local inside=(nsenter "--net=$stage/provider.netns")

    touch provider.netns
    unshare --net=provider.netns true
    ip link add to-provider type veth peer name eth0 netns "$stage/provider.netns"
    ip address add 198.51.100.1/24 dev to-provider
    ip link set to-provider up
    "${inside[@]}" ip address add "$provider_address/24" dev eth0
    "${inside[@]}" ip link set eth0 up
    echo "$provider_address provider.test evil.test" >>/etc/hosts

    quietly openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 \
        -subj /CN=provider.test -addext subjectAltName=DNS:provider.test \
        -keyout provider.key -out provider.pem
    "${inside[@]}" /usr/bin/python3 "$scripts/demo-provider.py" provider.pem provider.key \
        >requests.log 2>provider.errors &
    wait_until curl -sk -o /dev/null "https://$provider_address/"
}

start_tower() {
    heading 'The set-up: one provider, two operators, and nothing else allowed'
    quietly tower init --dev-root-file root.key
    cat >"$TOWER_DIR/tower.yaml" <<EOF
version: 1
providers:
  echo:
    url: https://provider.test
    ca_file: ../provider.pem
    inject: {header: Authorization, format: "Bearer {secret}"}
profiles:
  coding: {providers: [echo]}
operators:
  default: {company: acme, tenant_user: u1, agent_profile: coding, environment: production}
  trial:   {company: acme, tenant_user: u1, agent_profile: coding, environment: sandbox}
EOF
    on_host 'cat $TOWER_DIR/tower.yaml'
    must 'tower up --detach'
    (umask 077 && echo "$key" >api-key)
    on_host 'cat api-key'
    must 'tower secret set echo --operator default --file api-key'
}

provider_log() {
    prompt "$dim" provider 'tail -n 1 requests.log'
    show tail -n 1 "$stage/requests.log"
}

introduce() {
    cat <<EOF

${bold}Tower$plain boxes an untrusted agent. It can reach one thing, the gateway, which
asks the governor about every request and adds keys that the agent never holds.

    ${cyan}sandbox$plain ──token──► gateway ──key, over TLS──► provider.test
       │                │   └──► vaultd: the key
       $red✗$plain anything else  └──────► governor: the verdict and the audit log

${dim}All of this runs in private namespaces with no uplink, and is gone afterwards.
A command after "sandbox$" runs inside \`tower run\`, as the operator \`default\`.$plain
EOF
}

only_the_gateway() {
    heading '1. The sandbox can reach only the gateway'
    on_host "curl -sSk https://$provider_address/direct"
    expect '*you_sent*' 'The provider answers the host.'
    in_sandbox "curl -sSk --noproxy '*' https://$provider_address/direct"
    expect 'curl: (7)*' 'The kernel drops the same connection from the sandbox.'
    in_sandbox "curl -sSk --noproxy '*' https://provider.test/direct"
    expect 'curl: (6)*' 'There is no DNS either.'
}

key_injection() {
    heading '2. The provider gets a key that the sandbox never had'
    in_sandbox "env | grep -c sk-live; printenv NAIVE_RUNTIME_TOKEN"
    expect $'0\n?*' 'No key: only a token, which dies with this run.'
    in_sandbox "$call"
    [[ $seen != *"$key"* ]] || fail 'the key is masked in the reply'
    expect '*you_sent*Bearer*' 'The call works. The provider echoes the key, and Tower masks it.'
    provider_log
    expect "*/hello*Bearer $key" 'The real key arrived.'

    local before
    before=$(<"$stage/requests.log")
    in_sandbox "${call/-sS/-sSi} | grep -E '^(HTTP|Tower)'" trial
    [[ $(<"$stage/requests.log") == "$before" ]] || fail 'nothing reaches the provider'
    expect '*200*Synthetic: true*' 'This operator is not in production: the reply is made up, and nothing leaves.'
}

allowlist() {
    heading '3. A host outside the allowlist is refused'
    on_host 'tower run -- curl -sS https://evil.test/upload'
    expect '*403*host_not_allowed*' 'No tunnel, and the summary says how to allow the host.'
}

# A sandbox cannot start without the governor, so this one starts first and waits for its cue.
fail_closed() {
    heading '4. With the governor stopped, everything is refused'
    local cued="touch ready; until test -e go; do sleep 0.05; done"
    local request="${call/-sS/-sSi} | head -n 1"

    tower run --quiet -- sh -c "$cued; $request" >"$stage/late" 2>&1 </dev/null &
    local sandbox=$!
    wait_until test -e ready
    must 'tower down governor'
    touch go
    wait "$sandbox"
    prompt "$cyan" sandbox "$request"
    show head -n 1 "$stage/late"
    expect '*403 enforcement_unavailable*' 'No verdict is cached, so the call that worked now fails.'
    quietly tower up --detach governor
}

is_logged() {
    [[ $(tower log) == *"$1"* ]]
}

audit_log() {
    heading 'What was recorded'
    on_host 'tower log --event kernel.drop'
    expect "*$provider_address*curl*" 'The drop, with the process that caused it.'
    wait_until is_logged enforcement_unavailable
    ! is_logged "$key" || fail 'no key in the log'
    on_host 'tower log --event activity.logged'
    expect '*allow*synthetic*evil.test*' 'Each request, even while the governor was away. No key or body.'
    on_host 'tower log --verify'
    expect '*is intact*' 'Each row is chained to the last, so a changed one would show.'
}

introduce
mkdir -p "$stage/work"
chmod 777 "$stage/work"
cd "$stage"
start_provider
start_tower
cd work

only_the_gateway
key_injection
allowlist
fail_closed
audit_log
quietly tower down

printf '\n%sAll four assertions held.%s README.md shows how to run your own agent this way.\n\n' \
    "$bold$green" "$plain"
