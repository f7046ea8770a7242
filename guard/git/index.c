#include "guard/git/index.h"

#include <errno.h>

#include "common/base/cursor.h"

#define STAT_SIZE 40
#define FLAG_EXTENDED 0x4000
#define LENGTH_MASK 0xfff /* All set for a name that is at least this long. */
#define MAX_NAME 65536

struct index {
    struct slice text;
    size_t hash_size;
    uint64_t version, count;
};

static bool stays_in_tree(struct slice path)
{
    struct slice name;

    if (slice_starts_with(path, SLICE("/")))
        return false;
    while (path.len) {
        slice_cut(path, '/', &name, &path);
        if (slice_equal(name, SLICE("..")) || slice_equal_nocase(name, SLICE(".git")))
            return false;
    }
    return true;
}

/* The "offset encoding" of gitformat-pack(5). */
static uint64_t take_number(struct cursor *cursor)
{
    uint64_t byte = cursor_uint(cursor, 1), number = byte & 0x7f;

    while ((byte & 0x80) && number < MAX_NAME) {
        byte = cursor_uint(cursor, 1);
        number = (number + 1) << 7 | (byte & 0x7f);
    }
    return byte & 0x80 ? UINT64_MAX : number;
}

static bool is_in_name(uint8_t byte)
{
    return byte != 0;
}

/* In version 4, a name shares its start with the one before, unless it is the first of a block. */
static int check_entries(const struct index *index, struct cursor *cursor, uint64_t count)
{
    char name[MAX_NAME];
    size_t len = 0;

    for (uint64_t i = 0; i < count; i++) {
        size_t before = cursor->rest.len;

        cursor_take(cursor, STAT_SIZE + index->hash_size);

        uint64_t flags = cursor_uint(cursor, 2);
        cursor_take(cursor, flags & FLAG_EXTENDED ? 2 : 0);

        uint64_t dropped = index->version == 4 ? take_number(cursor) : len;
        struct slice end = cursor_span(cursor, is_in_name);
        cursor_take(cursor, index->version == 4 ? 1 : 8 - (before - cursor->rest.len) % 8);
        if (cursor->failed)
            return -ENODATA;
        if (dropped > (i > 0 ? len : MAX_NAME))
            return -EPERM;
        len = i > 0 ? len - dropped : 0;
        if (end.len > MAX_NAME - len)
            return -EPERM;
        memcpy(name + len, end.ptr, end.len);
        len += end.len;
        if ((flags & LENGTH_MASK) != (len < LENGTH_MASK ? len : LENGTH_MASK) ||
            !stays_in_tree((struct slice){name, len}))
            return -EPERM;
    }
    return 0;
}

/* With threads, git reads the entries that this table points to. */
static int check_blocks(const struct index *index, struct slice table)
{
    struct cursor cursor = cursor_of(slice_skip(table, 4));
    uint64_t left = index->count;

    while (cursor.rest.len) {
        struct cursor block = cursor_of(slice_skip(index->text, cursor_uint(&cursor, 4)));
        uint64_t count = cursor_uint(&cursor, 4);

        if (cursor.failed || count > left || check_entries(index, &block, count) < 0)
            return -EPERM;
        left -= count;
    }
    return left == 0 ? 0 : -EPERM;
}

/* With threads, git takes the extensions from where the last one says. */
static bool leads_elsewhere(const struct index *index, size_t entries_end)
{
    size_t size = 12 + 2 * index->hash_size;
    struct cursor last =
        cursor_of(slice_skip(index->text, index->text.len < size ? 0 : index->text.len - size));

    return cursor_accept(&last, SLICE("EOIE")) && cursor_uint(&last, 4) &&
           cursor_uint(&last, 4) != entries_end;
}

int index_check(struct slice text, size_t hash_size)
{
    struct cursor cursor = cursor_of(text);
    struct slice signature = cursor_take(&cursor, 4);
    struct index index = {text, hash_size, cursor_uint(&cursor, 4)};
    bool has_table = false;

    index.count = cursor_uint(&cursor, 4);
    if (cursor.failed)
        return -ENODATA;
    if (!slice_equal(signature, SLICE("DIRC")) || index.version < 2 || index.version > 4)
        return -EPERM;

    int status = check_entries(&index, &cursor, index.count);
    if (status < 0 || leads_elsewhere(&index, text.len - cursor.rest.len))
        return status ?: -EPERM;
    while (status == 0 && !cursor.failed && cursor.rest.len > hash_size) {
        bool is_table = slice_equal(cursor_take(&cursor, 4), SLICE("IEOT"));
        struct slice extension = cursor_sized(&cursor, 4);

        if (is_table && !cursor.failed)
            status = has_table ? -EPERM : check_blocks(&index, extension);
        has_table |= is_table;
    }
    return status ?: cursor.failed || cursor.rest.len < hash_size ? -ENODATA : 0;
}
