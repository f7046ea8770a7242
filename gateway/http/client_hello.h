/* Reads the server name from the first bytes of a TLS connection. */
#pragma once

#include "common/net/address.h"

/* With its record headers. Real ones stay under 3 KiB. */
#define CLIENT_HELLO_MAX ((size_t)32 * 1024)

struct client_hello {
    bool has_name; /* A client that dials an address sends none. */
    struct host name;
    const char *fault; /* Static text, after -EBADMSG. */
};

/* `bytes` is all that the client has sent so far, in any number of records. Gives 1 once the
 * hello is whole, 0 if more must come, or -EBADMSG: not TLS, malformed, or too long. */
int client_hello_parse(struct slice bytes, struct client_hello *hello);
