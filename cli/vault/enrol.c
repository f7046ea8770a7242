#include "cli/vault/enrol.h"

#include <stdio.h>

#include "cli/vault/client.h"
#include "cli/vault/recovery.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "common/keys/keyfile.h"
#include "common/keys/root.h"

static int refuse_if_enrolled(struct invocation *call)
{
    AUTO(vault_close) struct vault_client client = VAULT_CLIENT_CLOSED;
    AUTO(json_decref) json_t *answer = NULL;
    int r = vault_connect(&client, call, true);

    if (r >= 0)
        r = vault_call(&client, "root.record", NULL, &answer);
    if (r == 0 && json_object_get(answer, "record"))
        return error_set(&call->error, EEXIST,
                         "%s already holds a root key, which init never overwrites. To use that "
                         "vault, put its tower.yaml back; to start afresh, move the folder away.",
                         call->layout.state_of[SERVICE_VAULTD]);
    return r;
}

static int store_root(struct invocation *call, const struct secret *root, json_t *record)
{
    AUTO(vault_close) struct vault_client client = VAULT_CLIENT_CLOSED;
    int r = vault_connect(&client, call, true);

    if (r < 0)
        return r;
    return vault_change(&client, "root.replace",
                        json_pack("{so,sO,ss,so}", "root", bytes_to_json(secret_slice(root)),
                                  "record", record, "action", "init", "subject",
                                  text_to_json(slice_of(call->layout.config))),
                        NULL);
}

static int enrol_in(struct invocation *call, const struct key_place *place, bool file_exists)
{
    AUTO(secret_free) struct secret *root = file_exists ? NULL : secret_random(KEY_SIZE);
    AUTO(secret_free) struct secret *recovery_key = secret_random(KEY_SIZE);
    json_t *seal = NULL;
    int r = file_exists ? keyfile_read_hex(place->file, &root, &call->error) : 0;

    if (r >= 0)
        r = key_place_seal(place, root, &seal, &call->error);
    if (r < 0)
        return r;

    AUTO(json_decref) json_t *record = record_new(root, seal, recovery_new(recovery_key, root));
    r = store_root(call, root, record);
    if (r < 0) {
        /* A vaultd that died may have stored the record first. */
        if (place->file && !file_exists && r != -ECONNRESET)
            unlink(place->file);
        return r;
    }

    AUTO(free) char *where = key_place_describe(place);
    printf("The root key is %s.\n", where);
    print_recovery_key(recovery_key);
    return 0;
}

int vault_enrol(struct invocation *call, struct key_flags flags)
{
    AUTO(key_place_release) struct key_place place = {0};
    AUTO(free) char *database = vault_database_path(&call->layout);
    bool database_exists = access(database, F_OK) == 0;
    int r = key_place_choose(&place, NULL, flags, &call->error);

    vault_guard_process();
    if (r == 0 && database_exists)
        r = refuse_if_enrolled(call);
    return r < 0 ? r : enrol_in(call, &place, place.file && access(place.file, F_OK) == 0);
}

static char *read_source(const struct layout *layout, const char *key)
{
    AUTO(free) char *path = vault_source_path(layout);
    AUTO(json_decref) json_t *source = json_load_file(path, 0, NULL);
    const char *value = json_text_at(source, key);

    return value ? xstrdup(value) : NULL;
}

char *vault_dev_root_file(const struct layout *layout)
{
    return read_source(layout, "path");
}

char *vault_tcti(const struct layout *layout)
{
    return read_source(layout, "tcti");
}
