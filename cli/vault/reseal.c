/* tower vault reseal, recover and rotate. Each prepares the new seal beside the old one, and vaultd
 * then changes over in one transaction, so a kill at any point leaves a vault that opens. */
#include <fcntl.h>
#include <stdio.h>

#include "cli/vault/client.h"
#include "cli/vault/key_place.h"
#include "cli/vault/prompt.h"
#include "cli/vault/recovery.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/keys/keyfile.h"
#include "common/keys/root.h"
#include "common/keys/tpm.h"

#define TPM_FLAG                                                                                   \
    {                                                                                              \
        .name = "tpm", .value = "TCTI", .help = "The TPM to seal in (default: as before)"          \
    }
#define PCRS_FLAG                                                                                  \
    {                                                                                              \
        .name = "pcrs", .value = "LIST", .help = "The PCRs, such as 7+11 (default: as before)"     \
    }
#define PCR_KEY_FLAG                                                                               \
    {                                                                                              \
        .name = "pcr-key", .value = "FILE|none",                                                   \
        .help = "The key that signs PCR 11 (default: as before)"                                   \
    }

struct resealing {
    struct vault_client client;
    int lock;
    json_t *record;      /* As vaultd has it. */
    struct secret *root; /* The key that it names. */
    struct key_place place;
    json_int_t rewrapped;
};

#define CARE_INIT ((struct resealing){.client = VAULT_CLIENT_CLOSED, .lock = -1})

static void auto_care_release(struct resealing *resealing)
{
    auto_close(&resealing->lock);
    vault_close(&resealing->client);
    json_decref(resealing->record);
    secret_free(resealing->root);
    key_place_release(&resealing->place);
}

/* Two of these commands at once could write a root file in the wrong order, so they take turns. */
static int begin(struct resealing *resealing, struct invocation *call)
{
    const char *folder = call->layout.run_of[SERVICE_VAULTD];
    AUTO(json_decref) json_t *answer = NULL;
    int r = vault_connect(&resealing->client, call, false);

    if (r < 0)
        return r;
    resealing->lock = folder_lock(folder);
    if (resealing->lock < 0)
        return error_set(&call->error, -resealing->lock, "cannot lock %s: %m", folder);

    r = vault_call(&resealing->client, "root.record", NULL, &answer);
    resealing->record = json_incref(json_object_get(answer, "record"));
    if (r >= 0 && !resealing->record)
        return error_set(&call->error, ENOKEY, "there is no root key yet; run `tower init`");
    return r;
}

static json_t *seal_of(const struct resealing *resealing)
{
    return json_object_get(resealing->record, "seal");
}

/* Takes over `record`. vaultd may be sealed, so it is first given the present key. */
static int commit(struct resealing *resealing, const struct secret *root, json_t *record,
                  const char *action)
{
    AUTO(free) char *where = key_place_describe(&resealing->place);
    AUTO(json_decref) json_t *next = record;
    AUTO(json_decref) json_t *result = NULL;
    int r =
        vault_call(&resealing->client, "root.unseal",
                   json_pack("{so}", "root", bytes_to_json(secret_slice(resealing->root))), NULL);

    if (r >= 0)
        r = vault_change(&resealing->client, "root.replace",
                         json_pack("{so,sO,ss?,ss*,so}", "root", bytes_to_json(secret_slice(root)),
                                   "record", next, "replaces",
                                   json_text_at(resealing->record, "id"), "action", action,
                                   "subject",
                                   json_sprintf("root key %.16s, %s", root_id(root).text, where)
                                       ?: json_string("root key")),
                         &result);
    if (r < 0)
        return r;

    struct secret *kept = secret_copy(secret_slice(root));
    secret_free(resealing->root);
    resealing->root = kept;
    json_decref(resealing->record);
    resealing->record = TAKE_PTR(next);
    resealing->rewrapped += json_number_at(result, "rewrapped");
    return 0;
}

/* The same root key, under a new seal in `resealing->place`. */
static int move_home(struct resealing *resealing, const char *action)
{
    json_t *seal;
    int r = key_place_seal(&resealing->place, resealing->root, &seal, resealing->client.error);

    if (r < 0)
        return r;

    json_t *record = json_copy(resealing->record);
    json_object_set_new(record, "version", json_integer(ROOT_RECORD_VERSION));
    json_object_set_new(record, "seal", seal);
    return commit(resealing, resealing->root, record, action);
}

static void report(const struct resealing *resealing)
{
    AUTO(free) char *where = key_place_describe(&resealing->place);

    printf("The root key is %s.\n", where);
}

static int run_reseal(struct invocation *call)
{
    AUTO(care_release) struct resealing resealing = CARE_INIT;
    const char *tcti = flag_value(call, "tpm");
    int r = begin(&resealing, call);

    if (r < 0)
        return r;

    AUTO(json_decref) json_t *before = json_incref(resealing.record);
    const char *file = root_file_path(before);
    r = key_place_choose(&resealing.place, seal_of(&resealing),
                         (struct key_flags){!tcti && file ? TPM_DEFAULT_TCTI : tcti, NULL,
                                            flag_value(call, "pcrs"), flag_value(call, "pcr-key")},
                         &call->error);
    if (r >= 0)
        r = root_unseal(resealing.record, (struct root_source){0}, &resealing.root, &call->error);
    if (r >= 0)
        r = move_home(&resealing, "vault.reseal");
    if (r < 0)
        return r;

    report(&resealing);
    if (file)
        printf("%s is no longer read, but it still holds that key. Run `tower vault rotate`, and "
               "delete the file.\n",
               file);
    return 0;
}

COMMAND(vault_reseal) = {
    .name = "vault reseal",
    .group = GROUP_KEYS,
    .summary = "Seal the root key against other PCRs, or move it into a TPM",
    .details =
        "The present seal or file must still open. If it does not, use `tower vault recover`.",
    .example = "sudo tower vault reseal --pcrs 7+11",
    .flags = (const struct flag[]){TPM_FLAG, PCRS_FLAG, PCR_KEY_FLAG, {0}},
    .run = run_reseal,
};

static int read_recovery_key(struct invocation *call, struct secret **key)
{
    AUTO(secret_free) struct secret *text = NULL;

    vault_guard_process();
    int r = read_key_input(flag_value(call, "key-file"), "Recovery key", &text, &call->error);
    return r < 0 ? r : recovery_key_parse(secret_slice(text), key, &call->error);
}

static int run_recover(struct invocation *call)
{
    AUTO(care_release) struct resealing resealing = CARE_INIT;
    AUTO(secret_free) struct secret *key = NULL;
    int r = read_recovery_key(call, &key);

    if (r >= 0)
        r = begin(&resealing, call);
    if (r >= 0)
        r = key_place_choose(
            &resealing.place, seal_of(&resealing),
            (struct key_flags){flag_value(call, "tpm"), flag_value(call, "dev-root-file"),
                               flag_value(call, "pcrs"), flag_value(call, "pcr-key")},
            &call->error);
    if (r >= 0)
        r = recovery_open(json_object_get(resealing.record, "recovery"), key, &resealing.root,
                          &call->error);
    if (r < 0)
        return r;
    if (!root_matches(resealing.record, resealing.root))
        return error_set(&call->error, EBADMSG, "the root record was altered; restore a backup");

    /* The recovery key vouches for whichever TPM is there now. */
    free(TAKE_PTR(resealing.place.storage_key));
    r = move_home(&resealing, "vault.recover");
    if (r < 0)
        return r;
    report(&resealing);
    puts("The vault is open again. The recovery key stays the same.");
    return 0;
}

COMMAND(vault_recover) = {
    .name = "vault recover",
    .group = GROUP_KEYS,
    .summary = "Open a sealed vault with the recovery key, and seal it anew",
    .details = "For after a firmware update, a new TPM or a restore on another machine. It trusts "
               "the machine as it is now, so first be sure why the vault was sealed. The key comes "
               "from --key-file, standard input or a hidden prompt.",
    .example = "sudo tower vault recover",
    .flags =
        (const struct flag[]){
            {.name = "key-file", .value = "FILE", .help = "Read the recovery key here; mode 0600"},
            TPM_FLAG,
            PCRS_FLAG,
            PCR_KEY_FLAG,
            {.name = "dev-root-file", .value = "FILE", .help = "Keep the root key in a new file"},
            {0},
        },
    .run = run_recover,
};

/* The second half of a rotation with a root file: the file catches up, and the bridge goes. */
static int settle_file(struct resealing *resealing)
{
    if (!root_has_bridge(resealing->record))
        return 0;

    AUTO(secret_free) struct secret *text = keyfile_format_hex(resealing->root);
    int r = file_replace(resealing->place.file, secret_slice(text), 0600);
    if (r < 0)
        return error_set(resealing->client.error, -r,
                         "cannot replace %s: %m. The vault works, but the old key still opens it; "
                         "mend that and rotate again.",
                         resealing->place.file);
    return move_home(resealing, NULL);
}

static int seal_successor(struct resealing *resealing, const struct secret *root, json_t **seal)
{
    AUTO(buffer_release) struct buffer bridge = {0};

    if (!resealing->place.file)
        return key_place_seal(&resealing->place, root, seal, resealing->client.error);

    envelope_seal(&bridge, resealing->root, secret_slice(root));
    *seal = json_pack("{ss,ss,so}", "type", "file", "path", resealing->place.file, "bridge",
                      bytes_to_json(buffer_slice(&bridge)));
    return 0;
}

/* The key is shown before it counts, so that there is no moment at which nobody has a valid one. */
static int replace_recovery_key(const struct secret *root, json_t **recovery, struct error *error)
{
    AUTO(secret_free) struct secret *key = secret_random(KEY_SIZE);

    print_recovery_key(key);
    puts("Keep the old one too, until this command says that it has ended.");
    if (fflush(stdout) != 0)
        return error_set(error, errno, "cannot show the recovery key, so nothing was changed: %m");
    *recovery = recovery_new(key, root);
    return 0;
}

static int rotate(struct resealing *resealing, bool new_recovery_key)
{
    AUTO(secret_free) struct secret *root = secret_random(KEY_SIZE);
    AUTO(json_decref) json_t *seal = NULL;
    json_t *recovery = NULL;
    int r = settle_file(resealing); /* After a rotation that was killed. */

    if (r >= 0)
        r = seal_successor(resealing, root, &seal);
    if (r >= 0 && new_recovery_key)
        r = replace_recovery_key(root, &recovery, resealing->client.error);
    else if (r >= 0)
        r = recovery_renew(json_object_get(resealing->record, "recovery"), resealing->root, root,
                           &recovery, resealing->client.error);
    if (r >= 0)
        r = commit(resealing, root, record_new(root, TAKE_PTR(seal), recovery), "vault.rotate");
    return r < 0 ? r : settle_file(resealing);
}

static int run_rotate(struct invocation *call)
{
    AUTO(care_release) struct resealing resealing = CARE_INIT;
    bool new_recovery_key = flag_given(call, "new-recovery-key");
    int r = begin(&resealing, call);

    if (r >= 0)
        r = key_place_choose(&resealing.place, seal_of(&resealing), (struct key_flags){0},
                             &call->error);
    if (r >= 0)
        r = root_unseal(resealing.record, (struct root_source){0}, &resealing.root, &call->error);
    if (r >= 0)
        r = rotate(&resealing, new_recovery_key);
    if (r < 0)
        return r;

    printf("Made a new root key and rewrapped %lld secret%s.\n", resealing.rewrapped,
           resealing.rewrapped == 1 ? "" : "s");
    report(&resealing);
    printf("%s Earlier exports no longer import, so make a new backup.\n",
           new_recovery_key ? "The old recovery key has ended."
                            : "The recovery key stays the same.");
    return 0;
}

COMMAND(vault_rotate) = {
    .name = "vault rotate",
    .group = GROUP_KEYS,
    .summary = "Make a new root key and rewrap every secret under it",
    .details = "The services keep running. A development root file is rewritten in place. Exported "
               "rows, and data keys that other programs keep, stay wrapped under the old root key.",
    .example = "sudo tower vault rotate",
    .flags =
        (const struct flag[]){
            {.name = "new-recovery-key", .help = "Also replace a lost or leaked recovery key"},
            {0},
        },
    .run = run_rotate,
};
