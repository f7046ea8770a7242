/* The input is what a run prints. However it arrives, the terminal gets the same bytes, and a
 * second reading of them, by a list of what is dangerous, finds nothing. */
#include "cli/screen/filter.h"
#include "tests/fuzz/property.h"

static bool is_among(unsigned long number, const unsigned long *list, size_t count)
{
    while (count > 0 && list[count - 1] != number)
        count--;
    return count > 0;
}

#define AMONG(number, ...)                                                                         \
    is_among(number, (const unsigned long[]){__VA_ARGS__},                                         \
             sizeof((unsigned long[]){__VA_ARGS__}) / sizeof(unsigned long))

static const char *check_csi(const char *at)
{
    const char *final = at + strspn(at, "0123456789:;<=>? !\"#$%&'()*+,-./");

    REQUIRE(*final >= '@' && *final <= '~');
    REQUIRE(!strchr("i]|y", *final));
    REQUIRE(*final != 't' || AMONG(strtoul(at, NULL, 10), 14, 16, 18, 22, 23));
    for (; (*final == 'h' || *final == 'l') && at < final; at++)
        if (at[-1] == '?' || at[-1] == ';')
            REQUIRE(!AMONG(strtoul(at, NULL, 10), 2, 38, 46, 67, 1036, 1051, 5522));
    return final + 1;
}

static const char *check_string(char opener, const char *at)
{
    const char *end = at;

    while ((uint8_t)*end >= ' ')
        end++;
    REQUIRE((*end == '\a' && opener == ']') || strncmp(end, "\033\\", 2) == 0);
    if (opener == ']')
        REQUIRE(*at >= '0' && *at <= '9' &&
                !AMONG(strtoul(at, NULL, 10), 3, 7, 46, 50, 51, 52, 1337, 5113, 5522));
    if (opener == 'P')
        REQUIRE(at[strspn(at, "0123456789;")] == 'q');
    for (const char *key = at; opener == '_' && key < end && *key != ';'; key++)
        REQUIRE(*at == 'G' && (strncmp(key, "t=", 2) != 0 || key[2] == 'd'));
    return end + (*end == '\a' ? 1 : 2);
}

static const char *check_sequence(const char *at)
{
    if (*at == '[')
        return check_csi(at + 1);
    if (*at && strchr("]P_", *at))
        return check_string(*at, at + 1);
    REQUIRE(!strchr("^XkZ%\\", *at));
    at += *at < '0';
    REQUIRE(*at >= '0' && *at <= '~');
    return at + 1;
}

/* A byte that could be a C1 control is always the tail of a character that is none. */
static void check_bytes(struct slice shown)
{
    size_t tail = 0;

    for (size_t i = 0; i < shown.len; i++) {
        uint8_t byte = shown.ptr[i];

        REQUIRE(byte != 0x05 && byte != 0x18);
        if (byte >= 0x80 && byte < 0xa0)
            REQUIRE(tail > 0 && (uint8_t)shown.ptr[i - 1] != 0xc2 &&
                    (uint8_t)shown.ptr[i - 1] != 0xe0);
        tail = byte >= 0xf0           ? 3
               : byte >= 0xe0         ? 2
               : byte >= 0xc2         ? 1
               : byte >= 0x80 && tail ? tail - 1
                                      : 0;
    }
    REQUIRE(!memmem(shown.ptr, shown.len, "::TRZSZ:TRANSFER:", 17));
}

static void filter_all(struct slice input, const struct cutting *cutting, struct buffer *out)
{
    struct screen_filter filter = {0};

    for (struct slice rest = input; rest.len;)
        screen_filter_feed(&filter, cutting_take(cutting, input, &rest), out);
    screen_filter_finish(&filter, out);
}

/* To a terminal that reads single bytes, whatever a character opens is closed at once. */
static void check_as_eight_bit(struct slice input)
{
    AUTO(buffer_release) struct buffer shown = {0};
    struct screen_filter filter = {.may_be_eight_bit = true};

    screen_filter_feed(&filter, input, &shown);
    screen_filter_finish(&filter, &shown);

    const char *at = buffer_string(&shown), *end = at + buffer_len(&shown);
    for (; at < end; at++) {
        if (!AMONG((uint8_t)*at, 0x90, 0x98, 0x9b, 0x9d, 0x9e, 0x9f))
            continue;
        while ((*at & 0xc0) == 0x80)
            at++;
        REQUIRE(strncmp(at, "\033\\", 2) == 0);
    }
}

static bool check(struct slice input)
{
    static const struct cutting uncut = {SIZE_MAX, SIZE_MAX};
    AUTO(buffer_release) struct buffer shown = {0}, again = {0};

    filter_all(input, &uncut, &shown);
    for (struct cutting cutting = {0}; cutting_next(&cutting, input); buffer_clear(&again)) {
        filter_all(input, &cutting, &again);
        REQUIRE(slice_equal(buffer_slice(&again), buffer_slice(&shown)));
    }

    /* Nothing more is removed, so nothing was spliced. Nothing is added, so no mode is left set. */
    filter_all(buffer_slice(&shown), &uncut, &again);
    REQUIRE(slice_equal(buffer_slice(&again), buffer_slice(&shown)));

    check_bytes(buffer_slice(&shown));
    check_as_eight_bit(input);

    const char *at = buffer_string(&shown), *end = at + buffer_len(&shown);
    bool has_sequence = false;
    for (; (at = memchr(at, '\033', end - at)); has_sequence = true)
        at = check_sequence(at + 1);
    return has_sequence;
}

static void seed(seed_sink add)
{
    add(SLICE("a\033[1;31mb\033]52;c;?\a\033]0;t\xe2\x9c\xb3\a\033]8;;https://a/\033\\c"));
    add(SLICE(
        "\033[?1049;5522;2004h\033[>5u\033[>4;2m\033=\033[<u\033[?1049l\033[=3;2u\033(0\016"));
    add(SLICE("\033Ptmux;\033\033]52;c;eA==\a\033\\\033P1000p\033\\\033P0;1|17/41\033\\\033[6n"));
    add(SLICE("\033_Ga=T,t=f;L2V0Yw==\033\\\033_Ga=T,t=d;AAAA\033\\\033Pq#0~~-\033\\\033[21t\005"));
    add(SLICE("\x9d"
              "52;c;?\x9c\xc2\x9d"
              "52;c;?\xc2\x9c\xc3\x9d\xe0\x82\x9d\033[2\n2t\033[5i"));
    add(SLICE("\033\033]1337;Copy=:eA==\a]52;c;?\a::TRZSZ:\033[mTRANSFER:R **\030B00000000000000"));
    add(SLICE("\033]4;1;?\a\033]11;#102030\a\033]99;i=1:p=body;x\033\\\033]9;4;1;5\a\033[2;9r"));
}

const struct property screen_property = {seed, check};
