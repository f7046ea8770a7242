#include "guard/base/company.h"

#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/files/beneath.h"
#include "guard/base/plan.h"

static struct hashmap locked; /* From a folder to the descriptor that holds its lock. */

static int open_folder(const char *path)
{
    return beneath_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
}

void company_join(void)
{
    for (const struct guarded_share *share = plan.shares; share < plan.shares + plan.share_count;
         share++) {
        if (share->reach != REACH_WRITE || hashmap_get(&locked, slice_of(share->path)))
            continue;

        int *fd = NEW(int);
        *fd = open_folder(share->path);
        fcntl(*fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
        hashmap_put(&locked, slice_of(share->path), fd);
    }
}

bool company_at(const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');

        AUTO(free) char *folder = xstrndup(path, end - path);
        const int *own = hashmap_get(&locked, slice_of(folder));
        AUTO(close) int other = own ? -1 : open_folder(folder);
        struct flock lock = {.l_type = F_WRLCK};

        /* Asked through the descriptor that holds it, our own lock does not show. */
        if (fcntl(own ? *own : other, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
            return true;
    }
    return false;
}
