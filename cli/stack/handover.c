#include "cli/stack/handover.h"

#include "cli/vault/stage.h"
#include "common/base/memory.h"
#include "common/keys/keyfile.h"

int handover_add(struct key_handover *handover, struct slice key, uid_t uid, const char **staged,
                 struct error *error)
{
    char *path = NULL;
    int r = key_stage("key", key, uid, &path, error);

    if (r == 0)
        *staged = *ARRAY_PUSH(handover->files, handover->count) = path;
    return r;
}

int handover_add_file(struct key_handover *handover, const char *path, uid_t uid,
                      const char **staged, struct error *error)
{
    AUTO(secret_free) struct secret *key = NULL;
    int r = keyfile_read(path, &key, error);

    return r != 0 ? r : handover_add(handover, secret_slice(key), uid, staged, error);
}

void handover_release(struct key_handover *handover)
{
    for (size_t i = 0; i < handover->count; i++) {
        unlink(handover->files[i]); /* First, or unstaging would empty it under the container. */
        key_unstage(handover->files[i]);
        free(handover->files[i]);
    }
    free(handover->files);
    *handover = (struct key_handover){0};
}
