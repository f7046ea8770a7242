/* `audit.query`: a page of rows. Each node's rows keep the order of its chain, and the nodes' are
 * merged by time. The cursor says how far each node has been read. */

#include <sys/param.h>

#include "common/memory.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/row.h"

#define PAGE_ROWS 500
#define LAST_ROWS_MAX 100000
#define SETTLING_TIME SECOND

struct page_request {
    json_t *cursor;
    json_int_t limit, last;
    int settled;
};

struct found {
    int64_t seq, time;
    json_t *row; /* NULL while only counting back. */
};

/* One node's candidates for the page. */
struct source {
    struct extent extent;
    int64_t settled_before; /* 0 if the caller takes rows that still wait for their outcome. */
    bool render, exhausted;
    struct found *found;
    size_t count, taken;
    int64_t taken_seq; /* Of the last one taken. */
    int64_t passed;    /* No row up to here is to be given, going by matching rows alone. */
};

static int unpack_request(json_t *params, struct page_request *request)
{
    *request = (struct page_request){.limit = PAGE_ROWS};
    if (json_unpack(params, "{s?o, s?I, s?I, s?b}", "cursor", &request->cursor, "limit",
                    &request->limit, "last", &request->last, "settled", &request->settled) < 0 ||
        request->limit < 1 || request->last < 0 || request->last > LAST_ROWS_MAX ||
        (request->cursor && !json_is_object(request->cursor)))
        return -EINVAL;
    request->limit = MIN(request->limit, PAGE_ROWS);
    return 0;
}

static bool awaits_outcome(const struct value *stored, int64_t settled_before)
{
    int64_t time = stored[ROW_TIME].number;

    return time > settled_before && time <= settled_before + 2 * (int64_t)SETTLING_TIME &&
           value_is(stored[ROW_EVENT], EVENT_ACTIVITY) && !value_is(stored[ROW_VERDICT], "deny") &&
           stored[STORED_OUTCOME + OUTCOME_SEQ].type == VALUE_NULL;
}

static bool collect(void *context, const struct value *stored)
{
    struct source *source = context;

    if (source->render && awaits_outcome(stored, source->settled_before)) {
        source->extent.upto = stored[STORED_SEQ].number - 1;
        source->exhausted = true;
        return false;
    }
    *ARRAY_PUSH(source->found, source->count) = (struct found){
        .seq = stored[STORED_SEQ].number,
        .time = stored[ROW_TIME].number,
        .row = source->render ? stored_to_json(stored, source->extent.node) : NULL,
    };
    return true;
}

static void fill(struct db *db, struct source *source, struct scan scan)
{
    scan.visit = collect;
    scan.context = source;
    source->render = !scan.backwards;
    source->exhausted = false;
    if (scan_rows(db, source->extent, &scan))
        source->exhausted = true;
}

static void empty(struct source *source)
{
    for (size_t i = 0; i < source->count; i++)
        json_decref(source->found[i].row);
    free(TAKE_PTR(source->found));
    source->count = source->taken = 0;
}

/* The oldest of the sources' next rows, or the newest; NULL when all are taken. */
static const struct found *take_next(struct source *sources, size_t count, bool newest)
{
    struct source *best = NULL;

    for (struct source *each = sources; each < sources + count; each++)
        if (each->taken < each->count &&
            (!best || (each->found[each->taken].time > best->found[best->taken].time) == newest))
            best = each;
    if (!best)
        return NULL;
    best->taken_seq = best->found[best->taken].seq;
    return &best->found[best->taken++];
}

/* Moves the sources' starts, so that `wanted` matching rows lie ahead of them in all. */
static void start_near_end(struct db *db, const struct filter *filter, struct source *sources,
                           size_t count, int64_t wanted)
{
    for (size_t i = 0; i < count; i++)
        fill(db, &sources[i], (struct scan){.filter = filter, .backwards = true, .limit = wanted});
    while (wanted-- > 0 && take_next(sources, count, true))
        continue;
    for (struct source *each = sources; each < sources + count; each++) {
        each->extent.after = each->taken ? each->taken_seq - 1 : each->extent.upto;
        if (each->count)
            each->passed = each->taken ? each->extent.after : each->found[0].seq;
        empty(each);
    }
}

/* The exact end of the log would tell a user of each request that others make. */
static int64_t position(const struct source *source, bool finished, bool blurred)
{
    int64_t reached = source->taken ? source->taken_seq : source->extent.after;

    if (finished)
        reached = MAX(source->extent.upto, reached);
    if (!blurred)
        return reached;
    return MAX(reached - reached % BLOCK_ROWS, source->taken ? source->taken_seq : source->passed);
}

static json_t *make_page(struct source *sources, size_t count, size_t limit, bool blurred)
{
    json_t *rows = json_array(), *cursor = json_object();
    const struct found *next;
    bool more = false;

    while (json_array_size(rows) < limit && (next = take_next(sources, count, false)))
        json_array_append(rows, next->row);
    for (struct source *each = sources; each < sources + count; each++) {
        bool finished = each->exhausted && each->taken == each->count;

        json_object_set_new(cursor, each->extent.node->uid,
                            json_integer(position(each, finished, blurred)));
        more |= !finished;
        empty(each);
    }
    return json_pack("{s:o, s:o, s:b}", "rows", rows, "cursor", cursor, "more", more);
}

static void answer(struct inquiry *inquiry, struct db *db)
{
    AUTO(node_list_release) struct node_list nodes = {0};
    AUTO(free) struct extent *extents = NULL;
    size_t count = inquiry_extents(inquiry, db, &nodes, &extents);
    AUTO(free) struct source *sources = xcalloc(count + 1, sizeof(*sources));
    struct page_request request;

    unpack_request(inquiry->call->params, &request);
    for (size_t i = 0; i < count; i++) {
        json_int_t read = json_number_at(request.cursor, extents[i].node->uid);

        sources[i].extent = extents[i];
        sources[i].extent.after = MAX(extents[i].after, read);
        sources[i].passed = read;
        sources[i].settled_before = request.settled ? clock_realtime() - SETTLING_TIME : 0;
    }
    if (request.last)
        start_near_end(db, &inquiry->filter, sources, count, request.last);
    for (size_t i = 0; i < count; i++)
        fill(db, &sources[i], (struct scan){.filter = &inquiry->filter, .limit = request.limit});
    inquiry->result = make_page(sources, count, request.limit, inquiry->filter.among);
}

int audit_method_query(struct audit *audit, struct rpc_call *call)
{
    if (unpack_request(call->params, &(struct page_request){0}) < 0)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "`limit` is a number from 1, `last` a number up to %d, and `cursor` "
                              "comes from an earlier answer.",
                              LAST_ROWS_MAX);
    return inquiry_start(audit, call, answer);
}
