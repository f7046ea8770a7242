#include "common/keys/tpm.h"

#include <ctype.h>
#include <stdio.h>
#include <tss2/tss2_mu.h>

#include "common/base/cursor.h"

#define SELECT_SIZE (TPM_PCR_COUNT / 8)

static bool is_digit(uint8_t byte)
{
    return isdigit(byte);
}

static bool is_blank(uint8_t byte)
{
    return isblank(byte);
}

int tpm_parse_pcrs(const char *text, uint32_t *pcrs, struct error *error)
{
    struct cursor cursor = cursor_of(slice_of(text));
    uint64_t index;

    *pcrs = 0;
    do {
        cursor_span(&cursor, is_blank);
        if (text_parse_uint(cursor_span(&cursor, is_digit), TPM_PCR_COUNT - 1, &index) < 0)
            break;
        *pcrs |= 1U << index;
        cursor_span(&cursor, is_blank);
        if (cursor_finished(&cursor))
            return 0;
    } while (cursor_accept(&cursor, SLICE("+")) || cursor_accept(&cursor, SLICE(",")));

    return error_set_code(error, EINVAL, "usage",
                          "'%s' is not a set of PCRs; give numbers from 0 to 23, as in 7 or 7+11",
                          text);
}

struct pcr_text tpm_format_pcrs(uint32_t pcrs)
{
    struct pcr_text result = {0};
    size_t len = 0;

    for (unsigned i = 0; i < TPM_PCR_COUNT; i++)
        if (pcrs & 1U << i)
            len += snprintf(result.text + len, sizeof(result.text) - len, len ? "+%u" : "%u", i);
    return result;
}

static const char *sealed_value(const json_t *seal, unsigned index)
{
    return json_text_at(json_object_get(seal, "pcrs"), tpm_format_pcrs(1U << index).text);
}

uint32_t tpm_seal_pcrs(const json_t *seal)
{
    uint32_t pcrs = 0;

    for (unsigned i = 0; i < TPM_PCR_COUNT; i++)
        if (sealed_value(seal, i))
            pcrs |= 1U << i;
    return pcrs;
}

static TPML_PCR_SELECTION selection_of(uint32_t pcrs)
{
    return (TPML_PCR_SELECTION){
        .count = 1,
        .pcrSelections = {{TPM2_ALG_SHA256, SELECT_SIZE, {pcrs, pcrs >> 8, pcrs >> 16}}},
    };
}

static int read_pcr(struct tpm *tpm, unsigned index, struct digest *value)
{
    TPML_PCR_SELECTION selection = selection_of(1U << index);
    AUTO(free) TPML_DIGEST *values = NULL;
    int r = tpm_check(tpm,
                      Esys_PCR_Read(tpm->esys, ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE, &selection,
                                    NULL, NULL, &values),
                      "read a PCR");

    if (r < 0)
        return r;
    if (values->count != 1 || values->digests[0].size != sizeof(value->bytes))
        return error_set_code(tpm->error, ENOTSUP, "tpm_failed",
                              "the TPM at %s has no SHA-256 PCR %u; turn that bank on in the "
                              "firmware's settings",
                              tpm->tcti, index);
    memcpy(value->bytes, values->digests[0].buffer, sizeof(value->bytes));
    return 0;
}

/* What TPM2_PolicyPCR makes of a session's digest (TPM 2.0 Library, part 3, 23.7). */
static TPM2B_DIGEST policy_of(struct digest before, uint32_t pcrs, struct slice values)
{
    TPML_PCR_SELECTION selection = selection_of(pcrs);
    AUTO(buffer_release) struct buffer input = {0};
    TPM2B_DIGEST policy = {.size = sizeof(struct digest)};

    buffer_append(&input, BYTES_OF(before.bytes));
    buffer_append_uint(&input, TPM2_CC_PolicyPCR, 4);
    buffer_append_uint(&input, selection.count, 4);
    buffer_append_uint(&input, TPM2_ALG_SHA256, 2);
    buffer_append_sized(
        &input, (struct slice){(char *)selection.pcrSelections[0].pcrSelect, SELECT_SIZE}, 1);
    buffer_append(&input, BYTES_OF(sha256(values).bytes));
    memcpy(policy.buffer, sha256(buffer_slice(&input)).bytes, policy.size);
    return policy;
}

struct sealing {
    const struct tpm_target *target;
    const struct secret *key;
    json_t *seal;
};

static int measure(struct tpm *tpm, struct sealing *job, TPM2B_DIGEST *policy)
{
    AUTO(buffer_release) struct buffer values = {0};
    const struct tpm_signer *signer = job->target->signer;
    json_t *named = json_object();

    json_object_set_new(job->seal, "pcrs", named);
    for (unsigned i = 0; i < TPM_PCR_COUNT; i++) {
        struct digest value;

        if (!(job->target->pcrs & 1U << i))
            continue;
        int r = read_pcr(tpm, i, &value);
        if (r < 0)
            return r;
        buffer_append(&values, BYTES_OF(value.bytes));
        json_object_set_new(named, tpm_format_pcrs(1U << i).text,
                            json_string(digest_format(value).text));
    }
    if (signer)
        json_object_set_new(job->seal, "signer", bytes_to_json(BYTES_OF(signer->modulus)));
    *policy = policy_of(signer ? tpm_signer_policy(signer) : (struct digest){0}, job->target->pcrs,
                        buffer_slice(&values));
    return 0;
}

static int store_object(struct tpm *tpm, json_t *seal, const TPM2B_PUBLIC *public,
                        const TPM2B_PRIVATE *private)
{
    uint8_t bytes[sizeof(*public)];
    size_t len = 0;
    int r = tpm_check(tpm, Tss2_MU_TPM2B_PUBLIC_Marshal(public, bytes, sizeof(bytes), &len),
                      "describe the sealed key");

    json_object_set_new(seal, "storage_key", json_string(tpm->storage_key_id.text));
    json_object_set_new(seal, "public", bytes_to_json((struct slice){(char *)bytes, len}));
    json_object_set_new(seal, "private",
                        bytes_to_json((struct slice){(char *)private->buffer, private->size}));
    return r;
}

static int attempt_seal(struct tpm *tpm, void *context)
{
    struct sealing *job = context;
    TPM2B_SENSITIVE_CREATE sensitive = {.sensitive.data.size = job->key->len};
    AUTO(free) TPM2B_PUBLIC *public = NULL;
    AUTO(free) TPM2B_PRIVATE *private = NULL;

    /* Without userWithAuth only the policy opens it. With noDA, power cuts cause no lockout. */
    TPM2B_PUBLIC template = {
        .publicArea =
            {
                .type = TPM2_ALG_KEYEDHASH,
                .nameAlg = TPM2_ALG_SHA256,
                .objectAttributes = TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT |
                                    TPMA_OBJECT_ADMINWITHPOLICY | TPMA_OBJECT_NODA,
                .parameters.keyedHashDetail.scheme.scheme = TPM2_ALG_NULL,
            },
    };
    int r = measure(tpm, job, &template.publicArea.authPolicy);
    if (r >= 0)
        r = tpm_start_session(tpm, TPM2_SE_HMAC, TPMA_SESSION_DECRYPT);
    if (r < 0)
        return r;

    memcpy(sensitive.sensitive.data.buffer, job->key->bytes, job->key->len);
    r = tpm_check(tpm,
                  Esys_Create(tpm->esys, tpm->storage_key, tpm->session, ESYS_TR_NONE, ESYS_TR_NONE,
                              &sensitive, &template, &(TPM2B_DATA){0}, &(TPML_PCR_SELECTION){0},
                              &private, &public, NULL, NULL, NULL),
                  "seal the root key");
    explicit_bzero(&sensitive, sizeof(sensitive));
    return r < 0 ? r : store_object(tpm, job->seal, public, private);
}

int tpm_seal(const struct tpm_target *target, const struct secret *key, json_t **seal,
             struct error *error)
{
    AUTO(json_decref) json_t *made = json_pack("{ss,ss*}", "type", "tpm", "tcti", target->tcti);
    AUTO(secret_free) struct secret *proof = NULL;
    struct tpm tpm = {.tcti = target->tcti, .pinned = target->storage_key, .error = error};
    int r = tpm_run(&tpm, attempt_seal, &(struct sealing){target, key, made});

    if (r >= 0)
        r = tpm_unseal(made, NULL, &proof, error);
    if (r < 0)
        return r;
    if (!slice_equal(secret_slice(proof), secret_slice(key)))
        return error_set_code(error, EIO, "tpm_failed", "the TPM at %s did not give the key back",
                              target->tcti);
    *seal = TAKE_PTR(made);
    return 0;
}

struct unsealing {
    const json_t *seal;
    TPM2B_PUBLIC public;
    TPM2B_PRIVATE private;
    struct secret *key;
};

static int explain_refusal(struct tpm *tpm, const json_t *seal)
{
    uint32_t changed = 0;

    for (unsigned i = 0; i < TPM_PCR_COUNT; i++) {
        const char *sealed = sealed_value(seal, i);
        struct digest value;

        if (sealed && read_pcr(tpm, i, &value) == 0 &&
            strcmp(digest_format(value).text, sealed) != 0)
            changed |= 1U << i;
    }
    if (!changed)
        return -EIO;
    return error_set_code(tpm->error, EKEYREJECTED, "pcr_changed",
                          "PCR %s changed since the root key was sealed%s. If you expected that, "
                          "run `tower vault recover`",
                          tpm_format_pcrs(changed).text,
                          changed & 1U << 7 ? " (PCR 7 follows Secure Boot's state and key lists)"
                                            : "");
}

static int prove_pcrs(struct tpm *tpm, uint32_t pcrs)
{
    TPML_PCR_SELECTION selection = selection_of(pcrs);

    return tpm_check(
        tpm, Esys_PolicyPCR(tpm->esys, tpm->session, NO_SESSIONS, &(TPM2B_DIGEST){0}, &selection),
        "check its PCRs");
}

static int attempt_unseal(struct tpm *tpm, void *context)
{
    struct unsealing *job = context;
    struct tpm_signer signer;
    AUTO(free) TPM2B_SENSITIVE_DATA *data = NULL;
    int r = tpm_check(tpm,
                      Esys_Load(tpm->esys, tpm->storage_key, ESYS_TR_PASSWORD, ESYS_TR_NONE,
                                ESYS_TR_NONE, &job->private, &job->public, &tpm->object),
                      "load the sealed key");

    if (r >= 0)
        r = tpm_start_session(tpm, TPM2_SE_POLICY, TPMA_SESSION_ENCRYPT);
    if (r >= 0 && tpm_signer_of_seal(job->seal, &signer))
        r = prove_pcrs(tpm, 1U << TPM_SIGNED_PCR) ?: tpm_authorize(tpm, &signer);
    if (r >= 0)
        r = prove_pcrs(tpm, tpm_seal_pcrs(job->seal));
    if (r >= 0)
        r = tpm_check(
            tpm,
            Esys_Unseal(tpm->esys, tpm->object, tpm->session, ESYS_TR_NONE, ESYS_TR_NONE, &data),
            "unseal the root key");
    if (r < 0)
        return tpm->failure == TPM2_RC_POLICY_FAIL ? explain_refusal(tpm, job->seal) : r;

    job->key = secret_copy((struct slice){(char *)data->buffer, data->size});
    explicit_bzero(data, sizeof(*data));
    return 0;
}

static bool parse_object(struct unsealing *job)
{
    AUTO(buffer_release) struct buffer public = {0};
    AUTO(buffer_release) struct buffer private = {0};

    if (bytes_from_json(&public, job->seal, "public") < 0 ||
        bytes_from_json(&private, job->seal, "private") < 0 ||
        buffer_len(&private) > sizeof(job->private.buffer))
        return false;

    job->private.size = buffer_len(&private);
    memcpy(job->private.buffer, buffer_slice(&private).ptr, job->private.size);
    return Tss2_MU_TPM2B_PUBLIC_Unmarshal((const uint8_t *)buffer_slice(&public).ptr,
                                          buffer_len(&public), NULL,
                                          &job->public) == TSS2_RC_SUCCESS;
}

int tpm_unseal(const json_t *seal, const char *tcti, struct secret **key, struct error *error)
{
    struct unsealing job = {.seal = seal};
    struct tpm tpm = {
        .tcti = tcti ? tcti : json_text_at(seal, "tcti"),
        .pinned = json_text_at(seal, "storage_key"),
        .error = error,
    };

    if (!tpm.tcti || !tpm.pinned || !parse_object(&job))
        return error_set_code(error, EBADMSG, "tpm_failed",
                              "the sealed root key is damaged; run `tower vault recover`");

    int r = tpm_run(&tpm, attempt_unseal, &job);
    *key = job.key;
    return r;
}
