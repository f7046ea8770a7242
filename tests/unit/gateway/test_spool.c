#include "gateway/links/spool.h"

#include <stdio.h>

#include "common/files/file.h"
#include "tests/unit/unit.h"

struct tally {
    size_t entries, named;
    uint64_t count;
};

static void refuse(const char *sandbox, unsigned host_number)
{
    char host[32];

    snprintf(host, sizeof(host), "h%u.test", host_number);
    spool_add_refusal(&(struct frame_request){.sandbox = slice_of(sandbox),
                                              .path = PATH_CONNECT,
                                              .host = slice_of(host),
                                              .query = SLICE("key=hush")},
                      REFUSAL_ENFORCEMENT_UNAVAILABLE, clock_realtime());
}

static char folder[32], path[64];

static int open_spool(void **state)
{
    (void)state;
    snprintf(folder, sizeof(folder), "/tmp/tower-unit-XXXXXX");
    snprintf(path, sizeof(path), "%s/spool", mkdtemp(folder));
    return spool_open(path, &(struct error){0});
}

static int remove_spool(void **state)
{
    (void)state;
    spool_close();
    return folder_remove(folder);
}

static void restart(void)
{
    spool_close();
    assert_int_equal(spool_open(path, &(struct error){0}), 0);
}

static void spool_drain(struct buffer *frames)
{
    AUTO(buffer_release) struct buffer handover = {0};
    struct frame frame;

    for (; spool_begin_handover(&handover); buffer_clear(&handover)) {
        assert_int_equal(frame_decode(buffer_slice(&handover), &frame), buffer_len(&handover));
        buffer_append(frames, frame.handover);
        spool_end_handover(true);
    }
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
    AUTO(buffer_release) struct buffer frames = {0};

    refuse("a", 1);
    refuse("a", 2);
    refuse("a", 1);
    restart();
    refuse("a", 1);
    spool_drain(&frames);
    assert_int_equal(tally_of(buffer_slice(&frames), "a").entries, 2);
    assert_int_equal(tally_of(buffer_slice(&frames), "a").count, 4);
}

TEST(a_handover_comes_again_unchanged_until_it_is_stored)
{
    AUTO(buffer_release) struct buffer first = {0}, second = {0}, rest = {0};

    refuse("a", 1);
    assert_true(spool_begin_handover(&first));
    refuse("a", 1);
    restart();
    assert_true(spool_begin_handover(&second));
    assert_true(slice_equal(buffer_slice(&first), buffer_slice(&second)));
    spool_end_handover(true);
    restart();
    spool_drain(&rest);
    assert_int_equal(tally_of(buffer_slice(&rest), "a").count, 1);
    assert_true(spool_is_empty());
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
        cmocka_unit_test_setup_teardown(like_refusals_fold_also_across_a_save, open_spool,
                                        remove_spool),
        cmocka_unit_test_setup_teardown(a_handover_comes_again_unchanged_until_it_is_stored,
                                        open_spool, remove_spool),
        cmocka_unit_test_setup_teardown(a_flood_is_counted_and_displaces_nobody, open_spool,
                                        remove_spool),
        cmocka_unit_test_setup_teardown(many_sandboxes_cannot_outgrow_the_bound, open_spool,
                                        remove_spool),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
