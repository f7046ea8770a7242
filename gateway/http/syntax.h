/* The character classes of RFC 9110 §5, shared by the parsers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/slice.h"

#define HTTP_CRLF SLICE("\r\n")

extern const bool http_token_bytes[256];

static inline bool is_token_byte(uint8_t byte)
{
    return http_token_bytes[byte];
}

static inline bool is_blank(uint8_t byte)
{
    return byte == ' ' || byte == '\t';
}

/* What a field value or a reason phrase may hold. */
static inline bool is_text_byte(uint8_t byte)
{
    return byte == '\t' || (byte >= ' ' && byte != 0x7f);
}
