#include "governor/methods/change.h"

#include <stdarg.h>

#include "common/memory.h"

#define ACTOR_MAX 128
#define TTL_MAX_SECONDS (100 * 366 * DAY / SECOND)

struct change {
    struct rpc_call *call;
    const char *action;
    char *subject;
};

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

static void finish(struct change *change, int status)
{
    rpc_finish(change->call, status);
    free(change->subject);
    free(change);
}

static void on_logged(void *context, int status, uint64_t seq)
{
    struct change *change = context;

    (void)seq;
    if (status < 0)
        status = error_set_code(&change->call->error, -status, "not_logged",
                                "%s took effect, but the audit log cannot be written: %m. See "
                                "`tower status`.",
                                change->action);
    finish(change, status);
}

/* The change may yet take effect, and none may do so without a row. */
static void finish_unconfirmed(struct change *change, struct audit *audit, const char *actor,
                               const struct error *cause)
{
    AUTO(free) char *subject = xasprintf("%s (unconfirmed)", change->subject);

    if (audit)
        audit_admin(audit, actor, change->action, subject, NULL, NULL);
    finish(change,
           error_set_code(&change->call->error, EINPROGRESS, "store_unavailable",
                          "%s may have been stored, or not. Check once the store is back. %s",
                          change->action, cause->message));
}

static void on_written(void *context, int status, const struct error *error)
{
    struct change *change = context;
    struct rpc_call *call = change->call;
    struct audit *audit = ((struct governor *)call->context)->audit;
    AUTO(free) char *actor = change_actor(call);

    if (status == -ESTALE) {
        finish(change, error_set_code(&call->error, ESTALE, "conflict",
                                      "it was decided or withdrawn a moment ago"));
    } else if (status == -EINPROGRESS) {
        finish_unconfirmed(change, audit, actor, error);
    } else if (status < 0) {
        finish(change, error_set_code(&call->error, -status, "store_unavailable",
                                      "%s was not stored: %s", change->action, error->message));
    } else if (!audit) { /* The governor is stopping. */
        on_logged(change, -ESHUTDOWN, 0);
    } else {
        audit_admin(audit, actor, change->action, change->subject, on_logged, change);
        audit_commit(audit);
    }
}

int change_commit(struct rpc_call *call, struct record *records, size_t count, const char *action,
                  const char *subject_format, ...)
{
    const struct governor *governor = call->context;
    struct change *change = NEW(struct change);
    va_list args;

    *change = (struct change){call, action};
    va_start(args, subject_format);
    change->subject = xvasprintf(subject_format, args);
    va_end(args);

    store_write(governor->store, records, count, on_written, change);
    for (size_t i = 0; i < count; i++)
        json_decref(records[i].value);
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
