#!/usr/bin/env bash
# Checks the settings of `make image` before the slow steps, and makes the owner's key if need be.
set -euo pipefail
key=$SIGNING_KEY/key.pem certificate=$SIGNING_KEY/cert.pem

fail() {
    echo "make image: $*" >&2
    exit 1
}

if [[ -n ${SSH_KEYS:-} ]]; then
    [[ -f $SSH_KEYS ]] || fail "SSH_KEYS=$SSH_KEYS is not a file."
    ! grep -q 'PRIVATE KEY' "$SSH_KEYS" || fail "$SSH_KEYS is a private key. Name the .pub file."
fi
[[ -z ${CONFIG:-} || -f $CONFIG/tower.yaml ]] || fail "CONFIG=$CONFIG holds no tower.yaml."
[[ -z ${FILES:-} || -d $FILES ]] || fail "FILES=$FILES is not a folder."
[[ $SIGNING_KEY != [~]* ]] || fail "Your shell left the ~ in SIGNING_KEY. Write \$HOME."
[[ ! -f $SIGNING_KEY ]] || fail "SIGNING_KEY names a folder, with the key in it as key.pem."

if [[ ! -e $key ]]; then
    [[ ! -e $certificate ]] || fail "$SIGNING_KEY has cert.pem, but its key.pem is missing."
    (umask 077 && mkdir -p "$SIGNING_KEY")
    openssl genpkey -quiet -algorithm RSA -pkeyopt rsa_keygen_bits:2048 -out "$key"
    echo "Made the signing key $key. Back its folder up: upgrades need the same key."
fi
[[ $(openssl rsa -in "$key" -passin pass: -noout -text 2>&1) == 'Private-Key: (2048 bit'* ]] ||
    fail "$key must be an RSA key of 2048 bits with no passphrase. TPMs and firmware take no other."

# PCR 7 records the certificate, so it is made only once.
[[ -e $certificate ]] ||
    openssl req -new -x509 -key "$key" -subj '/CN=Tower image' -days 36500 -out "$certificate"
[[ $(openssl x509 -in "$certificate" -noout -pubkey) == "$(openssl pkey -in "$key" -pubout)" ]] ||
    fail "$certificate is not the certificate of $key."
