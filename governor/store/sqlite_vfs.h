/* SQLite's own file layer, changed in one respect: a relative path stays relative, since the
 * governor may not be allowed to cross the folders above its own. */
#pragma once

#define SQLITE_VFS_NAME "tower"

void sqlite_vfs_register(void);
