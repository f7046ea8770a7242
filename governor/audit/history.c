/* `audit.history`: the newest rows that match, and the way on to those before them. Rows do not
 * land in the order of their times, so a page is bounded by a seq for each node. */

#include <inttypes.h>
#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/row.h"

#define PAGE_ROWS 100
#define PAGE_ROWS_MAX 500

/* A search has no index. One page of it looks at this many of a node's rows, at most. */
#define SEARCHED_ROWS 200000

struct node_rows {
    struct extent extent;
    json_t *rows; /* The newest first. */
    size_t taken;
    int64_t searched_after;
    bool has_more;
};

/* `before` is "UID:SEQ,UID:SEQ": the highest seq that is left of each node. */
static bool read_bound(struct slice before, const char *uid, int64_t *upto)
{
    for (struct slice part, node, seq; before.len;) {
        uint64_t number;

        slice_cut(before, ',', &part, &before);
        if (!slice_cut(part, ':', &node, &seq) || text_parse_uint(seq, INT64_MAX, &number) < 0)
            return false;
        if (slice_equal(node, slice_of(uid)))
            *upto = MIN(*upto, (int64_t)number);
    }
    return true;
}

static bool shelve(void *context, const struct value *stored)
{
    struct node_rows *shelf = context;

    json_array_append_new(shelf->rows, stored_to_json(stored, shelf->extent.node));
    return true;
}

static bool note_more(void *context, const struct value *stored)
{
    (void)stored;
    ((struct node_rows *)context)->has_more = true;
    return false;
}

static void fill(struct db *db, const struct filter *filter, struct node_rows *shelf,
                 int64_t wanted)
{
    struct extent near = shelf->extent, far = shelf->extent;
    struct filter indexed = *filter;

    if (filter->search)
        near.after = MAX(near.after, near.upto - SEARCHED_ROWS);
    shelf->searched_after = far.upto = near.after;
    shelf->rows = json_array();
    scan_rows(db, near, &(struct scan){filter, .backwards = true, wanted + 1, shelve, shelf});

    indexed.search = NULL;
    scan_rows(db, far, &(struct scan){&indexed, .backwards = true, 1, note_more, shelf});
}

static json_t *next_of(const struct node_rows *shelf)
{
    return json_array_get(shelf->rows, shelf->taken);
}

static json_t *take_newest(struct node_rows *shelves, size_t count)
{
    struct node_rows *best = NULL;

    for (struct node_rows *each = shelves; each < shelves + count; each++)
        if (next_of(each) && (!best || strcmp(json_text_at(next_of(each), "time"),
                                              json_text_at(next_of(best), "time")) > 0))
            best = each;
    return best ? json_array_get(best->rows, best->taken++) : NULL;
}

static json_t *make_bound(const struct node_rows *shelves, size_t count)
{
    AUTO(buffer_release) struct buffer text = {0};
    bool has_more = false;

    for (const struct node_rows *each = shelves; each < shelves + count; each++) {
        has_more |= each->has_more || next_of(each);
        buffer_printf(&text, "%s%s:%" PRId64, each == shelves ? "" : ",", each->extent.node->uid,
                      next_of(each) ? (int64_t)json_number_at(next_of(each), "seq")
                                    : each->searched_after);
    }
    return has_more ? json_string(buffer_string(&text)) : json_null();
}

static void answer(struct inquiry *inquiry, struct db *db)
{
    AUTO(node_list_release) struct node_list nodes = {0};
    AUTO(free) struct extent *extents = NULL;
    size_t count = inquiry_extents(inquiry, db, &nodes, &extents);
    AUTO(free) struct node_rows *shelves = xcalloc(count + 1, sizeof(*shelves));
    const json_t *params = inquiry->call->params;
    size_t wanted = json_number_at(params, "limit") ?: PAGE_ROWS;
    json_t *rows = json_array();

    for (size_t i = 0; i < count; i++) {
        shelves[i].extent = extents[i];
        read_bound(slice_of(json_text_at(params, "before")), extents[i].node->uid,
                   &shelves[i].extent.upto);
        fill(db, &inquiry->filter, &shelves[i], (int64_t)wanted);
    }
    for (json_t *row; json_array_size(rows) < wanted && (row = take_newest(shelves, count));)
        json_array_append(rows, row);
    inquiry->result = json_pack("{s:o,s:o}", "rows", rows, "earlier", make_bound(shelves, count));
    for (size_t i = 0; i < count; i++)
        json_decref(shelves[i].rows);
}

int audit_method_history(struct audit *audit, struct rpc_call *call)
{
    json_int_t limit = PAGE_ROWS;
    const char *before = "";

    if (json_unpack(call->params, "{s?I,s?s}", "limit", &limit, "before", &before) < 0 ||
        limit < 1 || limit > PAGE_ROWS_MAX || !read_bound(slice_of(before), "", &(int64_t){0}))
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "`limit` is a number from 1 to %d, and `before` is the `earlier` of "
                              "another answer.",
                              PAGE_ROWS_MAX);
    return inquiry_start(audit, call, answer);
}
