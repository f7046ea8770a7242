#include "common/keys/tpm_link.h"

#include <sys/stat.h>
#include <tss2/tss2_rc.h>
#include <tss2/tss2_tctildr.h>

#include "common/base/cursor.h"

#define MAX_ATTEMPTS 16
#define SHARED_STORAGE_KEY 0x81000001 /* TCG TPM v2.0 Provisioning Guidance */

static void auto_tcti_close(TSS2_TCTI_CONTEXT **tcti)
{
    if (*tcti)
        Tss2_TctiLdr_Finalize(tcti);
}

int tpm_check(struct tpm *tpm, TSS2_RC rc, const char *doing)
{
    if (rc == TSS2_RC_SUCCESS)
        return 0;

    TSS2_RC layer = rc & TSS2_RC_LAYER_MASK;
    if (layer != TSS2_TPM_RC_LAYER && layer != TSS2_RESMGR_TPM_RC_LAYER)
        tpm->failure = rc;
    else
        tpm->failure = rc & (rc & TPM2_RC_FMT1 ? TPM2_RC_FMT1 | 0x3f : 0xffff);
    return error_set_code(tpm->error, EIO, layer == TSS2_TCTI_RC_LAYER ? "no_tpm" : "tpm_failed",
                          "the TPM at %s failed to %s (%s)", tpm->tcti, doing, Tss2_RC_Decode(rc));
}

static bool is_tpm_device(const char *path)
{
    AUTO(free) char *real = realpath(path, NULL);
    struct stat status;

    return real && slice_starts_with(slice_of(real), SLICE("/dev/tpm")) &&
           stat(real, &status) == 0 && S_ISCHR(status.st_mode);
}

/* The TCTI comes from vaultd's database and is opened by root, so it may name no command, library,
 * plain file or other device. */
static int check_tcti(const char *tcti, struct error *error)
{
    struct cursor cursor = cursor_of(slice_of(tcti));
    struct slice kind, options;

    cursor_accept(&cursor, SLICE("pcap:"));
    slice_cut(cursor.rest, ':', &kind, &options);
    if (slice_equal(kind, SLICE("device"))) {
        if (options.len == 0 || is_tpm_device(options.ptr))
            return 0;
        return error_set_code(error, ENODEV, "no_tpm", "there is no TPM at %s", options.ptr);
    }
    if (!slice_equal(kind, SLICE("swtpm")) && !slice_equal(kind, SLICE("mssim")) &&
        !slice_equal(kind, SLICE("tabrmd")))
        return error_set_code(error, EINVAL, "bad_tcti",
                              "'%s' does not name a TPM. Write device:/dev/tpmrm0, "
                              "swtpm:host=127.0.0.1,port=2321 or swtpm:path=/run/swtpm.sock",
                              tcti);

    const char *path = strstr(tcti, "path=");
    if (path && path[strlen("path=")] != '/')
        return error_set_code(error, EINVAL, "bad_tcti",
                              "the path in '%s' must be absolute, since vaultd starts elsewhere",
                              tcti);
    return 0;
}

/* A TPM derives the same key from this template every time, until it is cleared. */
static int derive_storage_key(struct tpm *tpm)
{
    static const TPM2B_PUBLIC template = {
        .publicArea =
            {
                .type = TPM2_ALG_ECC,
                .nameAlg = TPM2_ALG_SHA256,
                .objectAttributes = TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT |
                                    TPMA_OBJECT_SENSITIVEDATAORIGIN | TPMA_OBJECT_USERWITHAUTH |
                                    TPMA_OBJECT_NODA | TPMA_OBJECT_RESTRICTED | TPMA_OBJECT_DECRYPT,
                .parameters.eccDetail =
                    {
                        .symmetric = {TPM2_ALG_AES, .keyBits.aes = 128, .mode.aes = TPM2_ALG_CFB},
                        .scheme.scheme = TPM2_ALG_NULL,
                        .curveID = TPM2_ECC_NIST_P256,
                        .kdf.scheme = TPM2_ALG_NULL,
                    },
            },
    };
    AUTO(free) TPM2B_NAME *name = NULL;
    int r = tpm_check(tpm,
                      Esys_CreatePrimary(tpm->esys, ESYS_TR_RH_OWNER, ESYS_TR_PASSWORD,
                                         ESYS_TR_NONE, ESYS_TR_NONE, &(TPM2B_SENSITIVE_CREATE){0},
                                         &template, &(TPM2B_DATA){0}, &(TPML_PCR_SELECTION){0},
                                         &tpm->storage_key, NULL, NULL, NULL, NULL),
                      "make its storage key");

    /* ESAPI has checked that the name is the hash of the public key to which it salts sessions. */
    if (r >= 0)
        r = tpm_check(tpm, Esys_TR_GetName(tpm->esys, tpm->storage_key, &name), "name its key");
    if (r == 0)
        tpm->storage_key_id = digest_format(sha256((struct slice){(char *)name->name, name->size}));
    return r;
}

/* Where the owner hierarchy has a password, its owner leaves a storage key for all to use. */
static int find_shared_storage_key(struct tpm *tpm)
{
    AUTO(free) uint8_t *saved = NULL;
    size_t len;

    if (Esys_TR_FromTPMPublic(tpm->esys, SHARED_STORAGE_KEY, NO_SESSIONS, &tpm->storage_key)) {
        tpm->storage_key = ESYS_TR_NONE;
        return error_set_code(tpm->error, EACCES, "tpm_failed",
                              "the TPM at %s has an owner password and no shared storage key. "
                              "Make one with tpm2_createprimary and `tpm2_evictcontrol %#x`",
                              tpm->tcti, SHARED_STORAGE_KEY);
    }
    tpm->storage_key_persists = true;

    /* Here the name is only the TPM's word, so pin the public key itself as ESAPI holds it. */
    int r = tpm_check(tpm, Esys_TR_Serialize(tpm->esys, tpm->storage_key, &saved, &len),
                      "describe its key");
    if (r == 0)
        tpm->storage_key_id = digest_format(sha256((struct slice){(char *)saved, len}));
    return r;
}

static void flush(struct tpm *tpm, ESYS_TR *handle)
{
    if (*handle != ESYS_TR_NONE)
        Esys_FlushContext(tpm->esys, *handle);
    *handle = ESYS_TR_NONE;
}

static void release_handles(struct tpm *tpm)
{
    flush(tpm, &tpm->session);
    flush(tpm, &tpm->object);
    if (tpm->storage_key_persists)
        Esys_TR_Close(tpm->esys, &tpm->storage_key);
    flush(tpm, &tpm->storage_key);
    tpm->storage_key_persists = false;
}

static int load_storage_key(struct tpm *tpm)
{
    int r = derive_storage_key(tpm);
    bool has_password = r < 0 && tpm->failure == TPM2_RC_BAD_AUTH;

    if (has_password)
        r = find_shared_storage_key(tpm);

    bool differs = tpm->pinned && (r < 0 || strcmp(tpm->pinned, tpm->storage_key_id.text) != 0);

    if (differs && has_password)
        return error_set_code(
            tpm->error, EACCES, "owner_password",
            "the TPM at %s has an owner password, and no shared storage key that "
            "sealed the root key. If the password is newer than that seal, remove "
            "it with `tpm2_changeauth -c owner -p PASSWORD`. To keep it, %srun `tower vault "
            "recover`",
            tpm->tcti,
            r < 0 ? "make a key with tpm2_createprimary and `tpm2_evictcontrol 0x81000001`, and "
                  : "");
    if (differs && r == 0)
        return error_set_code(tpm->error, EKEYREJECTED, "wrong_tpm",
                              "the TPM at %s is a different TPM from the one that sealed the root "
                              "key, or it was cleared. If you expected that, run `tower vault "
                              "recover`",
                              tpm->tcti);
    return r;
}

int tpm_start_session(struct tpm *tpm, TPM2_SE type, TPMA_SESSION encryption)
{
    static const TPMT_SYM_DEF cipher = {TPM2_ALG_AES, .keyBits.aes = 128, .mode.aes = TPM2_ALG_CFB};
    TSS2_RC rc = Esys_StartAuthSession(tpm->esys, tpm->storage_key, ESYS_TR_NONE, NO_SESSIONS, NULL,
                                       type, &cipher, TPM2_ALG_SHA256, &tpm->session);

    if (rc == TSS2_RC_SUCCESS)
        rc = Esys_TRSess_SetAttributes(tpm->esys, tpm->session,
                                       TPMA_SESSION_CONTINUESESSION | encryption, 0xff);
    return tpm_check(tpm, rc, "start an encrypted session");
}

/* With no resource manager in between, a killed process leaves its handles in the TPM's few slots.
 * Behind one, such as /dev/tpmrm0, other programs' objects are not listed. */
static void flush_abandoned(struct tpm *tpm, TPM2_HT type)
{
    AUTO(free) TPMS_CAPABILITY_DATA *list = NULL;

    if (Esys_GetCapability(tpm->esys, NO_SESSIONS, TPM2_CAP_HANDLES, (TPM2_HC)type << TPM2_HR_SHIFT,
                           TPM2_MAX_CAP_HANDLES, NULL, &list))
        return;
    for (size_t i = 0; i < list->data.handles.count; i++) {
        ESYS_TR handle;

        if (!Esys_TR_FromTPMPublic(tpm->esys, list->data.handles.handle[i], NO_SESSIONS, &handle))
            flush(tpm, &handle);
    }
}

/* Removes the cause of the last failure, if another attempt can then succeed. */
static bool prepare_retry(struct tpm *tpm)
{
    switch (tpm->failure) {
    case TPM2_RC_PCR_CHANGED: /* Any PCR counts, and IMA extends one all the time. */
        return true;
    case TPM2_RC_INITIALIZE: /* An emulator, with no firmware to start it. */
        return Esys_Startup(tpm->esys, TPM2_SU_CLEAR) == TSS2_RC_SUCCESS;
    case TPM2_RC_OBJECT_MEMORY:
        flush_abandoned(tpm, TPM2_HT_TRANSIENT);
        return true;
    case TPM2_RC_SESSION_MEMORY:
        flush_abandoned(tpm, TPM2_HT_LOADED_SESSION);
        return true;
    default:
        return false;
    }
}

int tpm_run(struct tpm *tpm, int (*attempt)(struct tpm *tpm, void *job), void *job)
{
    AUTO(tcti_close) TSS2_TCTI_CONTEXT *connection = NULL;
    int r = check_tcti(tpm->tcti, tpm->error);

    if (r < 0)
        return r;

    setenv("TSS2_LOG", "all+none", 1); /* At its higher levels the library logs keys. */
    TSS2_RC rc = Tss2_TctiLdr_Initialize(tpm->tcti, &connection);
    if (rc == TSS2_RC_SUCCESS)
        rc = Esys_Initialize(&tpm->esys, connection, NULL);
    if (rc != TSS2_RC_SUCCESS)
        return error_set_code(tpm->error, ENODEV, "no_tpm", "no TPM answers at %s (%s)", tpm->tcti,
                              Tss2_RC_Decode(rc));

    for (int i = 0; i < MAX_ATTEMPTS; i++) {
        tpm->storage_key = tpm->session = tpm->object = ESYS_TR_NONE;
        tpm->failure = TSS2_RC_SUCCESS;
        r = load_storage_key(tpm);
        if (r >= 0)
            r = attempt(tpm, job);
        release_handles(tpm);
        if (r == 0 || !prepare_retry(tpm))
            break;
    }
    Esys_Finalize(&tpm->esys);
    return r;
}
