/* libFuzzer's way in. The program's name picks the property, and its last argument is the corpus.
 */
#include <errno.h>

#include "common/base/memory.h"
#include "common/files/file.h"
#include "tests/fuzz/property.h"

int LLVMFuzzerInitialize(const int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *data, size_t size);

static const struct {
    const char *name;
    const struct property *property;
} targets[] = {
    {"head", &head_property},
    {"chunks", &chunks_property},
    {"client_hello", &client_hello_property},
    {"frame", &frame_property},
    {"redactor", &redactor_property},
    {"gzip", &gzip_property},
    {"websocket", &websocket_property},
    {"meter", &meter_property},
    {"editors", &editors_property},
    {"request", &request_property},
    {"bodies", &bodies_property},
    {"screen", &screen_property},
    {"index", &index_property},
    {"route", &route_property},
    {"paths", &paths_property},
    {"sigv4", &sigv4_property},
    {"token_reply", &token_reply_property},
    {"packets", &packets_property},
    {"dns", &dns_property},
    {"tidy", &tidy_property},
    {"scan", &scan_property},
};

static const struct property *chosen;
static const char *corpus;

static void write_seed(struct slice seed)
{
    static unsigned count;
    AUTO(free) char *path = xasprintf("%s/seed-%u", corpus, count++);
    int r = file_create(path, seed, 0644);

    REQUIRE(r == 0 || r == -EEXIST);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    for (size_t i = 0; i < ARRAY_LEN(targets); i++)
        if (strcmp(program_invocation_short_name, targets[i].name) == 0)
            chosen = targets[i].property;
    REQUIRE(chosen);

    corpus = (*argv)[*argc - 1];
    if (slice_ends_with(slice_of(corpus), SLICE(".corpus")))
        chosen->seed(write_seed);
    return 0;
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
    property_check(chosen, (struct slice){data, size});
    return 0;
}
