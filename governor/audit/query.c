/* `audit.query`: a page of rows. Each node's rows keep the order of its chain, and the nodes' are
 * merged by time. The cursor says how far each node has been read. */

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/bookmark.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/row.h"

#define PAGE_ROWS 500
#define LAST_ROWS_MAX 100000
#define SETTLING_TIME SECOND
#define ENDINGS_BLURRED 256

struct page_request {
    json_t *cursor;
    json_int_t limit, last;
    int settled;
};

struct found_row {
    int64_t seq, time;
    json_t *row; /* NULL while only counting back. */
};

/* One node's candidates for the page. */
struct row_source {
    struct extent extent;
    struct bookmark bookmark;
    int64_t ended_before;   /* The bookmark's, as it came. */
    int64_t settled_before; /* 0 if the caller takes rows that still wait for their outcome. */
    bool render, exhausted;
    struct found_row *found;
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

    const char *node;
    const json_t *bookmark;

    json_object_foreach(request->cursor, node, bookmark)
        if (!bookmark_parse(bookmark, &(struct bookmark){0}))
            return -EINVAL;
    request->limit = MIN(request->limit, PAGE_ROWS);
    return 0;
}

static bool awaits_outcome(const struct value *stored, int64_t settled_before)
{
    int64_t time = stored[ROW_TIME].number;

    return time > settled_before && time <= settled_before + 2 * (int64_t)SETTLING_TIME &&
           stored_awaits_outcome(stored);
}

static bool collect(void *context, const struct value *stored)
{
    struct row_source *source = context;

    if (source->render && awaits_outcome(stored, source->settled_before)) {
        source->extent.upto = stored[STORED_SEQ].number - 1;
        source->exhausted = true;
        return false;
    }
    *ARRAY_PUSH(source->found, source->count) = (struct found_row){
        .seq = stored[STORED_SEQ].number,
        .time = stored[ROW_TIME].number,
        .row = source->render ? stored_to_json(stored, source->extent.node) : NULL,
    };
    return true;
}

static void fill(struct db *db, struct row_source *source, struct scan scan)
{
    scan.visit = collect;
    scan.context = source;
    source->render = !scan.backwards;
    source->exhausted = false;
    if (scan_rows(db, source->extent, &scan))
        source->exhausted = true;
}

static void empty(struct row_source *source)
{
    for (size_t i = 0; i < source->count; i++)
        json_decref(source->found[i].row);
    free(TAKE_PTR(source->found));
    source->count = source->taken = 0;
}

/* The oldest of the sources' next rows, or the newest; NULL when all are taken. */
static const struct found_row *take_next(struct row_source *sources, size_t count, bool newest)
{
    struct row_source *best = NULL;

    for (struct row_source *each = sources; each < sources + count; each++)
        if (each->taken < each->count &&
            (!best || (each->found[each->taken].time > best->found[best->taken].time) == newest))
            best = each;
    if (!best)
        return NULL;
    best->taken_seq = best->found[best->taken].seq;
    return &best->found[best->taken++];
}

/* Moves the sources' starts, so that `wanted` matching rows lie ahead of them in all. */
static void start_near_end(struct db *db, const struct filter *filter, struct row_source *sources,
                           size_t count, int64_t wanted)
{
    for (size_t i = 0; i < count; i++)
        fill(db, &sources[i], (struct scan){.filter = filter, .backwards = true, .limit = wanted});
    while (wanted-- > 0 && take_next(sources, count, true))
        continue;
    for (struct row_source *each = sources; each < sources + count; each++) {
        each->extent.after = each->taken ? each->taken_seq - 1 : each->extent.upto;
        if (each->count)
            each->passed = each->taken ? each->extent.after : each->found[0].seq;
        empty(each);
    }
}

/* The exact end of the log would tell a user of each request that others make. */
static int64_t position(const struct row_source *source, bool finished, bool blurred)
{
    int64_t reached = source->taken ? source->taken_seq : source->extent.after;

    if (finished)
        reached = MAX(source->extent.upto, reached);
    if (!blurred)
        return reached;
    return MAX(reached - reached % BLOCK_ROWS, source->taken ? source->taken_seq : source->passed);
}

struct row_page {
    json_t *rows, *gaps;
    bool more;
};

static int64_t ended_position(const struct row_source *source, bool blurred)
{
    int64_t ended = source->bookmark.ended;

    return blurred && ended >= 0 ? MAX(ended - ended % ENDINGS_BLURRED, source->ended_before)
                                 : ended;
}

static json_t *make_cursor(struct db *db, const struct filter *filter, struct row_source *sources,
                           size_t count, struct row_page *page)
{
    json_t *cursor = json_object();

    for (struct row_source *each = sources; each < sources + count; each++) {
        bool finished = each->exhausted && each->taken == each->count;

        json_object_set_new(
            cursor, each->extent.node->uid,
            bookmark_make(db, each->extent.node->id, filter,
                          position(each, finished, filter->among),
                          ended_position(each, filter->among && !json_array_size(page->rows))));
        page->more |= !finished;
        empty(each);
    }
    return cursor;
}

/* Takes up where the reader left off, and gives it first what has happened to the rows it has. */
static void resume(const struct inquiry *inquiry, struct db *db, const struct page_request *request,
                   struct row_source *source, struct row_page *page)
{
    const struct node *node = source->extent.node;
    struct bookmark *bookmark = &source->bookmark;
    int64_t anchor = node->id == inquiry->self.id ? inquiry->chain.anchor.seq : 0;
    const char *loss = NULL;

    bookmark->ended = -1;
    if (bookmark_parse(json_object_get(request->cursor, node->uid), bookmark))
        loss = bookmark_check(db, source->extent, anchor, &inquiry->filter, bookmark);
    if (loss)
        json_array_append_new(page->gaps, json_pack("{s:o, s:I, s:s}", "node",
                                                    text_to_json(slice_of(node->name)), "after_seq",
                                                    (json_int_t)bookmark->seq, "cause", loss));
    source->ended_before = bookmark->ended;
    if (request->settled) {
        source->settled_before = clock_realtime() - SETTLING_TIME;
        page->more |=
            bookmark_read_endings(db, source->extent, &inquiry->filter, bookmark, page->rows);
    } else {
        bookmark->ended = -1;
    }
    source->extent.after = MAX(source->extent.after, bookmark->seq);
    source->passed = source->extent.after;
}

static void answer(struct inquiry *inquiry, struct db *db)
{
    AUTO(node_list_release) struct node_list nodes = {0};
    AUTO(free) struct extent *extents = NULL;
    size_t count = inquiry_extents(inquiry, db, &nodes, &extents);
    AUTO(free) struct row_source *sources = xcalloc(count + 1, sizeof(*sources));
    const struct filter *filter = &inquiry->filter;
    struct row_page page = {json_array(), json_array()};
    struct page_request request;
    const struct found_row *next;

    unpack_request(inquiry->call->params, &request);
    for (size_t i = 0; i < count; i++) {
        sources[i].extent = extents[i];
        resume(inquiry, db, &request, &sources[i], &page);
    }
    if (request.last)
        start_near_end(db, filter, sources, count, request.last);

    /* A row that is given now must not be listed as ended later. */
    for (size_t i = 0; !page.more && i < count; i++)
        fill(db, &sources[i], (struct scan){.filter = filter, .limit = request.limit});
    for (json_int_t left = request.limit; left && (next = take_next(sources, count, false)); left--)
        json_array_append(page.rows, next->row);

    json_t *cursor = make_cursor(db, filter, sources, count, &page);

    inquiry->result = json_pack("{s:o, s:o, s:o, s:b}", "rows", page.rows, "gaps", page.gaps,
                                "cursor", cursor, "more", page.more);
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
