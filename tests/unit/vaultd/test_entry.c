#include "vaultd/entry.h"

#include "tests/unit/unit.h"

static struct error error;

static struct secret *key_at(const json_t *vector, const char *name)
{
    AUTO(buffer_release) struct buffer bytes = {0};

    assert_int_equal(hex_decode(&bytes, slice_of(json_text_at(vector, name))), 0);
    return secret_copy(buffer_slice(&bytes));
}

static void check_vector(json_t *vector)
{
    AUTO(entry_release) struct entry entry = {0};
    AUTO(secret_free) struct secret *root = key_at(vector, "root_hex");
    AUTO(secret_free) struct secret *kek = key_at(vector, "kek_hex");
    AUTO(secret_free) struct secret *dek = key_at(vector, "dek_hex");
    AUTO(secret_free) struct secret *value = NULL;

    json_object_set_new(vector, "ref", json_string("echo"));
    assert_int_equal(entry_from_json(&entry, vector, &error), 0);

    AUTO(secret_free) struct secret *derived = tenant_key(root, entry.tenant);
    AUTO(secret_free)
    struct secret *unwrapped =
        data_key_unwrap(root, entry.tenant, buffer_slice(&entry.wrapped_dek));
    assert_memory_equal(derived->bytes, kek->bytes, KEY_SIZE);
    assert_memory_equal(unwrapped->bytes, dek->bytes, KEY_SIZE);
    assert_int_equal(entry_open_unbound(&entry, root, &value, &error), 0);
    assert_slice_equal(secret_slice(value), json_text_at(vector, "secret"));
}

TEST(known_answers)
{
    AUTO(json_decref) json_t *vectors = json_load_file("tests/data/envelope.json", 0, NULL);

    assert_int_equal(json_array_size(vectors), 3);
    for (size_t i = 0; i < json_array_size(vectors); i++)
        check_vector(json_array_get(vectors, i));
}

static struct entry stored(const struct secret *root)
{
    struct entry entry = {{"acme", "u1"}, "echo"};

    entry.destination = json_pack("{ss,ss}", "url", "https://a.test", "trust", "system");
    entry_seal(&entry, root, SLICE("sk-value"));
    entry_bind(&entry, root);
    return entry;
}

static bool opens(const struct entry *entry, const struct secret *root)
{
    AUTO(secret_free) struct secret *value = NULL;

    return entry_open(entry, root, &value, &error) == 0;
}

TEST(a_flipped_bit_anywhere_is_an_error)
{
    AUTO(secret_free) struct secret *root = secret_random(KEY_SIZE);
    AUTO(entry_release) struct entry entry = stored(root);
    struct buffer *parts[] = {&entry.wrapped_dek, &entry.wrapped_value, &entry.binding};

    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        for (size_t bit = 0; bit < 8 * buffer_len(parts[i]); bit++) {
            parts[i]->data[bit / 8] ^= 1 << bit % 8;
            assert_false(opens(&entry, root));
            parts[i]->data[bit / 8] ^= 1 << bit % 8;
        }
    }
    assert_true(opens(&entry, root));
}

TEST(the_binding_covers_ref_and_destination_but_not_their_order)
{
    AUTO(secret_free) struct secret *root = secret_random(KEY_SIZE);
    AUTO(entry_release) struct entry entry = stored(root);

    entry.ref = "other";
    assert_false(opens(&entry, root));
    entry.ref = "echo";
    json_object_del(entry.destination, "url");
    assert_false(opens(&entry, root));
    json_object_set_new(entry.destination, "url", json_string("https://a.test"));
    assert_true(opens(&entry, root));
}

TEST(a_data_key_rewrapped_for_another_tenant_does_not_carry_the_value_along)
{
    AUTO(secret_free) struct secret *root = secret_random(KEY_SIZE);
    AUTO(entry_release) struct entry entry = stored(root);
    AUTO(secret_free)
    struct secret *key = data_key_unwrap(root, entry.tenant, buffer_slice(&entry.wrapped_dek));

    entry.tenant.company = "rival";
    buffer_release(&entry.wrapped_dek);
    data_key_wrap(&entry.wrapped_dek, root, entry.tenant, key);
    assert_false(opens(&entry, root));
    assert_string_equal(error.code, "binding_failed");
}

TEST(the_binding_survives_a_new_root)
{
    AUTO(secret_free) struct secret *root = secret_random(KEY_SIZE);
    AUTO(secret_free) struct secret *next = secret_random(KEY_SIZE);
    AUTO(entry_release) struct entry entry = stored(root);

    assert_int_equal(entry_rewrap(&entry, root, next, &error), 0);
    assert_true(opens(&entry, next));
    assert_false(opens(&entry, root));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_answers),
        cmocka_unit_test(a_flipped_bit_anywhere_is_an_error),
        cmocka_unit_test(the_binding_covers_ref_and_destination_but_not_their_order),
        cmocka_unit_test(a_data_key_rewrapped_for_another_tenant_does_not_carry_the_value_along),
        cmocka_unit_test(the_binding_survives_a_new_root),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
