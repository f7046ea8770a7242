#include "guard/base/aliases.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"

static struct hashmap originals;

void aliases_note(const char *path, const struct stat *status)
{
    free(hashmap_put(&originals, INODE_KEY(status), xstrdup(path)));
}

char *aliases_take_original(const char *path)
{
    struct stat status;

    if (originals.count == 0 || lstat(path, &status) < 0 || status.st_nlink < 2)
        return NULL;
    return hashmap_remove(&originals, INODE_KEY(&status));
}
