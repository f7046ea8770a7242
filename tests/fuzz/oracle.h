/* How llhttp, built in strict mode, reads the first message in some bytes. */
#pragma once

#include "gateway/http/head.h"
#include "tests/fuzz/property.h"

struct reading {
    bool head_complete, message_complete;
    struct buffer first_line; /* "METHOD TARGET" or the status. */
    struct buffer fields;     /* "NAME:VALUE\n" for each header. */
    struct buffer body;
    uint8_t minor_version;
    enum http_framing framing;
    uint64_t content_length;
    bool keep_alive, upgrade;
    size_t len; /* Of the message, if it is complete. */
};

/* False if llhttp rejects the bytes. */
bool oracle_read(struct slice bytes, bool request, struct reading *reading);
void auto_reading_release(struct reading *reading);
