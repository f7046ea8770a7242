#include "gateway/reply/mask.h"

#include <openssl/evp.h>
#include <sys/param.h>

#include "common/base/memory.h"
#include "common/base/secret.h"

/* A shorter run of base64 would turn up by chance in large binary replies. */
#define BASE64_FORM_MIN 8
#define BASE64_ALIGNMENTS 3

/* The ways in which servers escape text that they echo. */
static const struct escaping {
    const char *spared; /* Bytes other than letters and digits that stay. */
    const char *digits;
    bool plus_for_space;
    const char *backslashed;
} escapings[] = {
    {.spared = "-._~", .digits = "0123456789ABCDEF"}, /* RFC 3986 §2.1 */
    {.spared = "-._~", .digits = "0123456789abcdef"},
    {.spared = "-._~/", .digits = "0123456789ABCDEF"},     /* Within a path. */
    {.spared = "-._~!'()*", .digits = "0123456789ABCDEF"}, /* encodeURIComponent() */
    {.spared = "-._~", .digits = "0123456789ABCDEF", .plus_for_space = true}, /* A form. */
    {.backslashed = "\"\\"},                                                  /* RFC 8259 §7 */
    {.backslashed = "\"\\/"},
};

#define FORMS_PER_CREDENTIAL (1 + ARRAY_LEN(escapings) + BASE64_ALIGNMENTS)

static bool is_alphanumeric(uint8_t byte)
{
    return (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

static bool needs_no_escape(struct slice credential)
{
    for (size_t i = 0; i < credential.len; i++) {
        char byte = credential.ptr[i];

        if (!is_alphanumeric(byte) && byte != '-' && byte != '_' && byte != '.')
            return false;
    }
    return true;
}

/* Keeps the `len` bytes at `text` unless a form has them already. Gives where the next one goes. */
static char *keep(struct mask *mask, char *text, size_t len)
{
    struct slice form = {text, len};

    for (size_t i = 0; i < mask->count; i++)
        if (slice_equal(mask->forms[i], form))
            return text;
    mask->forms[mask->count++] = form;
    mask->shortest = MIN(mask->shortest, len);
    return text + len;
}

static size_t escape(char *out, struct slice credential, const struct escaping *how)
{
    size_t len = 0;

    for (size_t i = 0; i < credential.len; i++) {
        uint8_t byte = credential.ptr[i];

        if (how->backslashed) {
            if (byte && strchr(how->backslashed, byte))
                out[len++] = '\\';
            out[len++] = byte;
        } else if (is_alphanumeric(byte) || (byte && strchr(how->spared, byte))) {
            out[len++] = byte;
        } else if (byte == ' ' && how->plus_for_space) {
            out[len++] = '+';
        } else {
            out[len++] = '%';
            out[len++] = how->digits[byte >> 4];
            out[len++] = how->digits[byte & 0xf];
        }
    }
    return len;
}

/* The characters of base64 that the credential alone decides, when `offset` bytes of a group come
 * before it. So it is caught whatever surrounds it, such as the user's name in "Basic". */
static size_t within_base64(char *out, struct slice credential, size_t offset)
{
    size_t first = (offset * 8 + 5) / 6, end = (offset + credential.len) * 8 / 6;
    struct slice start = slice_head(credential, 3 - offset);
    struct slice rest = slice_skip(credential, start.len);
    uint8_t group[3] = {0};

    memcpy(group + offset, start.ptr, start.len);
    EVP_EncodeBlock((uint8_t *)out, group, sizeof(group));
    EVP_EncodeBlock((uint8_t *)out + 4, (const uint8_t *)rest.ptr, rest.len);
    memmove(out, out + first, end - first);
    return end - first;
}

static size_t room_for(struct slice credential)
{
    size_t escaped = needs_no_escape(credential) ? 0 : 3 * credential.len;
    size_t base64 = (credential.len / 3 + 2) * 4 + 1;

    return credential.len + ARRAY_LEN(escapings) * escaped + BASE64_ALIGNMENTS * base64;
}

static char *add_forms(struct mask *mask, char *next, struct slice credential)
{
    memcpy(next, credential.ptr, credential.len);
    next = keep(mask, next, credential.len);

    if (!needs_no_escape(credential))
        for (size_t i = 0; i < ARRAY_LEN(escapings); i++)
            next = keep(mask, next, escape(next, credential, &escapings[i]));

    for (size_t offset = 0; offset < BASE64_ALIGNMENTS; offset++) {
        size_t len = within_base64(next, credential, offset);

        if (len >= BASE64_FORM_MIN)
            next = keep(mask, next, len);
    }
    return next;
}

struct mask *mask_new(const struct slice *credentials, size_t count)
{
    struct mask *mask =
        xmalloc(sizeof(*mask) + count * FORMS_PER_CREDENTIAL * sizeof(mask->forms[0]));
    size_t room = 0;

    for (size_t i = 0; i < count; i++)
        room += room_for(credentials[i]);
    *mask = (struct mask){.references = 1, .storage = secret_new(room), .shortest = INT_MAX};

    char *next = (char *)mask->storage->bytes;
    for (size_t i = 0; i < count; i++)
        if (credentials[i].len)
            next = add_forms(mask, next, credentials[i]);
    return mask;
}

struct mask *mask_ref(struct mask *mask)
{
    if (mask)
        mask->references++;
    return mask;
}

void mask_unref(struct mask *mask)
{
    if (!mask || --mask->references)
        return;
    secret_free(mask->storage);
    free(mask);
}
