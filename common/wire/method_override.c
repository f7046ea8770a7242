#include "common/wire/method_override.h"

#include <ctype.h>
#include <openssl/crypto.h>

static bool is_one_of(const struct override_word *word, const char *const *choices)
{
    for (; *choices && word->len <= OVERRIDE_WORD_MAX; choices++)
        if (slice_equal((struct slice){word->letters, word->len}, slice_of(*choices)))
            return true;
    return false;
}

static void take_byte(struct override_scan *scan, uint8_t byte)
{
    struct override_word *word = scan->in_value ? &scan->value : &scan->name;

    if (!scan->in_value)
        scan->plain_name = isalpha(byte) && (scan->plain_name || !scan->begun);
    scan->begun = true;
    if (!isalnum(byte) || word->len > OVERRIDE_WORD_MAX)
        return;
    if (word->len < OVERRIDE_WORD_MAX)
        word->letters[word->len] = (char)toupper(byte);
    word->len++;
}

void override_scan_end(struct override_scan *scan, struct want_list *wants)
{
    static const char *const names[] = {"METHOD",          "HTTPMETHOD",          "XHTTPMETHOD",
                                        "XMETHODOVERRIDE", "XHTTPMETHODOVERRIDE", NULL};
    static const char *const common[] = {"GET", "POST", "PUT", "PATCH", "DELETE", NULL};
    const struct override_word *value = &scan->value;

    /* Some APIs obey a plain `method`, but most mean something else by it: method=card. */
    if (is_one_of(&scan->name, names) && value->len && value->len <= OVERRIDE_WORD_MAX &&
        (!scan->plain_name || is_one_of(value, common)))
        want_list_add(wants, WANT_METHOD, (struct slice){value->letters, value->len});
    *scan = (struct override_scan){0};
}

void override_scan_feed(struct override_scan *scan, struct slice text, struct want_list *wants)
{
    for (size_t i = 0; i < text.len; i++) {
        uint8_t byte = text.ptr[i];

        if (scan->digits_due && isxdigit(byte)) {
            scan->escaped = scan->escaped << 4 | OPENSSL_hexchar2int(byte);
            if (--scan->digits_due == 0)
                take_byte(scan, scan->escaped);
            continue;
        }
        scan->digits_due = byte == '%' ? 2 : 0;
        if (byte == '&' || byte == ';')
            override_scan_end(scan, wants);
        else if (byte == '=' && !scan->in_value)
            scan->in_value = true;
        else if (byte != '%')
            take_byte(scan, byte);
    }
}

void override_in_query(struct slice query, struct want_list *wants)
{
    struct override_scan scan = {0};

    override_scan_feed(&scan, query, wants);
    override_scan_end(&scan, wants);
}

void override_in_field(struct slice name, struct slice value, struct want_list *wants)
{
    struct override_scan scan = {0};

    for (size_t i = 0; i < name.len; i++)
        take_byte(&scan, name.ptr[i]);
    scan.in_value = true;
    for (size_t i = 0; i < value.len && scan.value.len <= OVERRIDE_WORD_MAX; i++)
        take_byte(&scan, value.ptr[i]);
    override_scan_end(&scan, wants);
}
