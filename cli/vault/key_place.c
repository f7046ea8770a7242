#include "cli/vault/key_place.h"

#include <libgen.h>

#include "cli/base/output.h"
#include "cli/vault/recovery.h"
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/keys/keyfile.h"
#include "common/keys/root.h"
#include "common/keys/tpm.h"

void key_place_release(struct key_place *place)
{
    free(place->file);
    free(place->tcti);
    free(place->storage_key);
}

/* The file itself need not exist yet. */
static int choose_file(struct key_place *place, const char *path, struct error *error)
{
    AUTO(free) char *copy = xstrdup(path);
    AUTO(free) char *folder = realpath(dirname(copy), NULL);

    if (!folder)
        return error_set(error, errno, "cannot use the folder of %s: %m", path);
    place->file = realpath(path, NULL);
    if (!place->file) {
        const char *slash = strrchr(path, '/');

        place->file = xasprintf("%s/%s", folder[1] ? folder : "", slash ? slash + 1 : path);
    }

    AUTO(json_decref) json_t *text = json_string(place->file);
    return text ? 0 : error_set(error, EILSEQ, "the path %s is not UTF-8; choose another", path);
}

static int choose_policy(struct key_place *place, const json_t *seal, struct key_flags flags,
                         struct error *error)
{
    int r = 0;

    place->pcrs = tpm_seal_pcrs(seal);
    if (flags.pcrs || !place->pcrs)
        r = tpm_parse_pcrs(flags.pcrs ?: TPM_DEFAULT_PCRS, &place->pcrs, error);

    place->has_signer = flags.pcr_key ? strcmp(flags.pcr_key, "none") != 0
                                      : tpm_signer_of_seal(seal, &place->signer);
    if (r == 0 && place->has_signer && flags.pcr_key)
        r = tpm_signer_read(flags.pcr_key, &place->signer, error);
    if (r == 0 && place->has_signer && place->pcrs & 1U << TPM_SIGNED_PCR)
        return error_set_code(error, EINVAL, "usage",
                              "PCR 11 is signed, and its value would lock out the next signed "
                              "system. Leave 11 out of --pcrs, or give `--pcr-key none`.");
    return r;
}

int key_place_choose(struct key_place *place, const json_t *seal, struct key_flags flags,
                     struct error *error)
{
    const char *tcti = flags.tcti;
    bool wants_tpm = tcti || flags.pcrs || flags.pcr_key;

    if (flags.file && wants_tpm)
        return error_set_code(error, EINVAL, "usage",
                              "--dev-root-file keeps the root key out of the TPM, so it does not "
                              "go with --tpm, --pcrs or --pcr-key.");
    if (flags.file || (!wants_tpm && json_text_at(seal, "path")))
        return choose_file(place, flags.file ?: json_text_at(seal, "path"), error);

    if (!tcti) {
        tcti = json_text_at(seal, "tcti") ?: TPM_DEFAULT_TCTI;
        if (json_text_at(seal, "storage_key"))
            place->storage_key = xstrdup(json_text_at(seal, "storage_key"));
    }
    place->tcti = *tcti == '/' ? xasprintf("device:%s", tcti) : xstrdup(tcti);
    return choose_policy(place, seal, flags, error);
}

static int keep_in_file(const char *path, const struct secret *root, struct error *error)
{
    AUTO(secret_free) struct secret *text = keyfile_format_hex(root);
    AUTO(secret_free) struct secret *present = NULL;

    if (access(path, F_OK) < 0) {
        int r = file_create(path, secret_slice(text), 0600);

        return r < 0 ? error_set(error, -r, "cannot make the key file %s: %m", path) : 0;
    }

    int r = keyfile_read_hex(path, &present, error);
    if (r == 0 && !slice_equal(secret_slice(present), secret_slice(root)))
        return error_set(error, EEXIST,
                         "%s holds another key and is left alone; name a new file with "
                         "--dev-root-file",
                         path);
    return r;
}

static void warn_of_unused_pcrs(const json_t *seal)
{
    const char *index;
    json_t *value;

    json_object_foreach(json_object_get(seal, "pcrs"), index, value) {
        if (strspn(json_string_value(value), "0") == json_string_length(value))
            log_warning("nothing was measured into PCR %s on this boot, so it guards nothing",
                        index);
    }
}

int key_place_seal(const struct key_place *place, const struct secret *root, json_t **seal,
                   struct error *error)
{
    int r;

    if (place->file) {
        r = keep_in_file(place->file, root, error);
        if (r == 0)
            *seal = json_pack("{ss,ss}", "type", "file", "path", place->file);
        return r;
    }

    r = tpm_seal(&(struct tpm_target){place->tcti, place->pcrs, place->storage_key,
                                      place->has_signer ? &place->signer : NULL},
                 root, seal, error);
    if (r == 0)
        warn_of_unused_pcrs(*seal);
    if (r < 0 && strcmp(error->code, "no_tpm") == 0) {
        struct error cause = *error;

        return error_set_code(error, -r, cause.code,
                              "%s. Name a TPM with --tpm TCTI or, for development, have `init` or "
                              "`vault recover` keep the root "
                              "key in a file with --dev-root-file FILE.",
                              cause.message);
    }
    return r;
}

char *key_place_describe(const struct key_place *place)
{
    if (place->file)
        return xasprintf("kept in the file %s, which is for development only", place->file);
    return xasprintf("sealed in the TPM at %s against PCR %s%s", place->tcti,
                     tpm_format_pcrs(place->pcrs).text,
                     place->has_signer ? " and a signed PCR 11" : "");
}

json_t *record_new(const struct secret *root, json_t *seal, json_t *recovery)
{
    return json_pack("{si,ss,ss,so,so}", "version", ROOT_RECORD_VERSION, "id", root_id(root).text,
                     "created", clock_format(clock_realtime()).text, "seal", seal, "recovery",
                     recovery);
}

void print_recovery_key(const struct secret *key)
{
    AUTO(secret_free) struct secret *text = recovery_key_format(key);

    printf("\nRecovery key, shown this once. Keep it away from this machine:\n\n    %s%s%s\n\n"
           "After a firmware update, or on a new machine, `tower vault recover` asks for it.\n\n",
           style_on(stdout, STYLE_BOLD), (const char *)text->bytes, style_on(stdout, STYLE_PLAIN));
}
