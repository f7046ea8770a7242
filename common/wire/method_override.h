/* Many servers take the method from a field of the query or of a form, such as `_method`. */
#pragma once

#include "common/wire/want.h"

#define OVERRIDE_WORD_MAX 24

/* The letters and digits of a name or a value, in upper case. Servers differ on the rest. */
struct override_word {
    uint8_t len; /* Above OVERRIDE_WORD_MAX, it is too long to matter. */
    char letters[OVERRIDE_WORD_MAX];
};

/* Zeroed, it is at the start of a field. */
struct override_scan {
    struct override_word name, value;
    bool plain_name; /* So far it has had nothing but letters. */
    bool begun, in_value;
    uint8_t digits_due, escaped;
};

/* For text as a query or an application/x-www-form-urlencoded body has it, in any pieces. */
void override_scan_feed(struct override_scan *scan, struct slice text, struct want_list *wants);
void override_scan_end(struct override_scan *scan, struct want_list *wants);

void override_in_query(struct slice query, struct want_list *wants);
void override_in_field(struct slice name, struct slice value, struct want_list *wants);
