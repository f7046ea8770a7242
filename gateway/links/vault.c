#include "gateway/links/vault.h"

#include "common/base/memory.h"

#define VAULT_TIMEOUT (5 * SECOND)

/* Bounds the search for a twin when many tenants call at once. */
#define TWIN_SEARCH_DEPTH 16

struct vault_call {
    TAILQ_ENTRY(vault_call) entry;
    LIST_HEAD(, vault_use) uses;
    json_int_t id;
    uint64_t made;
    bool redact;

    bool shareable;
    uint64_t route;
    size_t identity_len;
    char identity[];
};

static __thread struct {
    const struct link_address *address;
    struct link link;
    TAILQ_HEAD(call_queue, vault_call) calls; /* vaultd answers in order. */
    json_int_t last_id, last_sent_id;
    struct timer timer;
} vault;

static void finish_first(struct credential *credential, enum refusal refusal, const char *message)
{
    struct vault_call *call = TAILQ_FIRST(&vault.calls);
    struct vault_use *use;

    LIST_FOREACH(use, &call->uses, entry) {
        use->waiting = false;
        use->credential = credential_ref(credential);
        use->refusal = refusal;
        use->message = message ? xstrdup(message) : NULL;
        task_wake(use->owner);
    }
    TAILQ_REMOVE(&vault.calls, call, entry);
    free(call);
}

static void lose_link(void)
{
    link_close(&vault.link);
    while (!TAILQ_EMPTY(&vault.calls))
        finish_first(NULL, REFUSAL_VAULT_UNAVAILABLE, "vaultd does not answer; see `tower status`");
}

static enum refusal refusal_of(const char *code)
{
    if (strcmp(code, "not_found") == 0 || strcmp(code, "destination_mismatch") == 0)
        return REFUSAL_CREDENTIAL_MISSING;
    return strcmp(code, "cannot_sign") == 0 ? REFUSAL_BAD_REQUEST : REFUSAL_VAULT_UNAVAILABLE;
}

static int take_reply(struct slice line)
{
    AUTO(json_decref) json_t *reply = json_loadb(line.ptr, line.len, JSON_REJECT_DUPLICATES, NULL);
    const struct vault_call *call = TAILQ_FIRST(&vault.calls);
    const char *code, *message;

    /* One slip here would hand a tenant's key to another's request. */
    if (!call || json_integer_value(json_object_get(reply, "id")) != call->id)
        return -EBADMSG;

    json_t *error = json_object_get(reply, "error");

    if (error && json_unpack(error, "{s:s, s:s}", "code", &code, "message", &message) == 0) {
        finish_first(NULL, refusal_of(code), message);
        return 0;
    }

    AUTO(credential_unref)
    struct credential *credential =
        credential_parse(json_object_get(reply, "result"), call->redact);

    if (credential)
        finish_first(credential, REFUSAL_NONE, NULL);
    else
        finish_first(NULL, REFUSAL_VAULT_UNAVAILABLE, "vaultd's answer cannot be put in a request");
    return 0;
}

static int exchange_lines(void)
{
    struct slice line, rest;
    int status = link_open(&vault.link, vault.address) ?: link_transfer(&vault.link);

    vault.last_sent_id = vault.last_id;
    while (slice_cut(buffer_slice(&vault.link.in), '\n', &line, &rest)) {
        if (take_reply(line) < 0)
            return -EBADMSG;
        buffer_consume(&vault.link.in, line.len + 1);
    }
    return status;
}

static void run(struct task *task)
{
    (void)task;

    int status = exchange_lines();
    const struct vault_call *oldest = TAILQ_FIRST(&vault.calls);

    timer_stop(&vault.timer);
    if (status < 0 || (oldest && oldest->made + VAULT_TIMEOUT <= timer_now()))
        lose_link();
    else if (oldest)
        timer_start(&vault.timer, oldest->made + VAULT_TIMEOUT - timer_now());
}

void vault_link_start(const struct link_address *address)
{
    vault.address = address;
    link_init(&vault.link, run);
    vault.timer.task = &vault.link.task;
    TAILQ_INIT(&vault.calls);
}

void vault_link_stop(void)
{
    lose_link();
    timer_release(&vault.timer);
}

static struct vault_call *find_twin(const struct route *route, const struct identity *identity)
{
    struct vault_call *call = TAILQ_LAST(&vault.calls, call_queue);

    for (int i = 0; call && call->id > vault.last_sent_id && i < TWIN_SEARCH_DEPTH; i++) {
        struct slice caller = {call->identity, call->identity_len};

        if (call->shareable && call->route == route->serial && slice_equal(caller, identity->key))
            return call;
        call = TAILQ_PREV(call, call_queue, entry);
    }
    return NULL;
}

static int append_json(const char *text, size_t len, void *out)
{
    buffer_append(out, (struct slice){text, len});
    return 0;
}

static void write_call(json_int_t id, const struct route *route, const struct identity *who,
                       json_t *extra)
{
    struct buffer *out = &vault.link.out;
    AUTO(json_decref)
    json_t *params = json_pack(
        "{s:{s:s%, s:s%}, s:s%, s:s%}", "ctx", "company_id", who->company.ptr, who->company.len,
        "tenant_user_id", who->tenant_user.ptr, who->tenant_user.len, "operator",
        who->operator_name.ptr, who->operator_name.len, "ticket", who->ticket.ptr, who->ticket.len);

    if (extra)
        json_object_update_new(params, extra);
    buffer_printf(out, "{\"id\":%lld,\"method\":\"use\",\"params\":{%s,", id, route->use_params);
    json_dump_callback(params, append_json, out, JSON_COMPACT | JSON_EMBED);
    buffer_append(out, SLICE("}}\n"));
}

static struct vault_call *make_call(const struct route *route, const struct identity *identity,
                                    json_t *extra)
{
    struct vault_call *call = xmalloc(sizeof(*call) + identity->key.len);

    *call = (struct vault_call){.id = ++vault.last_id,
                                .made = timer_now(),
                                .redact = route->provider->redact,
                                .shareable = !extra,
                                .route = route->serial,
                                .identity_len = identity->key.len};
    memcpy(call->identity, identity->key.ptr, identity->key.len);
    TAILQ_INSERT_TAIL(&vault.calls, call, entry);

    vault.link.in.sensitive = true;
    write_call(call->id, route, identity, extra);
    task_wake(&vault.link.task);
    return call;
}

void vault_use_start(struct vault_use *use, struct task *owner, const struct route *route,
                     const struct identity *identity, json_t *extra)
{
    struct vault_call *call = extra ? NULL : find_twin(route, identity);

    if (!call)
        call = make_call(route, identity, extra);
    *use = (struct vault_use){.owner = owner, .waiting = true};
    LIST_INSERT_HEAD(&call->uses, use, entry);
}

void vault_use_release(struct vault_use *use)
{
    if (use->waiting)
        LIST_REMOVE(use, entry);
    credential_unref(use->credential);
    free(use->message);
    *use = (struct vault_use){0};
}
