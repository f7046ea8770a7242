#include "governor/verdict/approval.h"

#include "common/base/memory.h"
#include "governor/verdict/rows.h"

/* A record outlives its request by this much, in case the hosts' clocks differ. */
#define GRACE MINUTE

/* NULL if another host holds it. */
static struct lease *first_lease(const struct approval *approval)
{
    return TAILQ_FIRST(&approval->leases);
}

static struct approval *approval_new(struct governor *governor, struct record_id id)
{
    struct approval *approval = NEW(struct approval);

    approval->id = id;
    TAILQ_INIT(&approval->leases);
    approval->preview.sensitive = true;
    hashmap_put(&governor->approvals, slice_of(id.text), approval);
    return approval;
}

static void approval_free(void *value)
{
    struct approval *approval = value;

    json_decref(approval->stored);
    buffer_release(&approval->preview);
    free(approval->question);
    free(approval);
}

static void forget(struct governor *governor, struct approval *approval)
{
    approval_free(hashmap_remove(&governor->approvals, slice_of(approval->id.text)));
}

static void remove_record(struct governor *governor, const char *id)
{
    store_write(governor->store, &(struct record){.kind = APPROVAL_KIND, .key = id}, 1, NULL, NULL);
}

static struct approval *find_question(const struct judgement *held)
{
    AUTO(free) char *key = question_key(held->token, held->request);
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry;
         held->ruling.asks && (entry = hashmap_next(&held->governor->approvals, &walk));) {
        struct approval *approval = entry->value;

        if (approval->question && strcmp(approval->question, key) == 0)
            return approval;
    }
    return NULL;
}

bool approvals_have_room(const struct judgement *held)
{
    struct hashmap_walk walk = {0};
    size_t count = 0;

    for (struct hashmap_entry *entry; (entry = hashmap_next(&held->governor->approvals, &walk));) {
        const struct lease *lease = first_lease(entry->value);

        count += lease && strcmp(lease->operator_name, held->who->name) == 0;
    }
    return count < APPROVALS_PER_OPERATOR || find_question(held);
}

static struct approval *approval_open(const struct judgement *held)
{
    struct governor *governor = held->governor;
    struct record_id id;

    do
        id = record_id_new();
    while (hashmap_get(&governor->approvals, slice_of(id.text)));

    struct approval *approval = approval_new(governor, id);

    approval->created = held->now;
    approval->expires = held->now + governor->policy->config->governor.approval_timeout;
    approval->question = held->ruling.asks ? question_key(held->token, held->request) : NULL;
    return approval;
}

void approval_join(struct lease *lease, const struct judgement *held)
{
    lease->approval = find_question(held) ?: approval_open(held);
    lease->deadline = lease->approval->expires;
    TAILQ_INSERT_TAIL(&lease->approval->leases, lease, in_line);
}

static json_t *pending_value(const struct approval *approval, const struct frame_preview *preview)
{
    const struct lease *lease = first_lease(approval);
    const struct frame_request *request = &lease->request;
    AUTO(buffer_release) struct buffer hash = {0};
    json_t *value;

    hex_encode(&hash, preview->body_hash);
    value = json_pack("{s:i,s:s,s:s,s:s,s:I,s:I}", "version", RECORD_VERSION, "state", "pending",
                      "node", store_node_name(lease->governor->store), "node_id",
                      store_node_id(lease->governor->store), "created",
                      (json_int_t)approval->created, "expires", (json_int_t)approval->expires);
    json_object_update_new(
        value,
        json_pack("{s:s,s:o,s:s,s:o,s:i,s:o,s:I,s:s}", "operator", lease->operator_name, "sandbox",
                  text_to_json(request->sandbox), "path", request_path_name(request->path), "host",
                  text_to_json(request->host), "port", request->port, "provider",
                  text_to_json(request->provider), "body_bytes", (json_int_t)preview->body_len,
                  "body_sha256", buffer_string(&hash)));

    /* The preview may end before the body names them. */
    json_object_update_new(value, row_fields_for_wants(request->wants, (struct want){0}));

    if (request->comm.len)
        json_object_set_new(value, "comm", text_to_json(request->comm));
    if (approval->question)
        json_object_update_new(value,
                               json_pack("{s:b,s:b,s:b,s:i}", "ask", true, "private",
                                         lease->grants & GRANT_PRIVATE, "tls",
                                         !(lease->grants & GRANT_ANY_PROTOCOL), "body_bytes", 0));

    /* A connection leaves nothing but the host in the database. */
    if (request->path != PATH_CONNECT) {
        json_object_set_new(value, "method", text_to_json(request->method));
        json_object_set_new(value, "target", text_to_json(request->target));
    }
    return value;
}

/* The last lease takes the approval with it. */
static void settle_all(struct approval *approval, enum refusal refusal, const char *actor,
                       const char *message)
{
    for (struct lease *lease = first_lease(approval), *next; lease; lease = next) {
        next = TAILQ_NEXT(lease, in_line);
        lease_settle(lease, refusal, actor, message);
    }
}

/* By id, since the request may be gone when the write ends. */
struct announcement {
    struct governor *governor;
    struct record_id id;
};

static void on_announced(void *context, int status, const struct error *error)
{
    AUTO(free) struct announcement *sent = context;
    struct approval *approval = hashmap_get(&sent->governor->approvals, slice_of(sent->id.text));

    (void)error;
    if (status < 0 && approval)
        settle_all(approval, REFUSAL_ENFORCEMENT_UNAVAILABLE, NULL,
                   "the request for approval cannot be stored. On the host, see: tower status");
}

void approval_announce(struct approval *approval, const struct frame_preview *preview)
{
    struct governor *governor = first_lease(approval)->governor;
    struct announcement *sent;
    struct record record = {APPROVAL_KIND, approval->id.text, .expires = approval->expires + GRACE};

    /* An approval covers the body that was shown first. */
    if (approval->announced)
        return;
    approval->announced = true;
    buffer_append(&approval->preview, approval->question ? SLICE("") : preview->start);

    sent = NEW(struct announcement);
    *sent = (struct announcement){governor, approval->id};
    record.value = pending_value(approval, preview);
    store_write(governor->store, &record, 1, on_announced, sent);
    json_decref(record.value);
}

void approval_leave(struct lease *lease)
{
    struct approval *approval = TAKE_PTR(lease->approval);

    TAILQ_REMOVE(&approval->leases, lease, in_line);
    if (first_lease(approval))
        return;
    if (approval->announced)
        remove_record(lease->governor, approval->id.text);
    forget(lease->governor, approval);
}

static void settle(struct governor *governor, struct approval *approval, const char *state,
                   const char *actor)
{
    if (approval->question && strcmp(state, "denied") == 0)
        hashmap_put(&governor->declined, slice_of(approval->question), governor);
    if (strcmp(state, "approved") == 0)
        settle_all(approval, REFUSAL_NONE, actor, NULL);
    else
        settle_all(approval, REFUSAL_APPROVAL_DENIED, actor, "a person denied the request.");
    audit_commit(governor->audit);
}

void approvals_apply(struct governor *governor, const struct record *record)
{
    struct approval *approval = hashmap_get(&governor->approvals, slice_of(record->key));
    const char *state = "", *node_id = "", *actor = NULL;
    json_int_t created = 0, expires = 0;
    struct record_id id = {0};
    bool readable =
        strlen(record->key) < sizeof(id.text) &&
        record_unpack(record, "{s:s,s:s,s:I,s:I,s?s}", "state", &state, "node_id", &node_id,
                      "created", &created, "expires", &expires, "actor", &actor);
    bool held_here = approval && first_lease(approval);
    /* This host stored it, and the request has ended: just now, or with an earlier governor. */
    bool orphaned = !held_here && strcmp(node_id, store_node_id(governor->store)) == 0;

    if (!readable || (!orphaned && strcmp(state, "pending") != 0)) {
        if (held_here)
            settle(governor, approval, readable ? state : "", actor);
        else if (approval)
            forget(governor, approval);
        return;
    }
    if (orphaned && (uint64_t)created >= governor->started) {
        remove_record(governor, record->key);
        return;
    }

    stpcpy(id.text, record->key);
    approval = approval ?: approval_new(governor, id);
    json_decref(approval->stored);
    approval->stored = json_deep_copy(record->value);
    approval->orphaned = orphaned;
    approval->revision = record->revision;
    approval->created = created;
    approval->expires = expires;
}

bool approval_waits(const struct approval *approval, uint64_t now)
{
    return approval->stored && !approval->orphaned && now < approval->expires;
}

/* Lines stay lines. Everything else that could mislead a reader is escaped. */
static json_t *preview_to_json(struct slice body)
{
    AUTO(buffer_release) struct buffer text = {.sensitive = true};
    struct slice line;

    for (bool more = true; more;) {
        more = slice_cut(body, '\n', &line, &body);
        text_escape(&text, line);
        buffer_append(&text, more ? SLICE("\n") : SLICE(""));
    }
    return json_string(buffer_string(&text));
}

json_t *approval_describe(const struct approval *approval)
{
    json_t *shown = json_pack("{s:s}", "id", approval->id.text);

    json_object_update(shown, approval->stored);
    json_object_del(shown, "version");
    json_object_del(shown, "state");
    json_object_set_new(shown, "created", time_to_json(approval->created));
    json_object_set_new(shown, "expires", time_to_json(approval->expires));
    if (approval->question) {
        json_int_t count = 0;
        const struct lease *lease;

        TAILQ_FOREACH(lease, &approval->leases, in_line)
            count++;
        json_object_set_new(shown, "connections", json_integer(count));
    } else if (first_lease(approval)) {
        const struct frame_request *request = &first_lease(approval)->request;

        json_object_set_new(shown, "method", text_to_json(request->method));
        json_object_set_new(shown, "target", text_to_json(request->target));
        json_object_set_new(shown, "query", text_to_json(request->query));
        json_object_set_new(shown, "preview", preview_to_json(buffer_slice(&approval->preview)));
        json_object_set_new(shown, "preview_bytes", json_integer(buffer_len(&approval->preview)));
    }
    return shown;
}

struct record approval_decision(const struct approval *approval, bool approved, const char *actor)
{
    json_t *value = json_deep_copy(approval->stored);

    json_object_set_new(value, "state", json_string(approved ? "approved" : "denied"));
    json_object_set_new(value, "actor", json_string(actor));
    return (struct record){APPROVAL_KIND, approval->id.text, value, approval->expires + GRACE,
                           approval->revision};
}

static void record_orphan(struct governor *governor, const struct approval *approval, uint64_t now)
{
    const json_t *stored = approval->stored;
    const struct frame_request request = {
        .sandbox = slice_of(approval_text(stored, "sandbox")),
        .path = *approval_text(stored, "provider") ? PATH_PROVIDER : PATH_CONNECT,
        .host = slice_of(approval_text(stored, "host")),
        .port = json_number_at(stored, "port"),
        .provider = slice_of(approval_text(stored, "provider")),
        .method = slice_of(approval_text(stored, "method")),
        .target = slice_of(approval_text(stored, "target")),
    };

    row_for_orphan(governor, approval_text(stored, "operator"), &request, now);
    remove_record(governor, approval->id.text);
}

void approvals_prune(struct governor *governor, uint64_t now)
{
    struct hashmap_walk walk = {0};

    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->approvals, &walk));) {
        struct approval *approval = entry->value;

        if (approval->orphaned)
            record_orphan(governor, approval, now);
        if (!first_lease(approval) && !approval_waits(approval, now))
            forget(governor, approval);
    }
    walk = (struct hashmap_walk){0};
    for (struct hashmap_entry *entry; (entry = hashmap_next(&governor->declined, &walk));) {
        AUTO(free) char *token_id = xstrndup(entry->key, TOKEN_ID_LEN);

        if (!tokens_by_id(&governor->tokens, token_id))
            hashmap_remove(&governor->declined, slice_of(entry->key));
    }
}

void approvals_release(struct governor *governor)
{
    hashmap_clear(&governor->declined, NULL);
    hashmap_clear(&governor->approvals, approval_free);
}
