#include "cli/audit/verify.h"

#include "cli/audit/source.h"
#include "cli/base/output.h"

static void print_intact(const json_t *state)
{
    json_int_t first = json_number_at(state, "first_seq"), rows = json_number_at(state, "rows");

    printf("%sThe chain is intact%s", style_on(stdout, STYLE_GOOD), style_on(stdout, STYLE_PLAIN));
    if (json_object_get(state, "rows")) /* Users are not told. */
        printf(": %lld row%s", rows, rows == 1 ? "" : "s");
    if (rows)
        printf(", up to seq %lld", json_number_at(state, "verified_through"));
    puts(".");
    if (first > 1)
        printf("Retention has removed the rows before seq %lld.\n", first);
    if (json_number_at(state, "removed"))
        printf("Retention has removed %lld rows for `max_size`. See `tower log --event "
               "log.trimmed`.\n",
               json_number_at(state, "removed"));
    if (flag_at(state, "shared"))
        puts("That is this host's chain. Verify the others on their own hosts.");
}

static int conclude(struct invocation *call, json_t *state)
{
    bool intact = flag_at(state, "intact");

    if (flag_given(call, "json")) {
        json_object_del(state, "done");
        print_json(state);
        return intact ? 0 : 1;
    }
    if (!intact)
        return error_set(&call->error, EBADMSG, "the chain is broken. %s",
                         json_text_at(state, "problem"));
    print_intact(state);
    return 0;
}

int log_verify(struct invocation *call)
{
    AUTO(log_source_close) struct log_source source = LOG_SOURCE_CLOSED;
    AUTO(json_decref) json_t *state = NULL;
    int status;

    do {
        json_t *params = json_pack("{s:O*}", "cursor", json_object_get(state, "cursor"));

        json_decref(TAKE_PTR(state));
        status =
            log_source_call(&source, &call->layout, "audit.verify", params, &state, &call->error);
        progress_show("Verified up to row %lld of %lld", json_number_at(state, "verified_through"),
                      json_number_at(state, "head"));
    } while (status == 0 && !flag_at(state, "done"));
    progress_clear();
    return status < 0 ? status : conclude(call, state);
}
