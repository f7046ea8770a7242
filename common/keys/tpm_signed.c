#include "common/keys/tpm_signed.h"

#include <openssl/core_names.h>
#include <openssl/pem.h>
#include <tss2/tss2_mu.h>

#include "common/files/file.h"

#define KEY_FILE_MAX 65536
#define EXPONENT 65537

DEFINE_AUTO(BIO *, BIO_free)
DEFINE_AUTO(BIGNUM *, BN_free)
DEFINE_AUTO(EVP_PKEY *, EVP_PKEY_free)

int tpm_signer_read(const char *path, struct tpm_signer *signer, struct error *error)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};
    AUTO(BN_free) BIGNUM *modulus = NULL;
    size_t exponent = 0;
    int r = file_read(path, KEY_FILE_MAX, &text);

    if (r < 0)
        return error_set(error, -r, "cannot read %s: %m. Correct --pcr-key.", path);

    AUTO(BIO_free) BIO *input = BIO_new_mem_buf(buffer_string(&text), -1);
    AUTO(EVP_PKEY_free) EVP_PKEY *key = PEM_read_bio_PUBKEY(input, NULL, NULL, "");

    if (!key || !EVP_PKEY_get_bn_param(key, OSSL_PKEY_PARAM_RSA_N, &modulus) ||
        !EVP_PKEY_get_size_t_param(key, OSSL_PKEY_PARAM_RSA_E, &exponent) || exponent != EXPONENT ||
        BN_num_bytes(modulus) != sizeof(signer->modulus))
        return error_set(error, EINVAL,
                         "%s is no public RSA key of 2048 bits in PEM. A signed image puts its own "
                         "in /run/systemd/tpm2-pcr-public-key.pem.",
                         path);
    BN_bn2bin(modulus, signer->modulus);
    return 0;
}

bool tpm_signer_of_seal(const json_t *seal, struct tpm_signer *signer)
{
    AUTO(buffer_release) struct buffer bytes = {0};

    if (bytes_from_json(&bytes, seal, "signer") < 0 || buffer_len(&bytes) != sizeof(*signer))
        return false;
    memcpy(signer->modulus, buffer_slice(&bytes).ptr, sizeof(signer->modulus));
    return true;
}

static TPM2B_PUBLIC public_of(const struct tpm_signer *signer)
{
    TPM2B_PUBLIC key = {
        .publicArea =
            {
                .type = TPM2_ALG_RSA,
                .nameAlg = TPM2_ALG_SHA256,
                .objectAttributes = TPMA_OBJECT_SIGN_ENCRYPT | TPMA_OBJECT_USERWITHAUTH,
                .parameters.rsaDetail = {.symmetric.algorithm = TPM2_ALG_NULL,
                                         .scheme.scheme = TPM2_ALG_NULL,
                                         .keyBits = 8 * sizeof(signer->modulus)},
                .unique.rsa.size = sizeof(signer->modulus),
            },
    };

    memcpy(key.publicArea.unique.rsa.buffer, signer->modulus, sizeof(signer->modulus));
    return key;
}

static TPM2B_NAME name_of(const struct tpm_signer *signer)
{
    TPM2B_PUBLIC key = public_of(signer);
    TPM2B_NAME name = {2 + sizeof(struct digest), {TPM2_ALG_SHA256 >> 8, TPM2_ALG_SHA256 & 0xff}};
    uint8_t bytes[sizeof(key)];
    size_t len = 0;

    crypto_require(!Tss2_MU_TPMT_PUBLIC_Marshal(&key.publicArea, bytes, sizeof(bytes), &len));
    memcpy(name.name + 2, sha256((struct slice){(char *)bytes, len}).bytes, sizeof(struct digest));
    return name;
}

/* TPM 2.0 Library, part 3, 23.16 and 23.2.3. The second hash adds an empty policyRef. */
struct digest tpm_signer_policy(const struct tpm_signer *signer)
{
    AUTO(buffer_release) struct buffer input = {0};
    TPM2B_NAME name = name_of(signer);
    const struct digest fresh = {0};

    buffer_append(&input, BYTES_OF(fresh.bytes));
    buffer_append_uint(&input, TPM2_CC_PolicyAuthorize, 4);
    buffer_append(&input, (struct slice){(char *)name.name, name.size});
    return sha256(BYTES_OF(sha256(buffer_slice(&input)).bytes));
}

/* `ticket` stays NULL if the signature is another key's, or for another policy. */
static int verify(struct tpm *tpm, ESYS_TR key, const json_t *entry, struct slice policy,
                  TPMT_TK_VERIFIED **ticket)
{
    AUTO(buffer_release) struct buffer bytes = {0};
    TPM2B_DIGEST digest = {.size = sizeof(struct digest)};
    TPMT_SIGNATURE signature = {TPM2_ALG_RSASSA,
                                {.rsassa = {TPM2_ALG_SHA256, {.size = sizeof(struct tpm_signer)}}}};

    if (bytes_from_json(&bytes, entry, "sig") < 0 ||
        buffer_len(&bytes) != sizeof(struct tpm_signer))
        return 0;
    memcpy(signature.signature.rsassa.sig.buffer, buffer_slice(&bytes).ptr, buffer_len(&bytes));
    memcpy(digest.buffer, sha256(policy).bytes, digest.size);

    int r = tpm_check(
        tpm, Esys_VerifySignature(tpm->esys, key, NO_SESSIONS, &digest, &signature, ticket),
        "check a signature");
    return r < 0 && tpm->failure == TPM2_RC_SIGNATURE ? 0 : r;
}

static int find_ticket(struct tpm *tpm, const struct tpm_signer *signer, struct slice policy,
                       TPMT_TK_VERIFIED **ticket)
{
    AUTO(json_decref) json_t *signatures = json_load_file(TPM_SIGNATURES, 0, NULL);
    TPM2B_PUBLIC public = public_of(signer);
    const json_t *entry;
    ESYS_TR key;
    size_t i;

    /* A key of the null hierarchy would give a ticket that authorises nothing. */
    int r = tpm_check(
        tpm, Esys_LoadExternal(tpm->esys, NO_SESSIONS, NULL, &public, ESYS_TR_RH_OWNER, &key),
        "load the signer's key");
    if (r < 0)
        return r;
    json_array_foreach(json_object_get(signatures, "sha256"), i, entry)
        if (r == 0 && !*ticket)
            r = verify(tpm, key, entry, policy, ticket);
    Esys_FlushContext(tpm->esys, key);
    return r;
}

int tpm_authorize(struct tpm *tpm, const struct tpm_signer *signer)
{
    AUTO(free) TPM2B_DIGEST *proven = NULL;
    AUTO(free) TPMT_TK_VERIFIED *ticket = NULL;
    TPM2B_NAME name = name_of(signer);
    int r = tpm_check(tpm, Esys_PolicyGetDigest(tpm->esys, tpm->session, NO_SESSIONS, &proven),
                      "read its policy");

    if (r == 0)
        r = find_ticket(tpm, signer, (struct slice){(char *)proven->buffer, proven->size}, &ticket);
    if (r != 0)
        return r;
    if (!ticket)
        return error_set_code(tpm->error, EKEYREJECTED, "not_signed",
                              "the running system is not signed by the seal's key: " TPM_SIGNATURES
                              " has no such signature for PCR 11 as it is. Boot a system that is. "
                              "To change the key, run `tower vault recover --pcr-key FILE`, or "
                              "give `none`");
    return tpm_check(tpm,
                     Esys_PolicyAuthorize(tpm->esys, tpm->session, NO_SESSIONS, proven,
                                          &(TPM2B_NONCE){0}, &name, ticket),
                     "accept the signed policy");
}
