#include "gateway/dns/message.h"

#include <ctype.h>

#include "common/base/cursor.h"

#define FLAG_RESPONSE 0x8000
#define FLAG_OPCODE 0x7800
#define FLAG_AUTHORITATIVE 0x0400
#define FLAG_RECURSION_DESIRED 0x0100
#define FLAG_RECURSION_AVAILABLE 0x0080

#define CLASS_INTERNET 1
#define LABEL_MAX 63
#define POINTER_TO_QUESTION 0xc00c

/* Short, so that a client soon asks again for a name whose stand-in has gone. */
#define TTL_SECONDS 5

/* A first name has nothing before it to point at, so a pointer counts as a label that is too long.
 */
static bool take_name(struct cursor *in, char name[static HOST_MAX + 1])
{
    size_t len = 0;

    for (struct slice label; (label = cursor_sized(in, 1)).len;) {
        if (label.len > LABEL_MAX || len + (len > 0) + label.len > HOST_MAX) /* Section 2.3.4 */
            return false;
        if (len)
            name[len++] = '.';
        for (size_t i = 0; i < label.len; i++) {
            uint8_t byte = label.ptr[i];

            name[len++] = isalnum(byte) || byte == '-' || byte == '_' ? (char)tolower(byte) : '?';
        }
    }
    return !in->failed;
}

int dns_query_read(struct slice message, struct dns_query *query)
{
    struct cursor in = cursor_of(message);

    *query = (struct dns_query){.id = cursor_uint(&in, 2)};
    query->flags = cursor_uint(&in, 2);

    unsigned questions = cursor_uint(&in, 2);

    cursor_take(&in, 6);
    if (in.failed ||
        query->flags & FLAG_RESPONSE) /* An answer to an answer could go on for ever. */
        return -EBADMSG;
    if (query->flags & FLAG_OPCODE)
        return DNS_NOT_IMPLEMENTED;

    struct slice start = in.rest;

    if (questions != 1 || !take_name(&in, query->name)) /* RFC 9619 */
        return DNS_FORMAT_ERROR;
    query->type = cursor_uint(&in, 2);

    unsigned class = cursor_uint(&in, 2);

    if (in.failed)
        return DNS_FORMAT_ERROR;
    query->question = slice_head(start, start.len - in.rest.len);
    return class == CLASS_INTERNET ? DNS_NO_ERROR : DNS_NOT_IMPLEMENTED;
}

void dns_answer_write(struct buffer *out, const struct dns_query *query, enum dns_code code,
                      const struct in6_addr *address)
{
    bool is_v4 = address && IN6_IS_ADDR_V4MAPPED(address);
    bool has_record = address && query->type == (is_v4 ? DNS_TYPE_A : DNS_TYPE_AAAA);

    buffer_append_uint(out, query->id, 2);
    buffer_append_uint(out,
                       FLAG_RESPONSE | FLAG_AUTHORITATIVE | FLAG_RECURSION_AVAILABLE | code |
                           (query->flags & (FLAG_OPCODE | FLAG_RECURSION_DESIRED)),
                       2);
    buffer_append_uint(out, query->question.len > 0, 2);
    buffer_append_uint(out, has_record, 2);
    buffer_append_uint(out, 0, 4);
    buffer_append(out, query->question);
    if (!has_record)
        return;
    buffer_append_uint(out, POINTER_TO_QUESTION, 2);
    buffer_append_uint(out, query->type, 2);
    buffer_append_uint(out, CLASS_INTERNET, 2);
    buffer_append_uint(out, TTL_SECONDS, 4);
    buffer_append_sized(out, slice_skip(BYTES_OF(address->s6_addr), is_v4 ? 12 : 0), 2);
}
