#include "governor/store/sqlite_vfs.h"

#include <sqlite3.h>
#include <stdio.h>

static int keep_path(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    (void)vfs;
    return snprintf(out, size, "%s", path) < size ? SQLITE_OK : SQLITE_CANTOPEN;
}

void sqlite_vfs_register(void)
{
    static sqlite3_vfs vfs;

    vfs = *sqlite3_vfs_find("unix");
    vfs.zName = SQLITE_VFS_NAME;
    vfs.xFullPathname = keep_path;
    sqlite3_vfs_register(&vfs, 0);
}
