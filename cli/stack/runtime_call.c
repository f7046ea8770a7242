#include "cli/stack/runtime_call.h"

#include "common/base/memory.h"
#include "common/base/slice.h"

static const struct {
    const char *word;
    enum runtime_verb verb;
} verbs[] = {
    {"create", VERB_CREATE},
    {"start", VERB_START},
    {"delete", VERB_DELETE},
    {"run", VERB_CREATE_AND_START},
    {"restore", VERB_CREATE_AND_START},
    {"checkpoint", VERB_OTHER},
    {"events", VERB_OTHER},
    {"exec", VERB_OTHER},
    {"features", VERB_OTHER},
    {"kill", VERB_OTHER},
    {"list", VERB_OTHER},
    {"pause", VERB_OTHER},
    {"ps", VERB_OTHER},
    {"resume", VERB_OTHER},
    {"state", VERB_OTHER},
    {"update", VERB_OTHER},
};

/* The first word that is a verb. Which flags take a value differs between runtimes, but no value
 * that an engine passes is spelled as a verb. */
static bool find_verb(struct runtime_call *call)
{
    for (call->verb_index = 1; call->argv[call->verb_index]; call->verb_index++) {
        for (size_t i = 0; i < ARRAY_LEN(verbs); i++) {
            if (strcmp(call->argv[call->verb_index], verbs[i].word) == 0) {
                call->verb = verbs[i].verb;
                return true;
            }
        }
    }
    return false;
}

/* "--name VALUE" or "--name=VALUE", among the words before `end`. */
static const char *find_value(char *const *word, char *const *end, const char *name)
{
    for (; word < end; word++) {
        struct slice flag, value;
        bool joined = slice_cut(slice_of(*word), '=', &flag, &value);

        if (slice_equal(flag, slice_of(name)))
            return joined ? value.ptr : word[1];
    }
    return NULL;
}

/* The id becomes the name of a file and of a cgroup. */
static bool is_plain_id(const char *id)
{
    static const char plain[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-";

    return id[0] && id[0] != '.' && id[0] != '-' && id[strspn(id, plain)] == '\0';
}

int runtime_call_parse(char *const *argv, struct runtime_call *call, struct error *error)
{
    *call = (struct runtime_call){.argv = argv};

    bool found = find_verb(call);
    char *const *verb = argv + call->verb_index, *const *last = verb;

    call->log = find_value(argv, verb, "--log");
    for (char *const *word = argv; word < verb; word++)
        call->systemd_cgroup |= slice_equal(slice_of(*word), SLICE("--systemd-cgroup"));
    if (!found || call->verb == VERB_OTHER)
        return 0;

    while (last[1])
        last++;
    if (last == verb || !is_plain_id(*last))
        return error_set(error, EINVAL, "`%s %s` must end with the container's id", argv[0], *verb);
    call->id = *last;
    call->bundle = find_value(verb, last, "--bundle") ?: find_value(verb, last, "-b") ?: ".";
    return 0;
}

bool runtime_is_gvisor(const struct runtime_call *call)
{
    return strcmp(basename(call->argv[0]), "runsc") == 0;
}

const char **runtime_call_for_state(const struct runtime_call *call)
{
    const char **argv = xcalloc(call->verb_index + 3, sizeof(*argv));

    memcpy(argv, call->argv, call->verb_index * sizeof(*argv));
    argv[call->verb_index] = "state";
    argv[call->verb_index + 1] = call->id;
    return argv;
}
