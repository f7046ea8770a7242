/* Where a request is addressed (RFC 9112 §3.2). */
#pragma once

#include "common/net/address.h"
#include "common/net/url_path.h"
#include "gateway/http/head.h"

enum target_form {
    TARGET_ORIGIN,    /* /path?query */
    TARGET_ABSOLUTE,  /* http://host/path?query */
    TARGET_AUTHORITY, /* host:port, with CONNECT and only with it */
};

struct http_target {
    enum target_form form;
    struct host host;       /* In origin form, from Host; an empty name if HTTP/1.0 sent none. */
    uint16_t port;          /* 80 unless given. */
    struct slice authority; /* The same two, as the client spelled them. */
    struct slice path;      /* As sent. Starts with "/", but is empty in authority form. */
    struct slice query;     /* Without the "?". */
    bool has_query;         /* There was a "?", perhaps with nothing behind it. */
};

/* -EBADMSG sets `reason` to static text. https:// URLs and `OPTIONS *` are refused. */
int http_target_parse(const struct http_head *request, struct http_target *target,
                      const char **reason);
