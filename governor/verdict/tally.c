#include "governor/verdict/tally.h"

#include "common/memory.h"

#define EXAMPLE_MAX 200
#define IDLE_MAX (7 * DAY)

struct tally {
    struct hashmap counts; /* A kind of refusal -> the integer in its row. */
    json_t *rows;
    uint64_t unlisted, updated;
};

static json_t *clipped(struct slice text)
{
    return text_to_json(slice_head(text, EXAMPLE_MAX));
}

static json_t *add_row(struct tally *tally, const struct frame_request *request,
                       enum refusal refusal)
{
    json_t *count = json_integer(0);
    json_t *row =
        json_pack("{s:s,s:o,s:i,s:o,s:s,s:o}", "path", request_path_name(request->path), "host",
                  text_to_json(request->host), "port", request->port, "provider",
                  clipped(request->provider), "reason", refusal_code(refusal), "count", count);

    if (request->path != PATH_CONNECT) {
        json_object_set_new(row, "method", clipped(request->method));
        json_object_set_new(row, "target", clipped(request->target));
    }
    json_array_append_new(tally->rows, row);
    return count;
}

void tallies_add(struct tallies *tallies, const struct frame_request *request, enum refusal refusal,
                 uint64_t count, uint64_t now)
{
    AUTO(free) char *kind = NULL;
    struct tally *tally;
    json_t *sum;

    if (request->sandbox.len == 0)
        return;
    tally = hashmap_get(&tallies->by_sandbox, request->sandbox);
    if (!tally) {
        tally = NEW(struct tally);
        tally->rows = json_array();
        hashmap_put(&tallies->by_sandbox, request->sandbox, tally);
    }
    tally->updated = now;

    kind =
        xasprintf("%d %d %u %.*s %.*s", refusal, request->path, request->port,
                  SLICE_ARG(request->host), SLICE_ARG(slice_head(request->provider, EXAMPLE_MAX)));
    sum = hashmap_get(&tally->counts, slice_of(kind));
    if (!sum && tally->counts.count < TALLY_KINDS_MAX) {
        sum = add_row(tally, request, refusal);
        hashmap_put(&tally->counts, slice_of(kind), sum);
    }
    if (sum)
        json_integer_set(sum, (json_int_t)(json_integer_value(sum) + count));
    else
        tally->unlisted += count;
}

static void tally_free(void *value)
{
    struct tally *tally = value;

    hashmap_clear(&tally->counts, NULL);
    json_decref(tally->rows);
    free(tally);
}

json_t *tallies_take(struct tallies *tallies, const char *sandbox)
{
    struct tally *tally = hashmap_remove(&tallies->by_sandbox, slice_of(sandbox));
    json_t *summary =
        json_pack("{s:o,s:I}", "refusals", tally ? json_incref(tally->rows) : json_array(),
                  "unlisted", (json_int_t)(tally ? tally->unlisted : 0));

    if (tally)
        tally_free(tally);
    return summary;
}

void tallies_prune(struct tallies *tallies, uint64_t now)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&tallies->by_sandbox, &walk));)
        if (((struct tally *)entry->value)->updated + IDLE_MAX < now)
            tally_free(
                hashmap_remove(&tallies->by_sandbox, (struct slice){entry->key, entry->key_len}));
}

void tallies_release(struct tallies *tallies)
{
    hashmap_clear(&tallies->by_sandbox, tally_free);
}
