#include <net/ethernet.h>

#include "agent/drops/drop.h"
#include "common/base/memory.h"
#include "tests/unit/unit.h"

/* UDP from 10.0.0.1:7 to 192.0.2.1:53, behind four bytes of IP options. */
static const char datagram[] = "\x46\0\0\x20\0\0\0\0\x40\x11\0\0\x0a\0\0\x01\xc0\0\x02\x01"
                               "\x01\x01\x01\x01\0\x07\0\x35";

static void assert_row(const struct drop *drop, const char *part)
{
    AUTO(json_decref) json_t *row = drop_to_json(drop);
    AUTO(free) char *text = json_dumps(row, JSON_COMPACT);

    assert_contains(text, part);
}

TEST(a_packet_names_its_far_end)
{
    struct logged_packet packet = {.bytes = {datagram, sizeof(datagram) - 1},
                                   .ethertype = ETHERTYPE_IP};
    struct drop drop = drop_from_packet(&packet, false);

    assert_row(&drop,
               "\"udp\",\"direction\":\"out\",\"address\":\"192.0.2.1\",\"port\":53,\"count");
    drop = drop_from_packet(&packet, true);
    assert_row(&drop, "\"source\":\"10.0.0.1\"");
    packet.inbound = true;
    drop = drop_from_packet(&packet, false);
    assert_row(&drop, "\"in\",\"address\":\"10.0.0.1\",\"port\":53");
}

TEST(a_packet_may_end_anywhere)
{
    for (size_t len = 0; len < sizeof(datagram) - 1; len++) {
        AUTO(free) char *bytes = memcpy(xmalloc(len), datagram, len);
        struct logged_packet v4 = {.bytes = {bytes, len}, .ethertype = ETHERTYPE_IP};
        struct logged_packet v6 = {.bytes = {bytes, len}, .ethertype = ETHERTYPE_IPV6};

        assert_int_equal(drop_from_packet(&v4, false).what.port, 0);
        assert_int_equal(drop_from_packet(&v6, false).what.kind, TOWER_DROP_FRAME);
    }
}

TEST(names_that_fill_their_field_stay_text)
{
    struct drop drop = {.what = {.kind = TOWER_DROP_UNIX, .pid = 1, .path = {"@a\0\x1b"}}};

    memset(drop.what.comm, '\n', sizeof(drop.what.comm));
    assert_row(&drop, "\"address\":\"@a\\\\x00\\\\x1b\"");
    assert_row(&drop, "\\\\x0a\\\\x0a\",\"count");
}

TEST(a_summary_is_short_and_adds_up)
{
    AUTO(json_decref) json_t *summary = json_array();
    json_int_t total = 0;

    for (uint32_t pid = 1; pid <= 1000; pid++)
        drop_summarise(summary,
                       &(struct drop){.what = {.pid = pid, .port = pid % 100}, .count = 2});
    for (size_t i = 0; i < json_array_size(summary); i++)
        total += json_integer_value(json_object_get(json_array_get(summary, i), "count"));
    assert_int_equal(json_array_size(summary), 65);
    assert_int_equal(total, 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_packet_names_its_far_end),
        cmocka_unit_test(a_packet_may_end_anywhere),
        cmocka_unit_test(names_that_fill_their_field_stay_text),
        cmocka_unit_test(a_summary_is_short_and_adds_up),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
