#include "common/host/cgroup.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "common/base/memory.h"
#include "common/files/file.h"

#define MAX_FILE ((size_t)1 << 20)

int cgroup_hierarchy(const char **folder, struct error *error)
{
    static const char *const places[] = {"/sys/fs/cgroup", "/sys/fs/cgroup/unified"};
    struct statfs found;

    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        if (statfs(places[i], &found) == 0 && found.f_type == CGROUP2_SUPER_MAGIC) {
            *folder = places[i];
            return 0;
        }
    }
    return error_set(error, ENOENT,
                     "cgroup v2 is not mounted at /sys/fs/cgroup or /sys/fs/cgroup/unified. Boot "
                     "with systemd.unified_cgroup_hierarchy=1.");
}

/* Each word of the file, with a space on either side. A file that cannot be read has none. */
static const char *read_words(const char *folder, const char *file, struct buffer *words)
{
    AUTO(free) char *path = xasprintf("%s/%s", folder, file);

    buffer_append(words, SLICE(" "));
    file_read(path, MAX_FILE, words);

    char *text = (char *)buffer_string(words);
    for (char *line_end = text; (line_end = strchr(line_end, '\n'));)
        *line_end = ' ';
    return text;
}

static const char *after_word(const char *words, const char *word)
{
    AUTO(free) char *spaced = xasprintf(" %s ", word);
    const char *found = strstr(words, spaced);

    return found ? found + strlen(spaced) : NULL;
}

bool cgroup_lists(const char *folder, const char *file, const char *word)
{
    AUTO(buffer_release) struct buffer words = {0};

    return after_word(read_words(folder, file, &words), word);
}

uint64_t cgroup_number(const char *folder, const char *file, const char *key)
{
    AUTO(buffer_release) struct buffer words = {0};
    const char *text = read_words(folder, file, &words);
    const char *number = key ? after_word(text, key) : text;

    return number ? strtoull(number, NULL, 10) : 0;
}
