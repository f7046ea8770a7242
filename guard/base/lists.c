#include "guard/base/lists.h"

#include <ctype.h>
#include <fnmatch.h>

#include "common/base/memory.h"

struct row autorun_rows[] = {
#include <list-autorun.h>
    {0}};

struct row secret_rows[] = {
#include <list-secrets.h>
    {0}};

struct row git_file_rows[] = {
#include <list-git-files.h>
    {0}};

struct row git_key_rows[] = {
#include <list-git-keys.h>
    {0}};

bool pattern_matches(const char *pattern, const char *text, int flags)
{
    if (pattern[0] != '*' && tolower(pattern[0]) != tolower((unsigned char)text[0]))
        return false;
    if (pattern[0] == '*' && pattern[1] == '.' && !strchr(pattern + 1, '*') &&
        !strcasestr(text, pattern + 1))
        return false;
    return fnmatch(pattern, text, flags | FNM_CASEFOLD) == 0;
}

static struct row *find(struct row *list, const char *text, int flags)
{
    for (struct row *row = list; row->pattern; row++)
        if (pattern_matches(row->pattern, text, flags))
            return row;
    return NULL;
}

struct row *list_find_path(struct row *list, const char *path)
{
    return find(list, path, FNM_PATHNAME | FNM_LEADING_DIR);
}

struct row *list_find_name(struct row *list, const char *name)
{
    return find(list, name, 0);
}

bool row_accepts(struct row *row, struct slice text)
{
    if (!*row->expression)
        return true;
    if (!row->compiled) {
        AUTO(free) char *whole = xasprintf("^(%s)$", row->expression);

        row->compiled = NEW(regex_t);
        if (regcomp(row->compiled, whole, REG_EXTENDED | REG_NOSUB) != 0)
            abort();
    }
    for (struct slice line; text.len;) {
        slice_cut(text, '\n', &line, &text);

        AUTO(free) char *copy = xstrndup(line.ptr, line.len);
        if (strlen(copy) != line.len || regexec(row->compiled, copy, 0, NULL, 0) != 0)
            return false;
    }
    return true;
}
