/* Reads JSON (RFC 8259) as it streams by, a token at a time, in bounded memory.
 *
 * A strict reader is for what the runtime sends. It refuses all that two parsers could read in
 * different ways: bad UTF-8, a repeated key, anything behind the document. Without `strict` it is
 * for replies, in which nothing that a model writes may keep it from the figures. */
#pragma once

#include "gateway/json/key_set.h"

#define JSON_DEPTH_MAX 256
#define JSON_TEXT_MAX 512

enum json_token {
    JSON_TOKEN_NONE, /* The input is used up, or `fault` is set. */
    JSON_TOKEN_OBJECT,
    JSON_TOKEN_ARRAY,
    JSON_TOKEN_OBJECT_END,
    JSON_TOKEN_ARRAY_END,
    JSON_TOKEN_KEY,
    JSON_TOKEN_STRING,
    JSON_TOKEN_WORD, /* A number, true, false or null. */
};

/* Zeroed, it is at the start of a document, which is an object or an array. */
struct json_reader {
    bool strict;
    bool many;         /* Documents may follow one another. */
    bool drops_text;   /* Of string values, only `len` is wanted. It may change between tokens. */
    const char *fault; /* Static text. */
    uint16_t depth;    /* The containers that are open. */
    uint64_t len;      /* Of the last key, string or word, with escapes decoded. */

    uint8_t expects, within;
    bool in_key;
    uint8_t bytes_due, lowest, highest; /* Of a \u escape, or of a UTF-8 character. */
    uint16_t unit, high_surrogate;
    uint32_t buried; /* Containers below JSON_DEPTH_MAX, which a lenient reader passes over. */
    uint64_t hash;
    struct key_set keys;
    uint8_t is_object[JSON_DEPTH_MAX / 8];
    char text[JSON_TEXT_MAX];
};

/* Takes bytes off `input`, up to the end of the next token. */
enum json_token json_read(struct json_reader *reader, struct slice *input);

/* The last key, string or word, cut at JSON_TEXT_MAX. A lone surrogate becomes U+FFFD. */
static inline struct slice json_reader_text(const struct json_reader *reader)
{
    return (struct slice){reader->text, reader->len < JSON_TEXT_MAX ? reader->len : JSON_TEXT_MAX};
}

bool json_reader_in_array(const struct json_reader *reader);

/* Forgets the document and any fault, and keeps the settings. */
void json_reader_restart(struct json_reader *reader);

void json_reader_release(struct json_reader *reader);
