#include "cli/audit/verify.h"

#include "cli/audit/source.h"
#include "cli/output.h"

static json_int_t number_in(const json_t *state, const char *name)
{
    return json_integer_value(json_object_get(state, name));
}

/* With NULL, clears the line. */
static void show_progress(const json_t *state)
{
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\033[K", stderr);
    if (state)
        fprintf(stderr, "Verified up to row %lld of %lld", number_in(state, "verified_through"),
                number_in(state, "head"));
}

static void print_intact(const json_t *state)
{
    json_int_t first = number_in(state, "first_seq"), rows = number_in(state, "rows");

    printf("%sThe chain is intact%s: %lld row%s", style_on(stdout, STYLE_GOOD),
           style_on(stdout, STYLE_PLAIN), rows, rows == 1 ? "" : "s");
    if (rows)
        printf(", up to seq %lld", number_in(state, "verified_through"));
    puts(".");
    if (first > 1)
        printf("Retention has removed the rows before seq %lld.\n", first);
    if (json_is_true(json_object_get(state, "shared")))
        puts("That is this host's chain. Verify the others on their own hosts.");
}

static int conclude(struct invocation *call, json_t *state)
{
    bool intact = json_is_true(json_object_get(state, "intact"));

    if (flag_given(call, "json")) {
        json_object_del(state, "done");
        print_json(state);
        return intact ? 0 : 1;
    }
    if (!intact)
        return error_set(&call->error, EBADMSG, "the chain is broken. %s",
                         json_string_value(json_object_get(state, "problem")));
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
        show_progress(state);
    } while (status == 0 && !json_is_true(json_object_get(state, "done")));
    show_progress(NULL);
    return status < 0 ? status : conclude(call, state);
}
