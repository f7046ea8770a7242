#include "cli/home/copies.h"

#include <regex.h>
#include <sys/stat.h>
#include <zlib.h>

#include "cli/home/trail.h"
#include "common/base/memory.h"
#include "common/files/file.h"

#define ORIGINAL_MAX ((size_t)256 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

char *home_read_original(const struct home *home, const char *project, const char *path)
{
    AUTO(buffer_release) struct buffer text = {0};
    AUTO(trail_release) struct trail trail = {0};
    struct stat status;

    if (!path || trail_follow(&trail, path) < 0 ||
        trail_may_be_planted(&trail, home->view, project) || stat(trail.end, &status) < 0 ||
        !S_ISREG(status.st_mode) || file_read(trail.end, ORIGINAL_MAX, &text) < 0)
        return NULL;
    return xstrdup(buffer_string(&text));
}

/* One expression that fits what any of them does. */
static void compile_any(regex_t *compiled, const struct string_list *expressions)
{
    AUTO(buffer_release) struct buffer any = {0};

    for (size_t i = 0; i < expressions->count; i++)
        buffer_printf(&any, "%s(%s)", i ? "|" : "", expressions->items[i]);
    if (regcomp(compiled, buffer_string(&any), REG_EXTENDED | REG_NOSUB) != 0)
        abort();
}

static char *choose_lines(const struct copied_file *copy, char *text)
{
    AUTO(buffer_release) struct buffer chosen = {0};
    regex_t wanted;

    if (slice_starts_with(slice_of(text), SLICE(BYTE_ORDER_MARK)))
        text += strlen(BYTE_ORDER_MARK);
    if (copy->lines.count == 0)
        return xstrdup(text);
    compile_any(&wanted, &copy->lines);
    for (char *line; (line = strsep(&text, "\r\n"));) {
        for (size_t len = strlen(line); len > 0 && strchr(" \t", line[len - 1]);)
            line[--len] = '\0';
        if (*line && regexec(&wanted, line, 0, NULL, 0) == 0)
            buffer_printf(&chosen, "%s\n", line);
    }
    regfree(&wanted);
    return xstrdup(buffer_string(&chosen));
}

static char *with_heading(const char *body)
{
    return xasprintf(
        "# Tower copies this from the real home until it is edited. Checksum %08lx\n%s",
        crc32(0, (const uint8_t *)body, strlen(body)), body);
}

static char *replace_unless_edited(const char *present, const void *body)
{
    const char *line_end = strchr(present, '\n');
    AUTO(free) char *unedited = with_heading(line_end ? line_end + 1 : "");

    if (*present ? strcmp(present, unedited) != 0 : !*(const char *)body)
        return NULL;
    return with_heading(body);
}

void home_copy_settings(struct home *home, const struct shell *shell,
                        const struct home_rules *rules, const char *project)
{
    for (const struct copied_file *copy = rules->copies; copy < rules->copies + rules->copy_count;
         copy++) {
        AUTO(free) char *original = NULL;

        for (size_t i = 0; !original && i < copy->sources.count; i++) {
            AUTO(free) char *path = shell_expand(shell, copy->sources.items[i]);

            original = home_read_original(home, project, path);
        }

        AUTO(free) char *body = original ? choose_lines(copy, original) : xstrdup("");
        home_edit(home, copy->name, replace_unless_edited, body);
    }
}
