#include "gateway/json/scan.h"

#include <endian.h>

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

/* Taken as signed, the bytes below a space are the controls and all that is not ASCII. */
static uint64_t string_stops(const char block[SCAN_BLOCK], bool strict)
{
    signed char lowest = strict ? ' ' : INT8_MIN;
    uint64_t stops = 0;

    for (size_t at = 0; at < SCAN_BLOCK; at += sizeof(lanes)) {
        lanes bytes = load(block + at);

        stops |= bits_of((bytes == '"') | (bytes == '\\') | (bytes < lowest)) << at;
    }
    return stops;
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

const struct scanner portable_scanner = {string_stops, to_anchor};
const struct scanner *scanner = &portable_scanner;

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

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

AVX2 static uint64_t string_stops_wide(const char block[SCAN_BLOCK], bool strict)
{
    wide_lanes low = load_wide(block), high = load_wide(block + sizeof(low));
    signed char lowest = strict ? ' ' : INT8_MIN;

    return bits_of_wide((low == '"') | (low == '\\') | (low < lowest),
                        (high == '"') | (high == '\\') | (high < lowest));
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
    static const struct scanner wide = {string_stops_wide, to_anchor_wide};

    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2"))
        scanner = &wide;
}
#endif
