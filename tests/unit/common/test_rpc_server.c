#include "common/files/file.h"
#include "common/ipc/rpc_server.h"
#include "tests/unit/unit.h"

static sd_event *loop;
static struct rpc_server *server;
static struct channel caller;
static struct rpc_call *deferred;
static struct buffer replies;
static int closed_peers;

static int handle_echo(struct rpc_call *call)
{
    call->result = json_incref(call->params);
    call->reply_fds = call->fds;
    call->fds.count = 0;
    return 0;
}

static int handle_later(struct rpc_call *call)
{
    deferred = call;
    return RPC_LATER;
}

static void count_close(void *context, struct rpc_peer *peer)
{
    (void)context, (void)peer;
    closed_peers++;
}

static void open_as(enum role role)
{
    static const struct rpc_method methods[] = {
        {"echo", ROLE_ADMIN | ROLE_PANEL, handle_echo}, {"later", ROLE_ADMIN, handle_later}, {0}};
    int ends[2];

    assert_int_equal(sd_event_new(&loop), 0);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    server = rpc_server_new(
        loop, &(struct rpc_options){methods, .max_message = 100, .on_close = count_close});
    assert_int_equal(rpc_server_adopt(server, (struct channel){.fd = ends[0]}, role), 0);
    caller = (struct channel){.fd = ends[1]};
    closed_peers = 0;
}

static void close_all(void)
{
    channel_close(&caller);
    rpc_server_free(server);
    sd_event_unref(loop);
    buffer_release(&replies);
}

/* Sends the text, and gives all that has come back since the last time. */
static const char *exchange(const char *text, struct fd_list *fds)
{
    AUTO(buffer_release) struct buffer out = {0};

    buffer_append(&out, slice_of(text));
    assert_int_equal(channel_write(&caller, &out, fds), 0);
    if (fds)
        fd_list_close(fds);
    while (sd_event_run(loop, 0) > 0)
        ;
    buffer_release(&replies);
    channel_read(&caller, &replies, fds);
    return buffer_string(&replies);
}

TEST(serves_split_and_pipelined_calls)
{
    open_as(ROLE_ADMIN);
    assert_string_equal(exchange("{\"id\":1,\"method\":\"echo\",\"par", NULL), "");
    assert_string_equal(exchange("ams\":{\"a\":2}}\r\n{\"id\":\"x\",\"method\":\"echo\"}\n", NULL),
                        "{\"id\":1,\"result\":{\"a\":2}}\n{\"id\":\"x\",\"result\":{}}\n");
    close_all();
}

TEST(refuses_by_role_name_syntax_and_size)
{
    char huge[102] = {0};

    open_as(ROLE_PANEL);
    assert_contains(exchange("{\"id\":1,\"method\":\"later\"}\n", NULL), "\"forbidden\"");
    assert_contains(exchange("{\"id\":1,\"method\":\"reveal\"}\n", NULL), "\"unknown_method\"");
    assert_contains(exchange("{\"method\":\"later\",\"method\":\"echo\"}\n", NULL), "bad_request");
    assert_contains(exchange("{\"method\":\"echo\",\"params\":[]}\n", NULL), "bad_request");
    assert_null(strstr(exchange("{\"key\": hunter2}\n", NULL), "hunter2"));
    assert_int_equal(closed_peers, 0);
    assert_contains(exchange(memset(huge, ' ', 101), NULL), "\"too_large\"");
    assert_int_equal(closed_peers, 1);
    close_all();
}

TEST(a_deferred_call_is_answered_after_a_half_close)
{
    open_as(ROLE_ADMIN);
    assert_string_equal(exchange("{\"id\":1,\"method\":\"later\"}\n", NULL), "");
    shutdown(caller.fd, SHUT_WR);
    assert_string_equal(exchange("", NULL), "");
    rpc_finish(deferred, error_set_code(&deferred->error, EIO, "late", "too late"));
    assert_string_equal(exchange("", NULL),
                        "{\"id\":1,\"error\":{\"code\":\"late\",\"message\":\"too late\"}}\n");
    assert_int_equal(closed_peers, 1);
    close_all();
}

TEST(a_deferred_call_outlives_its_peer)
{
    open_as(ROLE_ADMIN);
    exchange("{\"id\":1,\"method\":\"later\"}\n", NULL);
    channel_close(&caller);
    exchange("", NULL);
    assert_int_equal(closed_peers, 1);
    rpc_finish(TAKE_PTR(deferred), 0);
    assert_int_equal(closed_peers, 1);
    close_all();
}

TEST(descriptors_travel_both_ways)
{
    int ends[2];
    char byte;

    open_as(ROLE_ADMIN);
    assert_int_equal(pipe(ends), 0);

    struct fd_list fds = {{ends[1]}, 1};
    exchange("{\"id\":1,\"method\":\"echo\"}\n", &fds);
    assert_int_equal(fds.count, 1);
    assert_int_equal(file_write_all(fds.fds[0], SLICE("x")), 0);
    fd_list_close(&fds);
    assert_int_equal(read(ends[0], &byte, 1), 1);
    assert_int_equal(read(ends[0], &byte, 1), 0); /* The server kept no copy. */
    close(ends[0]);
    close_all();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(serves_split_and_pipelined_calls),
        cmocka_unit_test(refuses_by_role_name_syntax_and_size),
        cmocka_unit_test(a_deferred_call_is_answered_after_a_half_close),
        cmocka_unit_test(a_deferred_call_outlives_its_peer),
        cmocka_unit_test(descriptors_travel_both_ways),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
