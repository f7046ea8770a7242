#include "governor/methods/change.h"

#include <stdarg.h>

#include "common/base/memory.h"
#include "governor/methods/withdrawal.h"
#include "governor/state/granted_addresses.h"

#define ACTOR_MAX 128
#define TTL_MAX_SECONDS (100 * 366 * DAY / SECOND)

char *change_actor(const struct rpc_call *call)
{
    const struct governor *governor = call->context;
    const char *role = role_name(call->role);
    const char *actor = json_text_at(call->params, "actor") ?: role;
    AUTO(buffer_release) struct buffer name = {0};

    if (call->by_person)
        actor = config_admin_name(governor->policy->config, call->caller.uid);
    if (!actor)
        return xasprintf("uid %u", call->caller.uid);
    if (!call->by_person && call->role != ROLE_ADMIN && strcmp(actor, role) != 0)
        buffer_printf(&name, "%s:", role);
    text_escape(&name, slice_head(slice_of(actor), ACTOR_MAX));
    return xstrdup(buffer_string(&name));
}

int change_expiry(struct rpc_call *call, json_int_t ttl_seconds, uint64_t now, uint64_t *expires)
{
    if (ttl_seconds < 0 || (uint64_t)ttl_seconds > TTL_MAX_SECONDS)
        return error_set_code(&call->error, EINVAL, "bad_params",
                              "a lifetime runs from one second to 100 years");
    *expires = ttl_seconds ? now + (uint64_t)ttl_seconds * SECOND : 0;
    return 0;
}

static void on_stored(void *context, int status, const struct error *error)
{
    struct rpc_call *call = context;

    granted_addresses_publish(call->context);
    if (status == -ESTALE)
        error_format(&call->error, 0, "conflict", "it was decided or withdrawn a moment ago");
    else if (status == -EINPROGRESS)
        error_format(&call->error, 0, "store_unavailable",
                     "the change may have been stored, with its row, or not. Check once the store "
                     "is back. %s",
                     error->message);
    else if (status < 0)
        error_format(&call->error, 0, "store_unavailable", "nothing was changed: %s",
                     error->message);
    rpc_finish(call, status);
}

void change_begin(struct rpc_call *call, struct record *records, size_t count)
{
    struct governor *governor = call->context;

    withdrawals_retry(governor); /* They were asked for first. */
    audit_change_begin(governor->audit, &(struct audit_change){records, count});
    for (size_t i = 0; i < count; i++)
        json_decref(records[i].value);
}

void change_add_row(struct rpc_call *call, const char *operator_name, const char *action,
                    const char *subject_format, ...)
{
    AUTO(free) char *actor = change_actor(call);
    va_list args;

    va_start(args, subject_format);
    AUTO(free) char *subject = xvasprintf(subject_format, args);
    va_end(args);
    audit_admin(((struct governor *)call->context)->audit, clock_realtime(),
                &(struct admin_action){actor, action, subject, operator_name});
}

int change_end(struct rpc_call *call)
{
    audit_change_end(((struct governor *)call->context)->audit, on_stored, call);
    return RPC_LATER;
}

int require_store(struct rpc_call *call)
{
    if (store_available(((struct governor *)call->context)->store))
        return 0;
    return error_set_code(&call->error, EAGAIN, "store_unavailable",
                          "the governor has lost its database, and denies every request until it "
                          "is back. See `tower status`.");
}

int require_records(struct rpc_call *call)
{
    return store_is_loaded(((struct governor *)call->context)->store) ? 0 : require_store(call);
}

int require_operator(struct rpc_call *call, const char *name)
{
    const struct config *config = ((struct governor *)call->context)->policy->config;
    const struct operator_config *who;

    return name ? config_require_operator(config, name, &who, &call->error) : 0;
}

static int compare_fields(const void *a, const void *b, void *fields)
{
    int order = 0;

    for (const char *const *field = fields; *field && order == 0; field++)
        order = strcmp(json_text_at(*(json_t *const *)a, *field),
                       json_text_at(*(json_t *const *)b, *field));
    return order;
}

void sort_by_fields(json_t *array, const char *const *fields)
{
    size_t count = json_array_size(array);
    AUTO(free) json_t **items = xcalloc(count + 1, sizeof(*items));

    for (size_t i = 0; i < count; i++)
        items[i] = json_incref(json_array_get(array, i));
    qsort_r(items, count, sizeof(*items), compare_fields, (void *)fields);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(array, i, items[i]);
}
