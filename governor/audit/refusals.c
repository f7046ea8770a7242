/* `audit.refusals`: refused requests, grouped by who wanted what, the most frequent first. */

#include <sys/param.h>

#include "common/base/memory.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/row.h"

#define GROUPS_MAX 1000
#define EXAMPLES_MAX 20
#define ROWS_MAX 200000 /* For each node, from its newest back. */

struct group {
    json_t *fields, *examples;
    int64_t count, last_time;
};

struct grouping {
    struct group **groups;
    size_t count;
    struct hashmap by_key;
    bool truncated;
};

static const enum row_field grouped[] = {ROW_OPERATOR, ROW_PATH, ROW_HOST, ROW_PORT, ROW_PROVIDER};

/* Fields that are not known are left out. */
static struct group *new_group(const struct value *stored)
{
    struct group *group = NEW(struct group);

    group->fields = json_pack("{s:o}", "reason", value_to_json(stored_reason(stored)));
    group->examples = json_array();
    if (stored_is_denied_by_address(stored)) /* As the newest row has it. */
        json_object_set_new(group->fields, "by_address", json_true());
    for (size_t i = 0; i < ARRAY_LEN(grouped); i++)
        if (stored[grouped[i]].type != VALUE_NULL)
            json_object_set_new(group->fields, row_field_name(grouped[i]),
                                value_to_json(stored[grouped[i]]));
    return group;
}

static struct group *group_for(struct grouping *grouping, const struct value *stored)
{
    AUTO(buffer_release) struct buffer key = {0};

    values_encode(&key, VALUES(stored_reason(stored)));
    for (size_t i = 0; i < ARRAY_LEN(grouped); i++)
        values_encode(&key, &stored[grouped[i]], 1);

    struct group *group = hashmap_get(&grouping->by_key, buffer_slice(&key));

    if (!group && grouping->count < GROUPS_MAX) {
        group = *ARRAY_PUSH(grouping->groups, grouping->count) = new_group(stored);
        hashmap_put(&grouping->by_key, buffer_slice(&key), group);
    }
    return group;
}

static void add_example(json_t *examples, const struct value *stored)
{
    if (stored[ROW_METHOD].type == VALUE_NULL || json_array_size(examples) == EXAMPLES_MAX)
        return;

    AUTO(json_decref)
    json_t *example = json_pack("{s:o, s:o}", "method", value_to_json(stored[ROW_METHOD]), "target",
                                text_to_json(stored[ROW_TARGET].bytes));
    AUTO(json_decref) json_t *extras = stored_extras(stored);

    for (enum want_kind kind = WANT_MODEL; kind < WANT_KINDS; kind++)
        json_object_set(example, want_field(kind), json_object_get(extras, want_field(kind)));
    for (size_t i = 0; i < json_array_size(examples); i++)
        if (json_equal(json_array_get(examples, i), example))
            return;
    json_array_append(examples, example);
}

static bool add_row(void *context, const struct value *stored)
{
    struct grouping *grouping = context;
    struct group *group = group_for(grouping, stored);

    if (!group) {
        grouping->truncated = true;
        return true;
    }
    group->count += row_count(stored);
    group->last_time = MAX(group->last_time, stored[ROW_TIME].number);
    add_example(group->examples, stored);
    return true;
}

static int by_count(const void *left, const void *right)
{
    const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    return (a->last_time < b->last_time) - (a->last_time > b->last_time);
}

static json_t *finish_groups(struct grouping *grouping)
{
    json_t *list = json_array();

    if (grouping->count)
        qsort(grouping->groups, grouping->count, sizeof(*grouping->groups), by_count);
    for (size_t i = 0; i < grouping->count; i++) {
        const struct group *group = grouping->groups[i];

        json_object_update_new(group->fields,
                               json_pack("{s:I, s:s, s:o}", "count", (json_int_t)group->count,
                                         "last_time", clock_format(group->last_time).text,
                                         "requests", group->examples));
        json_array_append_new(list, group->fields);
    }
    hashmap_clear(&grouping->by_key, free);
    free(grouping->groups);
    return list;
}

static void answer(struct inquiry *inquiry, struct db *db)
{
    AUTO(node_list_release) struct node_list nodes = {0};
    AUTO(free) struct extent *extents = NULL;
    size_t count = inquiry_extents(inquiry, db, &nodes, &extents);
    struct filter filter = inquiry->filter;
    struct grouping grouping = {0};

    filter.verdict = "deny";
    for (size_t i = 0; i < count; i++) {
        struct scan scan = {&filter, .backwards = true, ROWS_MAX, add_row, &grouping};

        if (!scan_rows(db, extents[i], &scan))
            grouping.truncated = true;
    }
    inquiry->result = json_pack("{s:o, s:b}", "refusals", finish_groups(&grouping), "truncated",
                                grouping.truncated);
}

int audit_method_refusals(struct audit *audit, struct rpc_call *call)
{
    return inquiry_start(audit, call, answer);
}
