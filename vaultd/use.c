/* `use`: on the governor's ticket, opens one secret for the destination that it is bound to, and
 * says how to send it. */
#include "vaultd/inject/inject.h"
#include "vaultd/vault.h"

/* These errors reach the runtime, so they name no destination. */
static int refuse(struct rpc_call *call, const char *ref, const char *remedy)
{
    const char *named = json_text_at(call->params, "operator");
    struct error cause = call->error;

    return error_set_code(&call->error, EACCES, cause.code,
                          "%s. On the host, run `sudo tower secret set %s --operator %s`%s.",
                          cause.message, ref, named ? named : "NAME", remedy);
}

static const char *changed_part(const json_t *bound, const json_t *asked)
{
    if (!json_equal(json_object_get(bound, "url"), json_object_get(asked, "url")))
        return "URL";
    if (!json_equal(json_object_get(bound, "inject"), json_object_get(asked, "inject")))
        return "injection";
    return "set of trust roots";
}

static int open_for(struct rpc_call *call, struct entry *entry, const json_t *destination,
                    struct secret **value)
{
    const struct vault *vault = call->context;
    int r = store_get(vault->store, entry, &call->error);

    if (r < 0)
        return r == -ENOENT ? refuse(call, entry->ref, "") : r;
    if (entry_open(entry, vault->root, value, &call->error) < 0)
        return refuse(call, entry->ref, " to store it again");
    if (!json_equal(entry->destination, destination)) {
        error_format(&call->error, 0, "destination_mismatch",
                     "the secret for %s is bound to another %s than the provider has now",
                     entry->ref, changed_part(entry->destination, destination));
        return refuse(call, entry->ref,
                      " to bind it again (`sudo tower secret bind` keeps the stored value)");
    }
    return 0;
}

/* The binding changes with the value and with the destination, and is a MAC, so it shows neither.
 */
static bool token_is_current(struct rpc_call *call, const struct entry *entry)
{
    struct digest_text key = digest_format(sha256(buffer_slice(&entry->binding)));

    json_object_set_new(call->result, "cache_key", json_string(key.text));
    return slice_equal(slice_of(key.text), slice_of(json_text_at(call->params, "cached_key")));
}

static int inject(struct rpc_call *call, const struct entry *entry, const struct secret *value,
                  bool *repeatable)
{
    const struct injector *injector;
    struct injection job = {
        .settings = json_object_get(entry->destination, "inject"),
        .secret = secret_slice(value),
        .request = json_object_get(call->params, "request"),
        .now = time(NULL),
        .directives = call->result = json_pack("{s[]}", "mask"),
        .error = &call->error,
    };
    int r = injector_find(job.settings, &injector, &call->error);

    if (r < 0)
        return r;
    if (injector->nature == INJECTOR_EXCHANGES && token_is_current(call, entry)) {
        *repeatable = true;
        return 0;
    }
    *repeatable = injector->nature == INJECTOR_FIXED;
    return injector->apply(&job);
}

/* A reply holds while the store is unchanged, and no ticket can have ended. */
static uint64_t generation_at(const struct vault *vault, uint64_t now)
{
    return now / TICKET_PERIOD << 32 | store_change_count(vault->store);
}

static int check_ticket(struct rpc_call *call, const struct entry *entry, uint64_t now)
{
    struct vault *vault = call->context;
    struct ticket_subject subject = {slice_of(entry->tenant.company), slice_of(entry->tenant.user),
                                     slice_of(entry->ref)};

    return ticket_desk_check(&vault->tickets, &vault->layout,
                             slice_of(json_text_at(call->params, "ticket")), &subject, now,
                             &call->error);
}

int handle_use(struct rpc_call *call)
{
    struct vault *vault = call->context;
    AUTO(entry_release) struct entry entry = {0};
    AUTO(secret_free) struct secret *value = NULL;
    uint64_t now = clock_realtime();
    uint64_t generation = generation_at(vault, now); /* Before the row is read. */
    bool repeatable = false;
    json_t *destination;

    /* Why it is sealed is for the admin, not the runtime. */
    if (!vault->root)
        return error_set_code(
            &call->error, ENOKEY, "sealed",
            "the vault is sealed. On the host, `sudo tower vault status` says why.");

    int r = name_entry(call, &entry);
    if (r >= 0)
        r = rpc_unpack(call, "{so}", "destination", &destination);
    if (r >= 0)
        r = check_ticket(call, &entry, now);
    if (r >= 0)
        r = open_for(call, &entry, destination, &value);
    if (r >= 0)
        r = inject(call, &entry, value, &repeatable);
    if (r == 0 && repeatable)
        replies_remember(&vault->replies, generation, call->line, call->result);
    return r;
}

bool answer_repeated_use(void *context, enum role role, struct slice line, struct buffer *out)
{
    struct vault *vault = context;

    return role == ROLE_GATEWAY &&
           replies_answer(&vault->replies, generation_at(vault, clock_realtime()), line, out);
}
