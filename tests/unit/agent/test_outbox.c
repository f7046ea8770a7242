#include "agent/drops/outbox.h"
#include "tests/unit/unit.h"

static void add(struct outbox *outbox, const char *pin, int port)
{
    outbox_add(outbox, json_pack("{s:s,s:s,s:s,s:i,s:i}", "event", "kernel.drop", "layer", "bpf",
                                 "pin", pin, "port", port, "count", 2));
}

TEST(one_pin_s_backlog_is_bounded_and_folds_no_other_s)
{
    struct outbox outbox;
    json_int_t total = 0;

    outbox_init(&outbox, NULL);
    for (int port = 1; port <= 2 * OUTBOX_ROWS_PER_PIN; port++)
        add(&outbox, "noisy", port);
    add(&outbox, "quiet", 22);

    assert_int_equal(json_array_size(outbox.rows), OUTBOX_ROWS_PER_PIN + 2);
    for (size_t i = 0; i <= OUTBOX_ROWS_PER_PIN; i++)
        total += json_integer_value(json_object_get(json_array_get(outbox.rows, i), "count"));
    assert_int_equal(total, 4 * OUTBOX_ROWS_PER_PIN);
    assert_null(json_object_get(json_array_get(outbox.rows, OUTBOX_ROWS_PER_PIN), "port"));
    assert_non_null(json_object_get(json_array_get(outbox.rows, OUTBOX_ROWS_PER_PIN + 1), "port"));
    outbox_release(&outbox);
}

TEST(a_batch_stays_the_same_until_it_is_dropped)
{
    struct outbox first, next;

    outbox_init(&first, NULL);
    assert_false(outbox_make_batch(&first));
    for (int port = 0; port <= OUTBOX_BATCH_ROWS; port++)
        add(&first, "a", port);
    assert_true(outbox_make_batch(&first));

    AUTO(json_decref) json_t *saved = outbox_to_json(&first);
    AUTO(json_decref) json_t *copy = json_deep_copy(saved);
    outbox_init(&next, copy);
    assert_false(outbox_make_batch(&next));
    assert_true(json_equal(first.batch, next.batch));

    outbox_drop_batch(&next);
    assert_true(outbox_make_batch(&next));
    assert_int_equal(json_array_size(json_object_get(next.batch, "events")), 1);
    assert_false(
        json_equal(json_object_get(first.batch, "batch"), json_object_get(next.batch, "batch")));
    outbox_release(&first);
    outbox_release(&next);
}

TEST(the_ends_in_a_version_1_ledger_are_still_sent)
{
    AUTO(json_decref) json_t *saved = json_pack("{s:[],s:[s]}", "rows", "ended", "5d0c7e21a9b3");
    struct outbox outbox;

    outbox_init(&outbox, saved);
    assert_string_equal(json_text_at(json_array_get(outbox.ended, 0), "sandbox"), "5d0c7e21a9b3");
    outbox_release(&outbox);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_pin_s_backlog_is_bounded_and_folds_no_other_s),
        cmocka_unit_test(a_batch_stays_the_same_until_it_is_dropped),
        cmocka_unit_test(the_ends_in_a_version_1_ledger_are_still_sent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
