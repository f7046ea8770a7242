#include "governor/methods/withdrawal.h"

#include <fcntl.h>

#include "common/base/log.h"
#include "common/base/memory.h"
#include "common/files/file.h"
#include "governor/methods/change.h"
#include "governor/verdict/server.h"

#define FILE_VERSION 1
#define FILE_LEN ((size_t)64 * 1024)
#define RETRY_INTERVAL (200 * MSEC)

static const char *const kinds[] = {
    [WITHDRAWN_TOKEN] = "token", [WITHDRAWN_OPERATOR] = "operator", [WITHDRAWN_GRANT] = "grant"};

struct withdrawal {
    TAILQ_ENTRY(withdrawal) entry;
    struct governor *governor;
    enum withdrawn what;
    json_t *intent; /* {id, time, actor, subject, concerns, and the name under its kind} */
    struct rpc_call *call;
    bool being_stored, in_file;
};

static const char *name_of(const struct withdrawal *withdrawal)
{
    return json_text_at(withdrawal->intent, kinds[withdrawal->what]);
}

static char *path_of(const struct governor *governor)
{
    return xasprintf("%s/withdrawals", governor->layout.state_of[SERVICE_GOVERNOR]);
}

/* In place, and always at its full length, which takes no new room. */
static int save(const struct governor *governor)
{
    AUTO(free) char *path = path_of(governor);
    AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    AUTO(json_decref)
    json_t *file = json_pack("{s:i,s:[]}", "version", FILE_VERSION, "withdrawals");
    AUTO(buffer_release) struct buffer text = {0};
    const struct withdrawal *each;

    if (fd < 0)
        return -errno;
    TAILQ_FOREACH(each, &governor->withdrawals, entry)
        if (each->in_file)
            json_array_append(json_object_get(file, "withdrawals"), each->intent);
    json_append(&text, file);
    if (buffer_len(&text) >= FILE_LEN)
        return -EFBIG;
    buffer_printf(&text, "%*s", (int)(FILE_LEN - buffer_len(&text)), "\n");
    return file_write_all(fd, buffer_slice(&text)) ?: fdatasync(fd) < 0 ? -errno : 0;
}

static struct withdrawal *withdrawal_new(struct governor *governor, enum withdrawn what,
                                         json_t *intent)
{
    struct withdrawal *withdrawal = NEW(struct withdrawal);

    *withdrawal = (struct withdrawal){.governor = governor, .what = what, .intent = intent};
    TAILQ_INSERT_TAIL(&governor->withdrawals, withdrawal, entry);
    return withdrawal;
}

static void withdrawal_free(struct withdrawal *withdrawal)
{
    TAILQ_REMOVE(&withdrawal->governor->withdrawals, withdrawal, entry);
    json_decref(withdrawal->intent);
    free(withdrawal);
}

static void enforce(const struct withdrawal *withdrawal)
{
    struct governor *governor = withdrawal->governor;
    const char *name = name_of(withdrawal);
    struct token *token = tokens_by_id(&governor->tokens, name);

    if (withdrawal->what == WITHDRAWN_GRANT)
        grants_bar(&governor->grants, name);
    else if (withdrawal->what == WITHDRAWN_TOKEN && token)
        token->barred = true;
    else if (withdrawal->what == WITHDRAWN_OPERATOR)
        for (token = governor->tokens.oldest; token; token = token->newer)
            token->barred |= strcmp(token->operator_name, name) == 0;
}

static void keep_for_later(struct withdrawal *withdrawal, const struct error *cause)
{
    struct rpc_call *call = TAKE_PTR(withdrawal->call);

    if (!withdrawal->in_file) {
        withdrawal->in_file = true;
        if (save(withdrawal->governor) < 0)
            withdrawal->in_file = false;
    }
    alarm_set(&withdrawal->governor->next_withdrawals, RETRY_INTERVAL);
    if (call)
        rpc_finish(call,
                   error_set_code(
                       &call->error, EINPROGRESS, "not_stored",
                       "it is revoked on this host, and %s. %s",
                       withdrawal->in_file
                           ? "will be stored with its row as soon as that is possible"
                           : "will be stored with its row unless the governor is restarted first",
                       cause->message));
}

static void on_stored(void *context, int status, const struct error *error)
{
    struct withdrawal *withdrawal = context;
    const struct governor *governor = withdrawal->governor;
    struct rpc_call *call = withdrawal->call;
    bool was_kept = withdrawal->in_file;

    withdrawal->being_stored = false;
    if (status < 0 && status != -EALREADY) {
        keep_for_later(withdrawal, error);
        return;
    }
    withdrawal_free(withdrawal);
    if (was_kept)
        save(governor);
    if (call)
        rpc_finish(call, 0);
}

static void store(struct withdrawal *withdrawal)
{
    struct governor *governor = withdrawal->governor;
    const json_t *intent = withdrawal->intent;
    const char *name = name_of(withdrawal), *id = json_text_at(intent, "id");
    uint64_t time = json_number_at(intent, "time");
    struct token *token = tokens_by_id(&governor->tokens, name);
    AUTO(revocation_release) struct revocation change = {0};

    if (withdrawal->what == WITHDRAWN_GRANT)
        *ARRAY_PUSH(change.records, change.count) = (struct record){GRANT_KIND, name};
    else if (withdrawal->what == WITHDRAWN_OPERATOR)
        *ARRAY_PUSH(change.records, change.count) = operator_revocation_to_record(name, time);
    else if (token)
        revocation_add(&change, token, time);

    withdrawal->being_stored = true;
    audit_change_begin(governor->audit,
                       &(struct audit_change){change.records, change.count, id, id, true});
    audit_admin(governor->audit, time,
                &(struct admin_action){
                    json_text_at(intent, "actor"),
                    withdrawal->what == WITHDRAWN_GRANT ? "grant.revoke" : "token.revoke",
                    json_text_at(intent, "subject"), json_text_at(intent, "concerns")});
    audit_change_end(governor->audit, on_stored, withdrawal);
}

void withdrawals_retry(void *context)
{
    struct governor *governor = context;
    struct withdrawal *each;

    TAILQ_FOREACH(each, &governor->withdrawals, entry)
        if (!each->being_stored && store_is_loaded(governor->store))
            store(each);
}

int withdraw(struct rpc_call *call, enum withdrawn what, const char *name,
             const char *operator_name, const char *subject)
{
    struct governor *governor = call->context;
    AUTO(free) char *actor = change_actor(call);
    struct withdrawal *withdrawal;

    TAILQ_FOREACH(withdrawal, &governor->withdrawals, entry) /* It may be asked for again. */
        if (withdrawal->what == what && !strcmp(name_of(withdrawal), name) && !withdrawal->call)
            break;
    if (!withdrawal)
        withdrawal = withdrawal_new(
            governor, what,
            json_pack("{s:o,s:I,s:s,s:s,s:s,s:s}", "id",
                      json_sprintf("%s%s", record_id_new().text, record_id_new().text), "time",
                      (json_int_t)clock_realtime(), "actor", actor, "subject", subject, "concerns",
                      operator_name, kinds[what], name));
    withdrawal->call = call;
    enforce(withdrawal);
    verdict_server_review(governor->verdicts);
    withdrawals_retry(governor);
    return RPC_LATER;
}

void withdrawals_enforce(struct governor *governor)
{
    const struct withdrawal *each;

    TAILQ_FOREACH(each, &governor->withdrawals, entry)
        enforce(each);
    alarm_set(&governor->next_withdrawals, 0);
}

int withdrawals_load(struct governor *governor, struct error *error)
{
    AUTO(free) char *path = path_of(governor);
    AUTO(json_decref) json_t *file = json_load_file(path, 0, NULL);
    json_t *intent;
    size_t i;

    if (json_number_at(file, "version") > FILE_VERSION)
        return error_set(error, ENOTSUP,
                         "%s has version %lld, and this Tower reads version %d. Upgrade Tower.",
                         path, json_number_at(file, "version"), FILE_VERSION);
    json_array_foreach(json_object_get(file, "withdrawals"), i, intent)
        for (enum withdrawn what = 0; what < ARRAY_LEN(kinds); what++)
            if (json_text_at(intent, kinds[what]) && json_text_at(intent, "id"))
                withdrawal_new(governor, what, json_incref(intent))->in_file = true;

    int status = file ? 0 : save(governor);

    if (status < 0)
        log_warning("cannot set room aside in %s: %s", path, strerror(-status));
    return alarm_init(&governor->next_withdrawals, governor->loop, withdrawals_retry, governor,
                      error);
}

void withdrawals_release(struct governor *governor)
{
    for (struct withdrawal *each = TAILQ_FIRST(&governor->withdrawals), *next; each; each = next) {
        next = TAILQ_NEXT(each, entry);
        withdrawal_free(each);
    }
}
