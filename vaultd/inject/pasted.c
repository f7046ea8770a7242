#include "vaultd/inject/pasted.h"

#include <ctype.h>

#include "common/base/cursor.h"

static bool is_variable_byte(uint8_t byte)
{
    return isupper(byte) || isdigit(byte) || byte == '_';
}

/* In base64, nothing but '=' follows '='. */
static bool is_assignment(struct slice secret)
{
    struct cursor cursor = cursor_of(secret);

    if (cursor_accept(&cursor, SLICE("export ")))
        return true;
    return cursor_span(&cursor, is_variable_byte).len > 0 && cursor_accept(&cursor, SLICE("=")) &&
           cursor.rest.len > 0 && cursor.rest.ptr[0] != '=';
}

static bool is_quoted(struct slice secret)
{
    static const char *const quotes[][2] = {
        {"\"", "\""}, {"'", "'"}, {"`", "`"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};

    for (size_t i = 0; i < ARRAY_LEN(quotes); i++)
        if (slice_starts_with(secret, slice_of(quotes[i][0])) &&
            slice_ends_with(secret, slice_of(quotes[i][1])))
            return true;
    return false;
}

static bool holds_any(struct slice secret, const char *const *characters)
{
    for (; *characters; characters++)
        if (memmem(secret.ptr, secret.len, *characters, strlen(*characters)))
            return true;
    return false;
}

static const char *find_slip(struct slice secret, struct slice header)
{
    if (holds_any(secret, (const char *[]){"\u00a0", "\u202f", NULL}))
        return "holds a no-break space, as text from a web page can";
    if (holds_any(secret, (const char *[]){"\u200b", "\u200c", "\u200d", "\u2060", "\ufeff", NULL}))
        return "holds an invisible character, as text from a web page can";
    if (is_quoted(secret))
        return "is in quotes";
    if (header.len && slice_starts_with_nocase(secret, header) &&
        slice_starts_with(slice_skip(secret, header.len), SLICE(": ")))
        return "starts with the header's name";
    if (slice_starts_with_nocase(secret, SLICE("Bearer ")))
        return "starts with \"Bearer \"";
    return is_assignment(secret) ? "is an assignment, such as `export NAME=KEY`" : NULL;
}

int pasted_check(const json_t *settings, struct slice secret, struct error *error)
{
    /* Several lines are a file, which its injector reads. */
    bool is_line = secret.len && !memchr(secret.ptr, '\n', secret.len);
    const char *slip =
        is_line ? find_slip(secret, slice_of(json_text_at(settings, "header"))) : NULL;

    if (!slip)
        return 0;
    return error_set_code(error, EINVAL, "bad_secret",
                          "the secret %s; give the key alone. Text that must go with it belongs in "
                          "the provider's `inject.format`.",
                          slip);
}
