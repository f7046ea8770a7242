#include "gateway/json/scan.h"

#include <endian.h>

/* A bit for each of a block's bytes. */
struct classes {
    uint64_t backslashes;
    uint64_t stops;     /* What cannot stand in a string by itself. */
    uint64_t escapable; /* What makes a common escape after a backslash. */
};

/* Taken as signed, the bytes below a space are the controls and all that is not ASCII. */
#define STOPS(bytes, strict)                                                                       \
    (((bytes) == '"') | ((bytes) < (signed char)((strict) ? ' ' : INT8_MIN)))
#define ESCAPABLE(bytes)                                                                           \
    (((bytes) == '"') | ((bytes) == '\\') | ((bytes) == 'n') | ((bytes) == 't') | ((bytes) == 'r'))

/* In each run of backslashes, every other one starts an escape. Adding a run's lowest bit to it
 * clears the run, which picks out those that begin on an even bit. */
static inline uint64_t escape_starts(uint64_t backslashes)
{
    const uint64_t even = 0x5555555555555555;
    uint64_t firsts = backslashes & ~(backslashes << 1);
    uint64_t even_runs = backslashes & ~(backslashes + (firsts & even));

    return (even_runs & even) | (backslashes & ~even_runs & ~even);
}

/* Inlined, so that each processor's copy calls its own `classify` directly. */
__attribute__((always_inline)) static inline size_t
pass_text_with(struct classes (*classify)(const char *, bool), struct slice *input, bool strict)
{
    size_t at = 0, escapes = 0;
    uint64_t in_escape = 0; /* 1 if the byte at `at` follows the start of one. */

    for (; at + SCAN_BLOCK <= input->len; at += SCAN_BLOCK) {
        struct classes block = classify(input->ptr + at, strict);
        uint64_t starts = escape_starts(block.backslashes & ~in_escape);
        uint64_t escaped = starts << 1 | in_escape;
        uint64_t ends = (block.stops & ~escaped) | (escaped & ~block.escapable);

        if (ends) {
            at += __builtin_ctzll(ends);
            escapes += __builtin_popcountll(escaped & ~ends & (ends - 1));
            in_escape = escaped >> __builtin_ctzll(ends) & 1;
            break;
        }
        escapes += __builtin_popcountll(escaped);
        in_escape = starts >> (SCAN_BLOCK - 1);
    }
    at -= in_escape;
    *input = slice_skip(*input, at);
    return at - escapes;
}

typedef signed char lanes __attribute__((vector_size(16)));

static lanes load(const char *bytes)
{
    lanes loaded;

    memcpy(&loaded, bytes, sizeof(loaded));
    return loaded;
}

/* The product gathers each byte's top bit in the highest byte. */
static uint64_t bits_of(lanes flags)
{
    const uint64_t tops = 0x8080808080808080, gather = 0x0002040810204081;
    uint64_t halves[2];

    memcpy(halves, &flags, sizeof(halves));
    return (le64toh(halves[0]) & tops) * gather >> 56 |
           (le64toh(halves[1]) & tops) * gather >> 56 << 8;
}

static struct classes classify(const char *block, bool strict)
{
    struct classes classes = {0};

    for (size_t at = 0; at < SCAN_BLOCK; at += sizeof(lanes)) {
        lanes bytes = load(block + at);

        classes.backslashes |= bits_of(bytes == '\\') << at;
        classes.stops |= bits_of(STOPS(bytes, strict)) << at;
        classes.escapable |= bits_of(ESCAPABLE(bytes)) << at;
    }
    return classes;
}

static size_t pass_text(struct slice *input, bool strict)
{
    return pass_text_with(classify, input, strict);
}

static size_t to_anchor(struct slice bytes, const struct slice *texts, size_t count)
{
    size_t at = 0;

    for (; at + sizeof(lanes) + SCAN_ANCHOR_LEN <= bytes.len; at += sizeof(lanes)) {
        lanes found = {0};

        for (const struct slice *text = texts; text < texts + count; text++)
            found |= (load(bytes.ptr + at) == (signed char)text->ptr[0]) &
                     (load(bytes.ptr + at + 1) == (signed char)text->ptr[1]) &
                     (load(bytes.ptr + at + 2) == (signed char)text->ptr[2]);
        if (bits_of(found))
            return at + __builtin_ctzll(bits_of(found));
    }
    return at;
}

const struct scanner portable_scanner = {pass_text, to_anchor};
const struct scanner *scanner = &portable_scanner;

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

typedef signed char wide_lanes __attribute__((vector_size(32)));

AVX2 static wide_lanes load_wide(const char *bytes)
{
    return (wide_lanes)_mm256_loadu_si256((const void *)bytes);
}

AVX2 static uint64_t bits_of_wide(wide_lanes low, wide_lanes high)
{
    return (uint32_t)_mm256_movemask_epi8((__m256i)low) |
           (uint64_t)(uint32_t)_mm256_movemask_epi8((__m256i)high) << 32;
}

AVX2 static struct classes classify_wide(const char *block, bool strict)
{
    wide_lanes low = load_wide(block), high = load_wide(block + sizeof(low));

    return (struct classes){bits_of_wide(low == '\\', high == '\\'),
                            bits_of_wide(STOPS(low, strict), STOPS(high, strict)),
                            bits_of_wide(ESCAPABLE(low), ESCAPABLE(high))};
}

AVX2 static size_t pass_text_wide(struct slice *input, bool strict)
{
    return pass_text_with(classify_wide, input, strict);
}

AVX2 static wide_lanes anchors_at(const char *bytes, const char *anchor)
{
    return (load_wide(bytes) == (signed char)anchor[0]) &
           (load_wide(bytes + 1) == (signed char)anchor[1]) &
           (load_wide(bytes + 2) == (signed char)anchor[2]);
}

AVX2 static size_t to_anchor_wide(struct slice bytes, const struct slice *texts, size_t count)
{
    size_t at = 0;

    for (; at + SCAN_BLOCK + SCAN_ANCHOR_LEN <= bytes.len; at += SCAN_BLOCK) {
        wide_lanes low = {0}, high = {0};

        for (const struct slice *text = texts; text < texts + count; text++) {
            low |= anchors_at(bytes.ptr + at, text->ptr);
            high |= anchors_at(bytes.ptr + at + sizeof(low), text->ptr);
        }
        if (bits_of_wide(low, high))
            return at + __builtin_ctzll(bits_of_wide(low, high));
    }
    return at + to_anchor(slice_skip(bytes, at), texts, count);
}

__attribute__((constructor)) static void choose_scanner(void)
{
    static const struct scanner wide = {pass_text_wide, to_anchor_wide};

    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2"))
        scanner = &wide;
}
#endif
