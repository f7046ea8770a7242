#include "governor/access/budget.h"
#include "governor/access/grants.h"
#include "governor/access/tokens.h"
#include "governor/access/window.h"
#include "tests/unit/unit.h"

TEST(the_window_slides_by_the_second)
{
    struct window window = {0};

    window_advance(&window, 1000);
    window_add(&window, 1000, 2);
    window_advance(&window, 1010);
    window_add(&window, 1010, 1);
    assert_int_equal(window_wait(&window, 4), 0);
    assert_int_equal(window_wait(&window, 3), 50);
    assert_int_equal(window_wait(&window, 1), 60);

    window_advance(&window, 1059);
    assert_int_equal(window_wait(&window, 3), 1);
    window_advance(&window, 1060);
    assert_int_equal(window.total, 1);
    window_advance(&window, 500);
    assert_int_equal(window.total, 1);
    window_advance(&window, 1000000);
    assert_int_equal(window.total, 0);
}

static bool apply_token(struct tokens *tokens, const struct token *token, json_int_t version)
{
    struct record record = token_to_record(token);
    AUTO(json_decref) json_t *value = record.value;

    json_object_set_new(value, "version", json_integer(version));
    return tokens_apply(tokens, &record);
}

TEST(a_token_is_known_by_its_whole_hash_until_a_day_after_its_end)
{
    struct tokens tokens = {0};
    struct token token = {.operator_name = "o", .sandbox = "", .expires = HOUR};
    AUTO(secret_free) struct secret *text = token_generate(&tokens, &token);
    struct token_hash hash = token_hash_of(secret_slice(text));
    const struct slice key = {hash.bytes, TOKEN_HASH_LEN};

    assert_true(slice_starts_with(secret_slice(text), SLICE(TOKEN_PREFIX)));
    assert_false(apply_token(&tokens, &token, RECORD_VERSION));
    assert_int_equal(token_state_at(tokens_by_hash(&tokens, key), HOUR - 1), TOKEN_LIVE);
    assert_int_equal(token_state_at(tokens_by_hash(&tokens, key), HOUR), TOKEN_EXPIRED);
    hash.bytes[TOKEN_HASH_LEN - 1] ^= 1;
    assert_null(tokens_by_hash(&tokens, key));

    tokens_prune(&tokens, NULL, HOUR + DAY - 1);
    assert_non_null(tokens.oldest);
    tokens_prune(&tokens, NULL, HOUR + DAY);
    assert_null(tokens_by_id(&tokens, token.id.text));
    tokens_release(&tokens);
}

TEST(a_barred_token_stays_barred_and_a_newer_record_allows_nothing)
{
    struct tokens tokens = {0};
    struct token token = {.operator_name = "o", .sandbox = ""};

    secret_free(token_generate(&tokens, &token));
    apply_token(&tokens, &token, RECORD_VERSION);
    tokens.oldest->barred = true;
    assert_true(apply_token(&tokens, &token, RECORD_VERSION));
    assert_int_equal(token_state_at(tokens.oldest, 0), TOKEN_REVOKED);
    assert_true(apply_token(&tokens, &token, RECORD_VERSION + 1));
    assert_null(tokens.oldest);
    tokens_release(&tokens);
}

static void grant(struct grants *grants, const char *id, const char *host, uint64_t expires)
{
    struct grant_terms terms = {"o", "root", host, 443, .tls = true, .expires = expires};
    struct record record = grant_to_record(id, &terms);

    grants_apply(grants, &record);
    json_decref(record.value);
}

/* The id of the grant that allows the name, or "". */
static const char *granted_by(struct grants *grants, const char *who, const char *name,
                              uint64_t now)
{
    const struct host_index *index = grants_of(grants, who, now);
    struct host_match match = {0};

    if (index)
        host_index_match_name(index, slice_of(name), (struct host_query){.port = 443}, &match);
    return match.allow ? grant_of_rule(match.allow)->id : "";
}

TEST(grants_end_one_by_one)
{
    struct grants grants = {0};

    grant(&grants, "brief", "a.z.test", 10);
    grant(&grants, "lasting", "*.z.test", 0);
    assert_string_equal(granted_by(&grants, "o", "a.z.test", 9), "brief");
    assert_string_equal(granted_by(&grants, "other", "a.z.test", 9), "");
    assert_string_equal(granted_by(&grants, "o", "a.z.test", 10), "lasting");
    assert_true(grants_apply(&grants, &(struct record){GRANT_KIND, "lasting"}));
    grant(&grants, "later", "b.z.test", 0);
    assert_string_equal(granted_by(&grants, "o", "a.z.test", 11), "");
    assert_string_equal(granted_by(&grants, "o", "b.z.test", 11), "later");
    grants_release(&grants);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_window_slides_by_the_second),
        cmocka_unit_test(a_token_is_known_by_its_whole_hash_until_a_day_after_its_end),
        cmocka_unit_test(a_barred_token_stays_barred_and_a_newer_record_allows_nothing),
        cmocka_unit_test(grants_end_one_by_one),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
