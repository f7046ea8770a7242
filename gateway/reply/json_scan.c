#include "gateway/reply/json_scan.h"

enum state { BETWEEN, IN_STRING, IN_ESCAPE, IN_SCALAR };

#define WORD_UNREADABLE UINT8_MAX /* As `word_len`: too long to be of interest. */

struct scan {
    struct json_scanner *scanner;
    const struct json_listener *listener;
    void *context;
};

static void extend_word(struct json_scanner *scanner, struct slice more)
{
    if (scanner->word_len + more.len > JSON_SCAN_WORD_MAX) {
        scanner->word_len = WORD_UNREADABLE;
        return;
    }
    memcpy(scanner->word + scanner->word_len, more.ptr, more.len);
    scanner->word_len += more.len;
}

static struct slice word_of(const struct json_scanner *scanner)
{
    return (struct slice){scanner->word,
                          scanner->word_len == WORD_UNREADABLE ? 0 : scanner->word_len};
}

/* The innermost step of the path; NULL outside any container, or below the depth that is kept. */
static uint8_t *innermost(struct json_scanner *scanner)
{
    return scanner->depth >= 1 && scanner->depth <= JSON_SCAN_DEPTH
               ? &scanner->path[scanner->depth - 1]
               : NULL;
}

static uint8_t look_up(const struct json_listener *listener, struct slice key)
{
    for (size_t i = 0; i < listener->key_count; i++)
        if (slice_equal(key, listener->keys[i]))
            return i;
    return JSON_OTHER_KEY;
}

/* Each scan_*() takes bytes off `input`, and gives what is left. */

static struct slice scan_string(const struct scan *scan, struct slice input)
{
    struct json_scanner *scanner = scan->scanner;
    struct slice text, rest;
    bool quoted = slice_cut(input, '"', &text, &rest);
    size_t backslashes = 0;

    /* Only the backslashes just before a byte decide whether it is escaped. */
    while (backslashes < text.len && text.ptr[text.len - 1 - backslashes] == '\\')
        backslashes++;
    if (scanner->expects_key)
        extend_word(scanner, text);

    if (backslashes % 2) {
        scanner->state = quoted ? IN_STRING : IN_ESCAPE;
    } else if (quoted) {
        if (scanner->expects_key)
            scanner->path[scanner->depth - 1] = look_up(scan->listener, word_of(scanner));
        scanner->expects_key = false;
        scanner->state = BETWEEN;
    }
    return rest;
}

static bool is_scalar_byte(uint8_t byte)
{
    return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || byte == '-' ||
           byte == '+' || byte == '.' || byte == 'E';
}

static struct slice scan_scalar(const struct scan *scan, struct slice input)
{
    struct json_scanner *scanner = scan->scanner;
    size_t len = 0;

    while (len < input.len && is_scalar_byte(input.ptr[len]))
        len++;
    extend_word(scanner, slice_head(input, len));
    if (len < input.len) {
        scan->listener->scalar(scan->context, scanner->path, scanner->depth, word_of(scanner));
        scanner->state = BETWEEN;
    }
    return slice_skip(input, len);
}

static struct slice scan_between(struct json_scanner *scanner, struct slice input)
{
    char byte = input.ptr[0];
    uint8_t *step = innermost(scanner);

    switch (byte) {
    case '{':
    case '[':
        scanner->depth++;
        step = innermost(scanner);
        if (step)
            *step = byte == '[' ? JSON_IN_ARRAY : JSON_OTHER_KEY;
        scanner->expects_key = step && byte == '{';
        break;
    case '}':
    case ']':
        scanner->depth -= scanner->depth > 0;
        scanner->expects_key = false;
        break;
    case ',':
        scanner->expects_key = step && *step != JSON_IN_ARRAY;
        break;
    case '"':
        scanner->state = IN_STRING;
        scanner->word_len = 0;
        break;
    default:
        if (step && *step < JSON_OTHER_KEY && is_scalar_byte(byte)) {
            scanner->state = IN_SCALAR;
            scanner->word_len = 0;
            return input;
        }
    }
    return slice_skip(input, 1);
}

void json_scan(struct json_scanner *scanner, struct slice input,
               const struct json_listener *listener, void *context)
{
    const struct scan scan = {scanner, listener, context};

    while (input.len) {
        switch ((enum state)scanner->state) {
        case BETWEEN:
            input = scan_between(scanner, input);
            break;
        case IN_STRING:
            input = scan_string(&scan, input);
            break;
        case IN_ESCAPE:
            scanner->state = IN_STRING;
            input = slice_skip(input, 1);
            break;
        case IN_SCALAR:
            input = scan_scalar(&scan, input);
            break;
        }
    }
}
