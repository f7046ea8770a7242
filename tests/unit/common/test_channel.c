#include "common/ipc/channel.h"
#include "tests/unit/unit.h"

static struct channel client, server;

/* Gives the server's result. */
static int shake_hands(const struct role_key *offered, const struct role_key *known, size_t count)
{
    int ends[2], client_state = 1, server_state = 1;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_int_equal(channel_tls_client(&client, ends[0], offered), 0);
    assert_int_equal(channel_tls_server(&server, ends[1], known, count), 0);
    for (int turn = 0; turn < 10 && client_state >= 0 && server_state > 0; turn++) {
        client_state = channel_handshake(&client);
        server_state = channel_handshake(&server);
    }
    return server_state;
}

static void hang_up(void)
{
    channel_close(&client);
    channel_close(&server);
}

TEST(a_key_proves_its_own_role_and_no_other)
{
    AUTO(secret_free) struct secret *gateway = secret_random(32);
    AUTO(secret_free) struct secret *admin = secret_random(32);
    const struct role_key known[] = {{ROLE_ADMIN, admin}, {ROLE_GATEWAY, gateway}};

    assert_int_equal(shake_hands(&known[1], known, 2), 0);
    assert_int_equal(channel_tls_role(&server), ROLE_GATEWAY);
    hang_up();

    assert_int_equal(shake_hands(&(struct role_key){ROLE_ADMIN, gateway}, known, 2), -EPROTO);
    assert_int_equal(channel_tls_role(&server), ROLE_NONE);
    hang_up();

    assert_int_equal(shake_hands(&(struct role_key){ROLE_PANEL, gateway}, known, 2), -EPROTO);
    hang_up();
}

TEST(bytes_cross_encrypted_and_whole)
{
    AUTO(secret_free) struct secret *key = secret_random(32);
    AUTO(buffer_release) struct buffer out = {0};
    AUTO(buffer_release) struct buffer in = {0};
    const struct role_key panel = {ROLE_PANEL, key};
    char wire[4096];

    assert_int_equal(shake_hands(&panel, &panel, 1), 0);
    buffer_printf(&out, "%01000000d", 1);
    assert_int_equal(channel_write(&client, &out, NULL), -EAGAIN);
    assert_int_equal(recv(server.fd, wire, sizeof(wire), MSG_PEEK), sizeof(wire));
    assert_null(memmem(wire, sizeof(wire), "00000000", 8));

    while (channel_read(&server, &in, NULL) > 0)
        channel_write(&client, &out, NULL);
    assert_int_equal(buffer_len(&in), 1000000);
    assert_true(slice_ends_with(buffer_slice(&in), SLICE("001")));
    hang_up();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_proves_its_own_role_and_no_other),
        cmocka_unit_test(bytes_cross_encrypted_and_whole),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
