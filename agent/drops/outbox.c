#include "agent/drops/outbox.h"

#include <inttypes.h>
#include <sys/random.h>

static json_t *list_from(const json_t *saved, const char *key)
{
    json_t *list = json_object_get(saved, key);

    return json_is_array(list) ? json_incref(list) : json_array();
}

void outbox_init(struct outbox *outbox, const json_t *saved)
{
    json_t *ended;
    size_t index;

    *outbox =
        (struct outbox){list_from(saved, "rows"), json_incref(json_object_get(saved, "batch")),
                        list_from(saved, "ended")};

    /* Version 1 of the ledger has only the id of each sandbox. */
    json_array_foreach(outbox->ended, index, ended)
        if (json_is_string(ended))
            json_array_set_new(outbox->ended, index, json_pack("{s:O}", "sandbox", ended));
}

json_t *outbox_to_json(const struct outbox *outbox)
{
    return json_pack("{s:O,s:O*,s:O}", "rows", outbox->rows, "batch", outbox->batch, "ended",
                     outbox->ended);
}

void outbox_release(struct outbox *outbox)
{
    json_decref(outbox->rows);
    json_decref(outbox->batch);
    json_decref(outbox->ended);
    *outbox = (struct outbox){0};
}

static bool agree(const json_t *a, const json_t *b, const char *key)
{
    const json_t *x = json_object_get(a, key), *y = json_object_get(b, key);

    return x == y || json_equal(x, y);
}

static json_int_t count_of(const json_t *row)
{
    return json_number_at(row, "count") ?: 1;
}

static void fold(json_t *row)
{
    static const char *const details[] = {"protocol", "direction", "address", "port",
                                          "source",   "pid",       "comm",    "uid"};

    for (size_t i = 0; i < ARRAY_LEN(details); i++)
        json_object_del(row, details[i]);
    json_object_set_new(row, "folded", json_true());
}

void outbox_add(struct outbox *outbox, json_t *row)
{
    json_t *other, *folded = NULL;
    size_t index, waiting = 0;

    json_array_foreach(outbox->rows, index, other) {
        if (!agree(row, other, "pin"))
            continue;
        waiting++;
        if (json_object_get(other, "folded") && agree(row, other, "event") &&
            agree(row, other, "layer") && agree(row, other, "repaired"))
            folded = other;
    }

    if (waiting >= OUTBOX_ROWS_PER_PIN && folded) {
        json_object_set_new(folded, "count", json_integer(count_of(folded) + count_of(row)));
        json_decref(row);
        return;
    }
    if (waiting >= OUTBOX_ROWS_PER_PIN)
        fold(row);
    json_array_append_new(outbox->rows, row);
}

bool outbox_has_rows(const struct outbox *outbox)
{
    return outbox->batch || json_array_size(outbox->rows) > 0;
}

bool outbox_make_batch(struct outbox *outbox)
{
    uint64_t id[2];

    if (outbox->batch || json_array_size(outbox->rows) == 0 ||
        getrandom(id, sizeof(id), 0) != sizeof(id))
        return false;

    json_t *events = json_array();
    while (json_array_size(events) < OUTBOX_BATCH_ROWS && json_array_size(outbox->rows) > 0) {
        json_array_append(events, json_array_get(outbox->rows, 0));
        json_array_remove(outbox->rows, 0);
    }
    outbox->batch =
        json_pack("{s:o,s:o}", "batch", json_sprintf("%016" PRIx64 "%016" PRIx64, id[0], id[1]),
                  "events", events);
    return true;
}

void outbox_drop_batch(struct outbox *outbox)
{
    json_decref(TAKE_PTR(outbox->batch));
}
