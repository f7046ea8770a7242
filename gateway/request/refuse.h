/* The gateway's own answer to a request that it will not serve. */
#pragma once

#include "common/base/buffer.h"
#include "common/wire/refusal.h"

struct refusal_reply {
    enum refusal refusal;
    struct slice message; /* The cause and the remedy. Any bytes will do. */
    uint16_t status;      /* 0 for the refusal's usual one. */
    uint32_t retry_after;
    bool proxied;    /* The client used the gateway as a proxy. */
    bool plain_text; /* For git, which shows nothing else. */
    bool head_only;
    bool closes;
};

/* Appends the whole reply, and gives its status. */
uint16_t refusal_write(struct buffer *out, const struct refusal_reply *reply);

/* Appends only its JSON, as an error event on a WebSocket. */
void refusal_write_event(struct buffer *out, const struct refusal_reply *reply);

/* Appends "CODE: MESSAGE", safe to show. */
void refusal_describe(struct buffer *out, enum refusal refusal, struct slice message);
