#include "common/base/text.h"

#include <ctype.h>
#include <limits.h>
#include <locale.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <pthread.h>
#include <wchar.h>
#include <wctype.h>

#include "common/base/clock.h"
#include "common/base/cursor.h"
#include "common/base/memory.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/:@+"

static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* These count as printable, but reorder the text around them or show as nothing. A whole message
 * can be written in tags or variation selectors, which whoever approves a body would not see. */
static bool is_invisible(wchar_t c)
{
    static const wchar_t ranges[][2] = {
        {0x00ad, 0x00ad},   {0x034f, 0x034f}, {0x061c, 0x061c},   {0x115f, 0x1160},
        {0x17b4, 0x17b5},   {0x180b, 0x180f}, {0x200b, 0x200f},   {0x202a, 0x202e},
        {0x2060, 0x206f},   {0x3164, 0x3164}, {0xfe00, 0xfe0f},   {0xfeff, 0xfeff},
        {0xffa0, 0xffa0},   {0xfff0, 0xfffb}, {0x1bca0, 0x1bca3}, {0x1d173, 0x1d17a},
        {0xe0000, 0xe0fff},
    };

    for (size_t i = 0; i < ARRAY_LEN(ranges); i++)
        if (c >= ranges[i][0] && c <= ranges[i][1])
            return true;
    return false;
}

/* The length of the first character if it is safe to show, else 0. */
static size_t printable_len(struct slice bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint8_t first = bytes.ptr[0];
    wchar_t c;

    if (first < 0x80)
        return first >= ' ' && first != 0x7f;

    pthread_once(&once, load_utf8);
    locale_t previous = uselocale(utf8);
    size_t len = mbrtowc(&c, bytes.ptr, bytes.len, &(mbstate_t){0});
    bool printable = len <= bytes.len && iswprint(c) && !is_invisible(c);
    uselocale(previous);
    return printable ? len : 0;
}

void text_escape(struct buffer *out, struct slice bytes)
{
    while (bytes.len > 0) {
        size_t len = printable_len(bytes);

        if (len > 0)
            buffer_append(out, slice_head(bytes, len));
        else
            buffer_printf(out, "\\x%02x", (uint8_t)bytes.ptr[0]);
        bytes = slice_skip(bytes, len > 0 ? len : 1);
    }
}

/* Whether the text starts with what text_escape() makes of a byte. A name that only spells out
 * `\x2f` must not turn into a slash. */
static bool is_escaped_byte(const char *text)
{
    if (text[0] != '\\' || text[1] != 'x' || strspn(text + 2, "0123456789abcdef") < 2)
        return false;

    long byte = strtol((char[]){text[2], text[3], '\0'}, NULL, 16);
    return byte != 0 && (byte < ' ' || byte > '~');
}

void text_quote(struct buffer *out, const char *word)
{
    AUTO(buffer_release) struct buffer escaped = {0};
    bool has_bytes = false;

    if (*word && !word[strspn(word, SHELL_SAFE)]) {
        buffer_append(out, slice_of(word));
        return;
    }
    text_escape(&escaped, slice_of(word));
    for (const char *c = buffer_string(&escaped); *c; c++)
        has_bytes |= is_escaped_byte(c);

    /* No quote is left inside $'...', so a shell that lacks that form still reads one word. */
    buffer_append(out, has_bytes ? SLICE("$'") : SLICE("'"));
    for (const char *c = buffer_string(&escaped); *c; c++) {
        if (has_bytes && (*c == '\'' || (*c == '\\' && !is_escaped_byte(c))))
            buffer_printf(out, "\\x%02x", *c);
        else
            buffer_append(out, *c == '\'' ? SLICE("'\\''") : (struct slice){c, 1});
    }
    buffer_append(out, SLICE("'"));
}

json_t *text_to_json(struct slice bytes)
{
    AUTO(buffer_release) struct buffer escaped = {0};

    text_escape(&escaped, bytes);
    return json_string(buffer_string(&escaped));
}

static int append_piece(const char *bytes, size_t len, void *out)
{
    buffer_append(out, (struct slice){bytes, len});
    return 0;
}

void json_append(struct buffer *out, const json_t *value)
{
    json_dump_callback(value, append_piece, out, JSON_COMPACT | JSON_ENCODE_ANY);
}

int text_parse_uint(struct slice text, uint64_t max, uint64_t *value)
{
    uint64_t total = 0;

    if (text.len == 0)
        return -EINVAL;
    for (size_t i = 0; i < text.len; i++) {
        if (!isdigit((uint8_t)text.ptr[i]))
            return -EINVAL;
        if (__builtin_mul_overflow(total, 10, &total) ||
            __builtin_add_overflow(total, text.ptr[i] - '0', &total) || total > max)
            return -ERANGE;
    }
    *value = total;
    return 0;
}

struct unit {
    const char *name;
    uint64_t scale;
};

static bool is_digit(uint8_t c)
{
    return isdigit(c);
}

static bool is_letter(uint8_t c)
{
    return isalpha(c);
}

/* Adds the next "NUMBER UNIT" to `total`, which stays within a signed 64-bit integer. */
static int add_quantity(struct cursor *cursor, const struct unit *units, uint64_t *total)
{
    uint64_t number;
    int r = text_parse_uint(cursor_span(cursor, is_digit), INT64_MAX, &number);

    if (r < 0)
        return r;
    cursor_accept(cursor, SLICE(" "));
    struct slice name = cursor_span(cursor, is_letter);
    cursor_accept(cursor, SLICE(" "));

    for (; units->name; units++) {
        if (!slice_equal_nocase(name, slice_of(units->name)))
            continue;
        if (number > (INT64_MAX / 2 - *total) / units->scale)
            return -ERANGE;
        *total += number * units->scale;
        return 0;
    }
    return -EINVAL;
}

int text_parse_duration(const char *text, uint64_t *usec)
{
    static const struct unit units[] = {
        {"ms", MSEC}, {"s", SECOND}, {"m", MINUTE}, {"min", MINUTE}, {"h", HOUR}, {"d", DAY}, {0}};
    struct cursor cursor = cursor_of(slice_of(text));
    uint64_t total = 0;

    /* To some "M" is a month. */
    if (strchr(text, 'M'))
        return -EINVAL;
    do {
        int r = add_quantity(&cursor, units, &total);
        if (r < 0)
            return r;
    } while (!cursor_finished(&cursor));
    *usec = total;
    return 0;
}

int text_parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},
                                        {"B", 1},
                                        {"KiB", 1 << 10},
                                        {"MiB", 1 << 20},
                                        {"GiB", 1 << 30},
                                        {"KB", 1000},
                                        {"TiB", 1LL << 40},
                                        {"MB", 1000000},
                                        {"GB", 1000000000},
                                        {"TB", 1000000000000},
                                        {0}};
    struct cursor cursor = cursor_of(slice_of(text));
    uint64_t total = 0;
    int r = add_quantity(&cursor, units, &total);

    if (r < 0)
        return r;
    if (!cursor_finished(&cursor))
        return -EINVAL;
    *bytes = total;
    return 0;
}

void hex_encode(struct buffer *out, struct slice bytes)
{
    static const char digits[] = "0123456789abcdef";
    char *at = buffer_reserve(out, 2 * bytes.len);

    for (size_t i = 0; i < bytes.len; i++) {
        *at++ = digits[(uint8_t)bytes.ptr[i] >> 4];
        *at++ = digits[bytes.ptr[i] & 0xf];
    }
    buffer_commit(out, 2 * bytes.len);
}

int hex_decode(struct buffer *out, struct slice text)
{
    char *at = buffer_reserve(out, text.len / 2);

    if (text.len % 2 != 0)
        return -EINVAL;
    for (size_t i = 0; i < text.len; i += 2) {
        int high = OPENSSL_hexchar2int(text.ptr[i]);
        int low = OPENSSL_hexchar2int(text.ptr[i + 1]);

        if (high < 0 || low < 0)
            return -EINVAL;
        *at++ = (char)(high << 4 | low);
    }
    buffer_commit(out, text.len / 2);
    return 0;
}

void base64_encode(struct buffer *out, struct slice bytes)
{
    uint8_t *at = (uint8_t *)buffer_reserve(out, (bytes.len + 2) / 3 * 4 + 1);

    buffer_commit(out, EVP_EncodeBlock(at, (const uint8_t *)bytes.ptr, (int)bytes.len));
}

static bool is_base64(uint8_t c)
{
    return isalnum(c) || c == '+' || c == '/';
}

int base64_decode(struct buffer *out, struct slice text)
{
    struct cursor cursor = cursor_of(text);
    size_t padding = 0;

    /* OpenSSL takes "=" anywhere, and counts it as data. */
    cursor_span(&cursor, is_base64);
    while (padding < 2 && cursor_accept(&cursor, SLICE("=")))
        padding++;
    if (!cursor_finished(&cursor) || text.len % 4 != 0 || text.len > INT_MAX)
        return -EINVAL;
    if (text.len == 0)
        return 0;

    uint8_t *at = (uint8_t *)buffer_reserve(out, text.len / 4 * 3);
    int len = EVP_DecodeBlock(at, (const uint8_t *)text.ptr, (int)text.len);
    if (len < 0)
        return -EINVAL;
    buffer_commit(out, len - padding);
    return 0;
}

size_t text_distance(const char *a, const char *b)
{
    size_t b_len = strlen(b);
    AUTO(free) size_t *row = xcalloc(b_len + 1, sizeof(*row));

    for (size_t j = 0; j <= b_len; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;

        for (size_t j = 1; j <= b_len; j++) {
            size_t replace = diagonal + (tolower((uint8_t)*a) != tolower((uint8_t)b[j - 1]));
            size_t gap = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);

            diagonal = row[j];
            row[j] = replace < gap ? replace : gap;
        }
    }
    return row[b_len];
}

void text_escape_for_git(struct buffer *out, struct slice text)
{
    for (const char *c = text.ptr; c < text.ptr + text.len; c++)
        if (*c == '\n')
            buffer_printf(out, "\\n");
        else
            buffer_printf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
}
