/* What the stored forms of tokens, grants and approvals have in common. */
#pragma once

#include "governor/store/store.h"

#define RECORD_VERSION 1

/* json_unpack() on the value. False for a removal, and for a record that this version cannot read,
 * which is logged. Either way it must count as absent. */
bool record_unpack(const struct record *record, const char *format, ...);

/* Short enough to type. */
struct record_id {
    char text[9];
};
struct record_id record_id_new(void);

/* For listings: RFC 3339, or null for 0. */
json_t *time_to_json(uint64_t realtime);
