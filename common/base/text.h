/* Between bytes, numbers and text. */
#pragma once

#include <jansson.h>

#include "common/base/buffer.h"

DEFINE_AUTO(json_t *, json_decref)

/* Valid, printable UTF-8 passes. Controls, invisible characters and stray bytes become \xNN.
 * Escaping twice changes nothing. */
void text_escape(struct buffer *out, struct slice bytes);

/* As one word of a shell command, and safe to show. It may have been escaped before. */
void text_quote(struct buffer *out, const char *word);

/* As a value or a subsection's name in git's configuration, without the quotes around it. */
void text_escape_for_git(struct buffer *out, struct slice text);

/* A JSON string of the escaped bytes, for text that the runtime chose. */
json_t *text_to_json(struct slice bytes);

/* Compact, with no line end. */
void json_append(struct buffer *out, const json_t *value);

/* A member of an object: NULL or 0 if there is none of that type. */
static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline json_int_t json_number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* Decimal digits only, at most `max`. */
int text_parse_uint(struct slice text, uint64_t max, uint64_t *value);

/* "500ms", "2s", "8h", "1h30m", "30d". A bare number is refused: its unit would be a guess. */
int text_parse_duration(const char *text, uint64_t *usec);

/* "4096", "64KiB", "10MiB", "2GiB", "500MB". */
int text_parse_size(const char *text, uint64_t *bytes);

void hex_encode(struct buffer *out, struct slice bytes);
int hex_decode(struct buffer *out, struct slice text);
void base64_encode(struct buffer *out, struct slice bytes);
int base64_decode(struct buffer *out, struct slice text);

/* Edit distance, for "did you mean". */
size_t text_distance(const char *a, const char *b);
