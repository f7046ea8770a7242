/* From what a person types to the request that the gateway would ask about. */
#pragma once

#include "common/config/config.h"
#include "common/wire/frame.h"

/* The request's slices point into the rest of this struct, the text and the configuration. */
struct subject {
    struct frame_request request;
    enum refusal refusal; /* Set, with `reason`, if the gateway would refuse it unasked. */
    const char *reason;
    struct url url;
    char *normalised;
};

/* Takes HOST[:PORT], a URL, or a path on the gateway such as /proxy/NAME/items. */
int subject_parse(const struct config *config, const struct operator_config *who, const char *text,
                  const char *method, struct subject *subject, struct error *error);

static inline void auto_subject_release(struct subject *subject)
{
    free(subject->normalised);
}
