/* What the governor has yet to acknowledge: rows, and the ends of sandboxes. It is kept in the
 * ledger, and a batch keeps its id until it is acknowledged, so no row is lost or stored twice. */
#pragma once

#include "common/base/text.h"

/* Rows that one pin may have waiting. Beyond that, its rows are folded into counts. */
#define OUTBOX_ROWS_PER_PIN 512
#define OUTBOX_BATCH_ROWS 100

struct outbox {
    json_t *rows;
    json_t *batch; /* The params of `audit.append`, or NULL. */
    json_t *ended; /* The params of each `sandbox.end`. */
};

/* From what outbox_to_json() gave, or empty from NULL. */
void outbox_init(struct outbox *outbox, const json_t *saved);
json_t *outbox_to_json(const struct outbox *outbox);
void outbox_release(struct outbox *outbox);

/* Takes over the row. */
void outbox_add(struct outbox *outbox, json_t *row);

bool outbox_has_rows(const struct outbox *outbox);

/* Moves the oldest rows into a batch, unless there is one. Gives whether it did. */
bool outbox_make_batch(struct outbox *outbox);
void outbox_drop_batch(struct outbox *outbox);
