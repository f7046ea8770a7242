#include <fcntl.h>
#include <sys/socket.h>

#include "cli/run/pump.h"
#include "common/base/cleanup.h"
#include "tests/unit/unit.h"

static struct pump pump;
static int source, sink;

/* source -> socket -> pump -> pipe of one page -> sink */
static int set_up(void **state)
{
    int in[2], out[2];

    (void)state;
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, in) || pipe2(out, O_NONBLOCK) ||
        fcntl(out[0], F_SETPIPE_SZ, 1) < 0)
        return -1;
    source = in[0];
    sink = out[0];
    pump_open(&pump, in[1], out[1]);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    pump_close(&pump);
    auto_close(&source);
    auto_close(&sink);
    return 0;
}

TEST(a_blocking_socket_does_not_block_it)
{
    assert_int_equal(pump_step(&pump).len, 0);
    assert_true(pump_is_open(&pump));
    assert_int_equal(pump_wait(&pump).events, POLLIN);
}

TEST(draining_waits_for_a_slow_reader_but_not_for_the_writer)
{
    static char sent[100000], received[sizeof(sent)];
    size_t len = 0;

    (void)state;
    arc4random_buf(sent, sizeof(sent));
    assert_int_equal(write(source, sent, sizeof(sent)), sizeof(sent));
    pump_drain(&pump);
    assert_int_equal(pump_wait(&pump).events, POLLOUT);

    for (ssize_t count; (count = read(sink, received + len, sizeof(sent) - len)) > 0; len += count)
        pump_drain(&pump);
    assert_false(pump_is_open(&pump));
    assert_int_equal(len, sizeof(sent));
    assert_memory_equal(received, sent, len);
}

TEST(the_end_of_input_is_passed_on)
{
    char byte;

    (void)state;
    auto_close(&source);
    pump_step(&pump);
    assert_int_equal(read(sink, &byte, 1), 0);
}

#define WITH_FIXTURE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_FIXTURE(a_blocking_socket_does_not_block_it),
        WITH_FIXTURE(draining_waits_for_a_slow_reader_but_not_for_the_writer),
        WITH_FIXTURE(the_end_of_input_is_passed_on),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
