/* Making and unmaking the audit log, and turning decisions into rows. queue.c stores them. */

#include "common/base/memory.h"
#include "common/keys/keyfile.h"
#include "governor/audit/inquiry.h"
#include "governor/audit/retention.h"
#include "governor/audit/row.h"
#include "governor/audit/upkeep.h"

int audit_new(struct store *store, const struct audit_config *config, const struct layout *layout,
              struct audit **out, struct error *error)
{
    AUTO(audit_free) struct audit *audit = NEW(struct audit);
    AUTO(free) char *key_file = keyfile_locate(config->key_file, "audit-key");
    int status = key_file ? keyfile_read_hex(key_file, &audit->key, error) : 0;

    if (status < 0)
        return status;
    audit->store = store;
    TAILQ_INIT(&audit->users_inquiries);
    audit->checkpoint_path = checkpoint_path_in(layout->state_of[SERVICE_GOVERNOR], &store->target);
    audit_configure(audit, config);
    *out = TAKE_PTR(audit);
    return 0;
}

int audit_attach(struct audit *audit, struct error *error)
{
    AUTO(free) char *own_key = xasprintf("%s/audit.key", audit->store->folder);
    int status = audit->key ? 0 : keyfile_read_or_make_hex(own_key, &audit->key, error);

    if (status == 0)
        status = signer_new(audit->key, audit->store->self.uid, &audit->signer, error);
    if (status < 0)
        return status;
    status = checkpoint_load(&audit->chain, audit->checkpoint_path, audit->signer, error);
    audit->has_checkpoint = status == 0;
    return status == -ENOENT ? 0 : status;
}

int audit_start(struct audit *audit, sd_event *loop, struct error *error)
{
    int status = audit_attach(audit, error);

    if (status == 0)
        status = queue_start(audit, loop, error);
    return status ?: retention_start(audit, loop, error) ?: upkeep_start(audit, loop, error);
}

void audit_configure(struct audit *audit, const struct audit_config *config)
{
    audit->config = *config;
    audit->config.key_file = NULL;
    quota_configure(&audit->quota, config);
    audit->folds.allowance = refusal_allowance(config);
}

void audit_free(struct audit *audit)
{
    if (!audit)
        return;
    retention_stop(audit->retention);
    if (audit->store) {
        queue_stop(audit);
        inquiries_stop(audit);
    }
    upkeep_stop(audit->upkeep);
    retention_free(audit->retention);
    batch_release(&audit->batches[0]);
    batch_release(&audit->batches[1]);
    batch_release(&audit->outcomes);
    summariser_release(&audit->summariser);
    folds_release(&audit->folds);
    quota_release(&audit->quota);
    running_release(&audit->running);
    json_decref(audit->unfinished);
    auto_checkpoint_release(&audit->chain);
    signer_free(audit->signer);
    secret_free(audit->key);
    free(audit->checkpoint_path);
    free(audit);
}

uint32_t audit_admit(struct audit *audit, struct slice sandbox, struct slice operator_name)
{
    return quota_admit(&audit->quota, sandbox, operator_name, clock_monotonic());
}

void audit_sandbox_ended(struct audit *audit, struct slice sandbox)
{
    quota_forget(&audit->quota, sandbox);
    queue_folds(audit);
}

void audit_request(struct audit *audit, const struct audit_request *request, audit_stored_fn stored,
                   void *context)
{
    AUTO(buffer_release) struct buffer cleaned = {0};
    AUTO(free) char *detail = json_dumps(request->detail, JSON_COMPACT);
    struct batch_entry entry = {.awaits_outcome =
                                    request->verdict != VERDICT_DENY && !request->is_extra,
                                .stored = stored,
                                .context = context};
    struct value row[ROW_FIELDS] = {
        [ROW_TIME] = int_value(request->time ?: clock_realtime()),
        [ROW_COUNT] = request->count > 1 ? int_value(request->count) : NO_VALUE,
        [ROW_EVENT] = string_value(EVENT_ACTIVITY),
        [ROW_OPERATOR] = text_value(request->operator_name),
        [ROW_COMPANY] = text_value(request->company),
        [ROW_TENANT_USER] = text_value(request->tenant_user),
        [ROW_AGENT_PROFILE] = text_value(request->agent_profile),
        [ROW_ENVIRONMENT] = text_value(request->environment),
        [ROW_SANDBOX] = text_value(request->sandbox),
        [ROW_TOKEN_ID] = text_value(request->token_id),
        [ROW_PATH] = string_value(request_path_name(request->path)),
        [ROW_HOST] = text_value(request->host),
        [ROW_PORT] = request->port ? int_value(request->port) : NO_VALUE,
        [ROW_VERDICT] = string_value(verdict_name(request->verdict)),
        [ROW_REASON] = string_value(refusal_code(request->refusal)),
        [ROW_RULE] = text_value(request->rule),
        [ROW_DETAIL] = string_value(detail),
    };

    if (request->path != PATH_CONNECT) {
        row[ROW_PROVIDER] = text_value(request->provider);
        row[ROW_METHOD] = text_value(request->method);
        row[ROW_TARGET] = text_value(request->target);
    }
    row_clean(row, &cleaned);
    if (audit->change) { /* From the gateway's spool, which has folded them. */
        queue_row(audit, row, entry);
    } else if (request->verdict == VERDICT_DENY) {
        queue_foldable(audit, row, entry);
    } else {
        queue_row(audit, row, entry);
        quota_charge_length(&audit->quota, request->sandbox, request->operator_name, row,
                            !request->is_extra);
    }
}

static bool overturns_verdict(const struct frame_outcome *outcome)
{
    return outcome->refusal != REFUSAL_NONE && !outcome->sent &&
           !refusal_is_failure(outcome->refusal);
}

static char *describe_more(struct slice model, struct token_counts tokens)
{
    if (!model.len && !tokens.cache_reads && !tokens.estimated)
        return NULL;

    AUTO(json_decref)
    json_t *more =
        json_pack("{s:o*,s:o*,s:o*}", "model", model.len ? text_to_json(model) : NULL,
                  "cache_read_tokens", tokens.cache_reads ? json_integer(tokens.cache_reads) : NULL,
                  "estimated_tokens", tokens.estimated ? json_integer(tokens.estimated) : NULL);

    return json_dumps(more, JSON_COMPACT);
}

void audit_outcome(struct audit *audit, uint64_t seq, enum request_path path,
                   const struct frame_outcome *outcome, struct token_counts tokens)
{
    AUTO(free) char *more = describe_more(outcome->model, tokens);
    struct value fields[OUTCOME_FIELDS] = {
        [OUTCOME_MORE] = string_value(more),
        [OUTCOME_SEQ] = int_value(seq),
        [OUTCOME_DENIED] = overturns_verdict(outcome) ? int_value(1) : NO_VALUE,
        [OUTCOME_REASON] = string_value(refusal_code(outcome->refusal)),
        [OUTCOME_DURATION] = outcome->is_lost ? NO_VALUE : int_value(outcome->duration),
    };

    if (path != PATH_CONNECT && !outcome->is_lost) {
        fields[OUTCOME_STATUS] = outcome->status ? int_value(outcome->status) : NO_VALUE;
        fields[OUTCOME_REQUEST_BYTES] = int_value(outcome->request_bytes);
        fields[OUTCOME_RESPONSE_BYTES] = int_value(outcome->response_bytes);
    }
    if (tokens.input || tokens.cache_reads || tokens.output) {
        fields[OUTCOME_INPUT_TOKENS] = int_value(tokens.input);
        fields[OUTCOME_OUTPUT_TOKENS] = int_value(tokens.output);
    }
    queue_outcome(audit, fields);
}

json_t *audit_status(const struct audit *audit)
{
    struct slice problem = slice_of(audit->problem.message);
    const char *keeping = upkeep_problem(audit->upkeep);
    struct slice upkeep = slice_of(*keeping ? keeping : retention_problem(audit->retention));

    return json_pack("{s:b, s:I, s:I, s:o*, s:o*}", "writable",
                     !problem.len && store_available(audit->store), "seq",
                     (json_int_t)audit->chain.head.seq, "checkpoint_seq",
                     (json_int_t)upkeep_checkpoint_seq(audit->upkeep), "error",
                     problem.len ? text_to_json(problem) : NULL, "upkeep_error",
                     upkeep.len ? text_to_json(upkeep) : NULL);
}
