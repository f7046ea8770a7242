/* Splits a multipart body (RFC 2046 §5.1.1, RFC 7578) as it streams. Servers differ widely on what
 * is not spelled exactly so, and all of that is refused. */
#pragma once

#include "common/base/buffer.h"

enum part_event {
    PART_EVENT_NONE, /* More input is needed, or `fault` is set. */
    PART_EVENT_BEGIN,
    PART_EVENT_DATA,
    PART_EVENT_END,
    PART_EVENT_LAST, /* The closing boundary. */
};

struct multipart {
    const char *fault; /* Static text. */
    bool is_file;      /* The current part has a file's name. */
    struct buffer name;

    uint8_t state;
    struct buffer delimiter, pending;
    size_t given; /* Of `pending`, with the last event. */
};

void multipart_init(struct multipart *multipart, struct slice content_type);
void multipart_release(struct multipart *multipart);

/* After each, take events until there is none. `data` lasts until the next call. */
void multipart_feed(struct multipart *multipart, struct slice input);
enum part_event multipart_next(struct multipart *multipart, struct slice *data);
