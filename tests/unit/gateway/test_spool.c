#include "gateway/links/spool.h"

#include <stdio.h>

#include "tests/unit/unit.h"

struct tally {
    size_t entries, named;
    uint64_t count;
};

static void refuse(const char *sandbox, unsigned host_number)
{
    char host[32];

    snprintf(host, sizeof(host), "h%u.test", host_number);
    spool_add(&(struct frame_request){.sandbox = slice_of(sandbox),
                                      .path = PATH_CONNECT,
                                      .host = slice_of(host),
                                      .query = SLICE("key=hush")},
              REFUSAL_ENFORCEMENT_UNAVAILABLE);
}

/* With `sandbox` NULL, of all. */
static struct tally tally_of(struct slice frames, const char *sandbox)
{
    struct tally tally = {0};
    struct frame frame;

    assert_null(memmem(frames.ptr, frames.len, "hush", 4));
    for (long len; (len = frame_decode(frames, &frame)) > 0; frames = slice_skip(frames, len)) {
        if (sandbox && !slice_equal(frame.refused.request.sandbox, slice_of(sandbox)))
            continue;
        assert_true(frame.refused.time > 0);
        tally.entries++;
        tally.named += frame.refused.request.host.len > 0;
        tally.count += frame.refused.count;
    }
    return tally;
}

TEST(like_refusals_fold_also_across_a_save)
{
    AUTO(buffer_release) struct buffer saved = {0}, frames = {0};

    refuse("a", 1);
    refuse("a", 2);
    refuse("a", 1);
    spool_drain(&saved);
    assert_true(spool_is_empty());
    assert_int_equal(spool_add_encoded(buffer_slice(&saved)), 0);
    refuse("a", 1);
    spool_drain(&frames);
    assert_int_equal(tally_of(buffer_slice(&frames), "a").entries, 2);
    assert_int_equal(tally_of(buffer_slice(&frames), "a").count, 4);
}

TEST(a_flood_is_counted_and_displaces_nobody)
{
    AUTO(buffer_release) struct buffer frames = {0};

    for (unsigned i = 0; i < 10000; i++)
        refuse("noisy", i);
    refuse("quiet", 1);
    spool_drain(&frames);

    struct tally noisy = tally_of(buffer_slice(&frames), "noisy");

    assert_int_equal(noisy.count, 10000);
    assert_int_equal(noisy.named, SPOOL_ENTRIES_PER_SANDBOX);
    assert_int_equal(noisy.entries, SPOOL_ENTRIES_PER_SANDBOX + 1);
    assert_int_equal(tally_of(buffer_slice(&frames), "quiet").named, 1);
}

TEST(many_sandboxes_cannot_outgrow_the_bound)
{
    AUTO(buffer_release) struct buffer frames = {0};
    char sandbox[32];

    for (unsigned i = 0; i < 3 * SPOOL_ENTRIES_MAX; i++) {
        snprintf(sandbox, sizeof(sandbox), "s%u", i);
        refuse(sandbox, i);
    }
    spool_drain(&frames);
    assert_int_equal(tally_of(buffer_slice(&frames), NULL).entries, SPOOL_ENTRIES_MAX + 1);
    assert_int_equal(tally_of(buffer_slice(&frames), NULL).count, 3 * SPOOL_ENTRIES_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(like_refusals_fold_also_across_a_save),
        cmocka_unit_test(a_flood_is_counted_and_displaces_nobody),
        cmocka_unit_test(many_sandboxes_cannot_outgrow_the_bound),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
