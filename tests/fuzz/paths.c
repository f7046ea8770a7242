/* The first line is a request's path, and each other a rule's pattern. The governor's index and the
 * matcher for single patterns must both agree with a table of all the ways to match. */
#include "governor/policy/paths.h"
#include "common/base/glob.h"
#include "common/base/memory.h"
#include "common/net/url_path.h"
#include "tests/fuzz/property.h"

#define PATTERNS_MAX 16
#define LINE_MAX_LEN 256

/* ends[n]: the pattern so far matches the text's first n bytes. */
static bool segment_matches(struct slice glob, struct slice text)
{
    bool ends[LINE_MAX_LEN + 1] = {true};

    for (size_t i = 0; i < glob.len; i++)
        if (glob.ptr[i] == '*')
            for (size_t n = 1; n <= text.len; n++)
                ends[n] |= ends[n - 1];
        else
            for (size_t n = text.len + 1; n-- > 0;)
                ends[n] = n && ends[n - 1] && text.ptr[n - 1] == glob.ptr[i];
    return ends[text.len] && (text.len || !glob.len);
}

static size_t split(struct slice path, struct slice *segments)
{
    size_t count = 0;

    for (path = slice_skip(path, 1); slice_cut(path, '/', &segments[count++], &path);)
        continue;
    return count;
}

/* The same, by segments. */
static bool path_matches(struct slice pattern, struct slice path)
{
    struct slice globs[LINE_MAX_LEN], segments[LINE_MAX_LEN];
    size_t glob_count = split(pattern, globs), count = split(path, segments);
    bool ends[LINE_MAX_LEN + 1] = {true};

    for (size_t i = 0; i < glob_count; i++)
        if (slice_equal(globs[i], SLICE("**")))
            for (size_t n = 1; n <= count; n++)
                ends[n] |= ends[n - 1];
        else
            for (size_t n = count + 1; n-- > 0;)
                ends[n] = n && ends[n - 1] && segment_matches(globs[i], segments[n - 1]);
    return ends[count];
}

static void count_visit(void *context, const void *value)
{
    (void)context;
    ++*(unsigned *)value;
}

/* The configuration takes no other pattern, and the gateway no other path. */
static bool is_path(struct slice line)
{
    return line.len && line.len < LINE_MAX_LEN && line.ptr[0] == '/' &&
           !memchr(line.ptr, 0, line.len);
}

static void compare(struct slice path, const struct slice *patterns, size_t count)
{
    unsigned visits[PATTERNS_MAX] = {0};
    struct path_index *index = NULL;

    for (size_t i = 0; i < count; i++)
        path_index_add(&index, patterns[i], &visits[i]);
    path_index_match(index, path, count_visit, NULL);
    path_index_free(index);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(visits[i] == path_matches(patterns[i], path));
        REQUIRE(visits[i] == glob_matches_path(patterns[i], path));
    }
}

static bool check(struct slice input)
{
    struct slice raw, normal, patterns[PATTERNS_MAX];
    char storage[LINE_MAX_LEN];
    size_t count = 0;

    slice_cut(input, '\n', &raw, &input);
    while (input.len && count < PATTERNS_MAX) {
        slice_cut(input, '\n', &patterns[count], &input);
        count += is_path(patterns[count]);
    }
    if (!is_path(raw) || http_path_normalise(raw, storage, &normal, &(const char *){0}) < 0)
        return false;
    REQUIRE(!memmem(normal.ptr, normal.len, "//", 2));
    REQUIRE(!path_matches(SLICE("/**/../**"), normal) && !path_matches(SLICE("/**/./**"), normal));
    compare(raw, patterns, count);
    compare(normal, patterns, count);
    return true;
}

static void seed(seed_sink add)
{
    add(SLICE("/items/7/tags\n/items/*\n/items/**\n/**/tags\n/*/*/t*s\n/**/**/7/**"));
    add(SLICE("/models/m%31:predict/\n/models/*:predict\n/models/*:predict/\n/mo*l*/**\n/"));
    add(SLICE("/a//%2e.a/abba\n/a/**/ab*ba\n/a//*/a**a\n/**"));
}

const struct property paths_property = {seed, check};
