/* SQLite's own file layer, changed in two respects:
 *
 * - A relative path stays relative, since the governor may not be allowed to cross the folders
 *   above its own.
 * - A commit goes to the write-ahead log in one write, rather than two for each page. This needs
 *   `PRAGMA cache_spill = OFF`, under which SQLite writes frames only to commit. */
#pragma once

#define SQLITE_VFS_NAME "tower"

void sqlite_vfs_register(void);
