/* What has been learnt of one request, or of one WebSocket message, and who learns it. */
#pragma once

#include "common/config/provider.h"
#include "common/wire/frame.h"

/* Zeroed, it is empty. */
struct findings {
    struct want_list wants;
    const char *fault; /* Static text: why the body cannot be read. */

    /* All that could be wanted has been seen. A server might act from here on, even if bytes are
     * still to come, so the piece that sets this is the one that waits for the verdict. */
    bool complete;

    /* Of a model call. */
    uint64_t size, text_len; /* In bytes: all of it once it is decoded, and its text alone. */
    uint64_t max_output, choices;
    bool has_unseen, may_loop, is_turn, is_sound, is_batch_file;
};

static inline const char *findings_fault(const struct findings *findings)
{
    return findings->fault ?: findings->wants.excess;
}

/* Reads one kind of body. Each kind's own struct starts with this. */
struct body_reader {
    const struct body_reader_ops *ops;
    struct findings *findings;
};

/* A refusal in the protocol that the body speaks, for a client that shows no other. */
struct own_refusal {
    const char *content_type;
    struct buffer body;
};

struct body_reader_ops {
    void (*feed)(struct body_reader *reader, struct slice plain);
    void (*end)(struct body_reader *reader);
    void (*free)(struct body_reader *reader);

    /* May be NULL. Once the body has ended; leaves `refusal` empty if the usual one will do. */
    void (*refuse)(struct body_reader *reader, const char *message, struct own_refusal *refusal);
};

/* With `many`, the body is any number of requests. */
struct body_reader *model_reader_new(struct findings *findings, const struct provider *provider,
                                     const struct api *api, bool many);
struct body_reader *mcp_reader_new(struct findings *findings);
struct body_reader *push_reader_new(struct findings *findings);
struct body_reader *urlencoded_reader_new(struct findings *findings);

/* `api` is NULL if only an override of the method is of interest. */
struct body_reader *form_reader_new(struct findings *findings, struct slice content_type,
                                    const struct provider *provider, const struct api *api);

/* For a model that is named outside the body too. */
void model_is_named(struct findings *findings, const struct api *api, struct slice name);
