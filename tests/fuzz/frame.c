/* A frame that decodes encodes to the same bytes, and no start of it is refused. */
#include "common/wire/frame.h"
#include "tests/fuzz/property.h"

static bool check(struct slice input)
{
    AUTO(buffer_release) struct buffer encoded = {0};
    struct frame frame, part;
    long len = frame_decode(input, &frame);

    for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
        long early = frame_decode(slice_head(input, cutting.first), &part);

        REQUIRE(early == len || (early == 0 && (len < 0 || cutting.first < (size_t)len)));
    }
    if (len <= 0)
        return false;

    frame_encode(&encoded, &frame);
    REQUIRE(slice_equal(buffer_slice(&encoded), slice_head(input, len)));
    return true;
}

static void seed(seed_sink add)
{
    const struct slice hash = SLICE("0123456789abcdef0123456789abcdef");
    const struct frame_request request = {
        .sandbox = SLICE("s1"),
        .token_hash = hash,
        .path = PATH_PROVIDER,
        .host = SLICE("api.test"),
        .port = 443,
        .provider = SLICE("echo"),
        .method = SLICE("GET"),
        .target = SLICE("/%61"),
        .normalised = SLICE("/a"),
        .query = SLICE("b=c"),
        .wants = SLICE("\1\0\1m"),
    };
    const struct frame frames[] = {
        {FRAME_EVALUATE, 1, .evaluate = {.deadline = 5, .request = request}},
        {FRAME_VERDICT, 2, .verdict = {.verdict = VERDICT_ALLOW, .company = SLICE("acme")}},
        {FRAME_PREVIEW, 3, .preview = {.body_len = 2, .body_hash = hash, .start = SLICE("{}")}},
        {FRAME_ADDRESSES, 4, .addresses = hash},
        {FRAME_PERMITTED, 5, .permitted = 3},
        {FRAME_REVOKE, 6, .revoke = REFUSAL_INVALID_TOKEN},
        {FRAME_OUTCOME, 7, .outcome = {.status = 200, .sent = true, .model = SLICE("m")}},
        {FRAME_REFUSED, 8,
         .refused = {.count = 2, .refusal = REFUSAL_TOO_LARGE, .request = request}},
        {FRAME_HEARTBEAT, 0},
        {FRAME_USAGE, 0,
         .usage = {1, SLICE("default"), SLICE("echo"), .kind = CHARGE_BATCH, .tokens.input = 9}},
        {FRAME_RENEW, 9},
        {FRAME_RESUME, 10, .resume = {.seq = 3, .verdict = VERDICT_ALLOW, .request = request}},
        {FRAME_HANDOVER, 11, .handover = SLICE("")},
        {FRAME_RECEIPT, 11, .stored = true},
    };

    for (size_t i = 0; i < ARRAY_LEN(frames); i++) {
        AUTO(buffer_release) struct buffer encoded = {0};

        frame_encode(&encoded, &frames[i]);
        add(buffer_slice(&encoded));
    }
}

const struct property frame_property = {seed, check};
