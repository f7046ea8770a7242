/* The properties of tests/fuzz on their seeds, cut at every point, and on mutations of them. The
 * generator is seeded, so a failure repeats. */
#include "common/base/memory.h"
#include "tests/fuzz/property.h"
#include "tests/unit/unit.h"

#define ROUNDS 6000
#define ROUNDS_PER_FULL_CUTTING 50

static struct buffer *seeds;
static size_t seed_count;
static unsigned short generator[3];

static void keep_seed(struct slice seed)
{
    buffer_append(ARRAY_PUSH(seeds, seed_count), seed);
}

static size_t below(size_t limit)
{
    return nrand48(generator) % limit;
}

static struct slice any_piece(struct slice text)
{
    return slice_head(slice_skip(text, below(text.len + 1)), 1 + below(24));
}

/* Replaces up to two bytes with nothing, a delimiter, any byte or a piece of some seed. */
static void mutate(struct buffer *text)
{
    static const char delimiters[] = "\r\n\t :;,\"\\%/.0{}[]\033\a\030\x9d\xc2\0";
    struct slice old = buffer_slice(text);
    struct buffer changed = {0};
    size_t at = below(old.len + 1), kind = below(4);

    buffer_append(&changed, slice_head(old, at));
    if (kind == 1)
        buffer_append_uint(&changed, delimiters[below(sizeof(delimiters))], 1);
    else if (kind == 2)
        buffer_append_uint(&changed, below(256), 1);
    else if (kind == 3)
        buffer_append(&changed, any_piece(buffer_slice(&seeds[below(seed_count)])));
    buffer_append(&changed, slice_skip(old, at + below(3)));
    buffer_release(text);
    *text = changed;
}

static void holds(void **state)
{
    const struct property *property = *state;
    size_t accepted = 0;

    memset(generator, 1, sizeof(generator));
    property->seed(keep_seed);
    cut_everywhere = true;
    for (size_t i = 0; i < seed_count; i++)
        property_check(property, buffer_slice(&seeds[i]));

    for (size_t round = 0; round < ROUNDS; round++) {
        AUTO(buffer_release) struct buffer text = {0};

        buffer_append(&text, buffer_slice(&seeds[round % seed_count]));
        for (size_t changes = 1 + below(3); changes > 0; changes--)
            mutate(&text);
        cut_everywhere = below(ROUNDS_PER_FULL_CUTTING) == 0;
        accepted += property_check(property, buffer_slice(&text));
    }
    /* Most checks apply only to input that is accepted. */
    assert_true(accepted > ROUNDS / 50);

    while (seed_count)
        buffer_release(&seeds[--seed_count]);
    free(TAKE_PTR(seeds));
}

#define PROPERTY(name)                                                                             \
    {                                                                                              \
#name, holds, NULL, NULL, (void *)&name##_property                                         \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        PROPERTY(head),        PROPERTY(chunks),  PROPERTY(client_hello), PROPERTY(frame),
        PROPERTY(redactor),    PROPERTY(gzip),    PROPERTY(websocket),    PROPERTY(meter),
        PROPERTY(screen),      PROPERTY(index),   PROPERTY(request),      PROPERTY(bodies),
        PROPERTY(editors),     PROPERTY(route),   PROPERTY(paths),        PROPERTY(sigv4),
        PROPERTY(token_reply), PROPERTY(packets), PROPERTY(dns),          PROPERTY(tidy),
        PROPERTY(scan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
