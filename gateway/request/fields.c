#include "gateway/request/fields.h"

void field_write(struct buffer *out, struct slice name, struct slice value)
{
    size_t len = name.len + value.len + strlen(": \r\n");
    char *at = buffer_reserve(out, len);

    at = mempcpy(at, name.ptr, name.len);
    *at++ = ':';
    *at++ = ' ';
    at = mempcpy(at, value.ptr, value.len);
    *at++ = '\r';
    *at = '\n';
    buffer_commit(out, len);
}

/* printf() would cost more than all the rest of a head. */
void field_write_number(struct buffer *out, uint64_t number)
{
    char digits[20];
    size_t start = sizeof(digits);

    do
        digits[--start] = (char)('0' + number % 10);
    while (number /= 10);
    buffer_append(out, (struct slice){digits + start, sizeof(digits) - start});
}

void field_write_framing(struct buffer *out, enum http_framing framing, uint64_t length)
{
    if (framing == FRAMING_CHUNKED) {
        buffer_append(out, SLICE("Transfer-Encoding: chunked\r\n"));
    } else if (framing == FRAMING_LENGTH) {
        buffer_append(out, SLICE("Content-Length: "));
        field_write_number(out, length);
        buffer_append(out, SLICE("\r\n"));
    }
}
