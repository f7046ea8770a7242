/* The commands that open a git push (gitprotocol-pack(5), "Reference Update Request"). They end
 * with a flush. What follows it, options and the pack, cannot name another ref. */
#include <ctype.h>

#include "common/base/cursor.h"
#include "common/base/memory.h"
#include "gateway/reading/findings.h"

#define LENGTH_LEN 4
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64

enum section { COMMANDS, CERTIFICATE_HEAD, SIGNED_COMMANDS, SIGNATURE };

struct push_reader {
    struct body_reader base;
    enum section section;
    bool begun, takes_side_band;
    struct buffer packet; /* With its length. */
};

static bool is_hex(uint8_t byte)
{
    return isxdigit(byte);
}

static bool is_zero(uint8_t byte)
{
    return byte == '0';
}

static bool is_ref_byte(uint8_t byte)
{
    return byte > ' ' && byte != 0x7f;
}

/* "OLD NEW REF". False if the line is something else. */
static bool take_command(struct push_reader *reader, struct slice line)
{
    struct cursor in = cursor_of(line);
    struct slice old = cursor_span(&in, is_hex);
    bool spaced = cursor_accept(&in, SLICE(" "));
    struct cursor new = cursor_of(cursor_span(&in, is_hex));

    if ((old.len != SHA1_DIGITS && old.len != SHA256_DIGITS) || !spaced ||
        new.rest.len != old.len || !cursor_accept(&in, SLICE(" ")))
        return false;

    struct slice ref = cursor_span(&in, is_ref_byte);

    /* A server might resolve these, and so reach another ref than the one that is named. */
    if (!cursor_finished(&in) || !slice_starts_with(ref, SLICE("refs/")) ||
        memmem(ref.ptr, ref.len, "..", 2))
        return false;
    want_list_add(&reader->base.findings->wants,
                  cursor_span(&new, is_zero).len == old.len ? WANT_DELETION : WANT_BRANCH, ref);
    return true;
}

/* git joins a certificate's packets, and takes all between its head and its last signature for
 * commands. So each packet must be one line, and a signature cannot hold a command's spaces. */
static bool take_signed_line(struct push_reader *reader, struct slice line)
{
    if (memchr(line.ptr, '\n', line.len) || memchr(line.ptr, '\0', line.len))
        return false;
    if (slice_equal(line, SLICE("push-cert-end")))
        reader->section = COMMANDS;
    else if (reader->section == CERTIFICATE_HEAD)
        reader->section += line.len == 0;
    else if (slice_starts_with(line, SLICE("-----")))
        reader->section = SIGNATURE;
    else if (reader->section == SIGNED_COMMANDS)
        return take_command(reader, line);
    else
        return !memmem(line.ptr, line.len, " refs/", strlen(" refs/"));
    return true;
}

static bool take_line(struct push_reader *reader, struct slice line)
{
    bool has_newline = slice_ends_with(line, SLICE("\n"));
    struct slice capabilities;

    line.len -= has_newline;
    if (reader->section != COMMANDS)
        return has_newline && take_signed_line(reader, line);
    if (slice_cut(line, '\0', &line, &capabilities))
        reader->takes_side_band |= memmem(capabilities.ptr, capabilities.len, "side-band-64k",
                                          strlen("side-band-64k")) != NULL;
    if (slice_equal(line, SLICE("push-cert")))
        reader->section = CERTIFICATE_HEAD;
    else if (!slice_starts_with(line, SLICE("shallow ")) || memchr(line.ptr, '\n', line.len))
        return take_command(reader, line);
    return true;
}

/* Gives the length that the packet's first bytes state, or LENGTH_LEN until they have come. */
static long packet_len(struct slice packet)
{
    struct cursor in = cursor_of(slice_head(packet, LENGTH_LEN));
    char digits[LENGTH_LEN + 1] = "";

    if (packet.len < LENGTH_LEN)
        return LENGTH_LEN;
    if (cursor_span(&in, is_hex).len != LENGTH_LEN)
        return -1;
    return strtol(memcpy(digits, packet.ptr, LENGTH_LEN), NULL, 16);
}

static void feed(struct body_reader *base, struct slice plain)
{
    struct push_reader *reader = (struct push_reader *)base;
    struct findings *findings = base->findings;
    struct buffer *packet = &reader->packet;

    while (plain.len && !findings->complete && !findings->fault) {
        struct slice piece =
            slice_head(plain, packet_len(buffer_slice(packet)) - buffer_len(packet));

        buffer_append(packet, piece);
        plain = slice_skip(plain, piece.len);
        reader->begun = true;

        long len = packet_len(buffer_slice(packet));

        if (len > (long)buffer_len(packet))
            continue;
        findings->complete = len == 0 && reader->section == COMMANDS;
        if (!findings->complete &&
            (len <= LENGTH_LEN || !take_line(reader, slice_skip(buffer_slice(packet), LENGTH_LEN))))
            findings->fault = "it is not a list of git's commands to update refs";
        buffer_clear(packet);
    }
}

static void end(struct body_reader *base)
{
    if (((struct push_reader *)base)->begun && !base->findings->complete)
        base->findings->fault = "the push ends within its commands";
}

/* git hides the body of a 403 here, and says "Everything up-to-date". Band 3 is a fatal error. */
static void refuse(struct body_reader *base, const char *message, struct own_refusal *refusal)
{
    if (((struct push_reader *)base)->takes_side_band)
        buffer_printf(&refusal->body, "%04zx\3%s\n0000", LENGTH_LEN + strlen(message) + 2, message);
    refusal->content_type = "application/x-git-receive-pack-result";
}

static void release(struct body_reader *base)
{
    buffer_release(&((struct push_reader *)base)->packet);
    free(base);
}

struct body_reader *push_reader_new(struct findings *findings)
{
    static const struct body_reader_ops ops = {feed, end, release, refuse};
    struct push_reader *reader = NEW(struct push_reader);

    reader->base = (struct body_reader){&ops, findings};
    return &reader->base;
}
