#include "gateway/json/reader.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <stddef.h>

#include "common/base/cursor.h"
#include "gateway/json/scan.h"

enum expectation { DOCUMENT, VALUE, VALUE_OR_END, KEY, KEY_OR_END, COLON, COMMA_OR_END, NOTHING };
enum within { BETWEEN, IN_STRING, IN_ESCAPE, IN_UNIT, IN_CHARACTER, IN_WORD };

#define REPLACEMENT 0xfffd
#define TOO_MANY_KEYS "the JSON has more than 16384 keys in objects that are open at once"

static enum json_token fail(struct json_reader *reader, const char *fault)
{
    reader->fault = fault;
    return JSON_TOKEN_NONE;
}

static uint8_t take_byte(struct slice *input)
{
    input->len--;
    return *input->ptr++;
}

static void keep(struct json_reader *reader, struct slice bytes)
{
    if (reader->in_key && reader->strict)
        reader->hash = key_hash_extend(reader->hash, bytes);
    if (reader->len < JSON_TEXT_MAX &&
        (reader->in_key || !reader->drops_text || reader->within == IN_WORD))
        memcpy(reader->text + reader->len, bytes.ptr,
               slice_head(bytes, JSON_TEXT_MAX - reader->len).len);
    reader->len += bytes.len;
}

static void keep_character(struct json_reader *reader, uint32_t code)
{
    static const uint8_t marks[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t len = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    char bytes[4];

    for (size_t i = len - 1; i > 0; i--, code >>= 6)
        bytes[i] = (char)(0x80 | (code & 0x3f));
    bytes[0] = (char)(marks[len] | code);
    keep(reader, (struct slice){bytes, len});
}

/* JavaScript writes half a pair when it has cut a string, so that is no fault (§8.2). */
static void end_surrogate(struct json_reader *reader)
{
    if (reader->high_surrogate)
        keep_character(reader, REPLACEMENT);
    reader->high_surrogate = 0;
}

static void keep_unit(struct json_reader *reader, uint16_t unit)
{
    bool is_low = (unit & 0xfc00) == 0xdc00;

    if (is_low && reader->high_surrogate) {
        keep_character(reader, 0x10000 + ((reader->high_surrogate & 0x3ff) << 10 | (unit & 0x3ff)));
        reader->high_surrogate = 0;
        return;
    }
    end_surrogate(reader);
    if ((unit & 0xfc00) == 0xd800)
        reader->high_surrogate = unit;
    else
        keep_character(reader, is_low ? REPLACEMENT : unit);
}

/* How many bytes at the front stand for themselves. */
static size_t plain_len(struct slice input, bool strict)
{
    const uint64_t ones = UINT64_MAX / 0xff, tops = ones * 0x80;
    size_t len = 0;

    for (uint64_t word; len + sizeof(word) <= input.len; len += sizeof(word)) {
        memcpy(&word, input.ptr + len, sizeof(word));

        uint64_t special = ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones);

        if ((strict ? special | word | (word - ones * ' ') : special & ~word) & tops)
            break;
    }
    for (; len < input.len; len++) {
        uint8_t byte = input.ptr[len];

        if (byte == '"' || byte == '\\' || (strict && (byte < ' ' || byte >= 0x80)))
            break;
    }
    return len;
}

static enum json_token end_value(struct json_reader *reader, enum json_token token)
{
    reader->within = BETWEEN;
    reader->expects = reader->depth ? COMMA_OR_END : reader->many ? DOCUMENT : NOTHING;
    return token;
}

static enum json_token end_string(struct json_reader *reader)
{
    reader->within = BETWEEN;
    if (reader->buried)
        return JSON_TOKEN_NONE;
    if (!reader->in_key)
        return end_value(reader, JSON_TOKEN_STRING);

    int status = reader->strict ? key_set_add(&reader->keys, reader->hash) : 0;

    if (status < 0)
        return fail(reader, status == -EEXIST ? "the JSON repeats a key" : TOO_MANY_KEYS);
    reader->in_key = false;
    reader->expects = COLON;
    return JSON_TOKEN_KEY;
}

/* RFC 3629 §4: no overlong form, no surrogate, nothing past U+10FFFF. */
static enum json_token begin_character(struct json_reader *reader, uint8_t byte)
{
    if (byte < ' ')
        return fail(reader, "the JSON has a control character in a string");
    if (byte < 0xc2 || byte > 0xf4)
        return fail(reader, "the JSON is not UTF-8");
    reader->bytes_due = byte < 0xe0 ? 1 : byte < 0xf0 ? 2 : 3;
    reader->lowest = byte == 0xe0 ? 0xa0 : byte == 0xf0 ? 0x90 : 0x80;
    reader->highest = byte == 0xed ? 0x9f : byte == 0xf4 ? 0x8f : 0xbf;
    reader->within = IN_CHARACTER;
    keep(reader, (struct slice){(const char *)&byte, 1});
    return JSON_TOKEN_NONE;
}

static enum json_token read_character(struct json_reader *reader, uint8_t byte)
{
    if (byte < reader->lowest || byte > reader->highest)
        return fail(reader, "the JSON is not UTF-8");
    keep(reader, (struct slice){(const char *)&byte, 1});
    reader->lowest = 0x80;
    reader->highest = 0xbf;
    if (--reader->bytes_due == 0)
        reader->within = IN_STRING;
    return JSON_TOKEN_NONE;
}

static enum json_token read_string(struct json_reader *reader, struct slice *input)
{
    /* Most of a request, and of a reply, is text that is only counted. */
    if (!reader->in_key && !reader->high_surrogate &&
        (reader->drops_text || reader->len >= JSON_TEXT_MAX))
        reader->len += scanner->pass_text(input, reader->strict);
    if (input->len == 0)
        return JSON_TOKEN_NONE;

    struct slice plain = {input->ptr, plain_len(*input, reader->strict)};

    if (*input->ptr != '\\')
        end_surrogate(reader);
    keep(reader, plain);
    *input = slice_skip(*input, plain.len);
    if (input->len == 0)
        return JSON_TOKEN_NONE;

    uint8_t byte = take_byte(input);

    if (byte != '\\')
        return byte == '"' ? end_string(reader) : begin_character(reader, byte);
    reader->within = IN_ESCAPE;
    return JSON_TOKEN_NONE;
}

static enum json_token read_escape(struct json_reader *reader, uint8_t byte)
{
    static const char meanings[256] = {['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
                                       ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t'};

    reader->within = byte == 'u' ? IN_UNIT : IN_STRING;
    reader->bytes_due = 4;
    if (byte == 'u')
        return JSON_TOKEN_NONE;
    if (!meanings[byte])
        return fail(reader, "the JSON has an unknown escape in a string");
    end_surrogate(reader);
    keep(reader, (struct slice){&meanings[byte], 1});
    return JSON_TOKEN_NONE;
}

static enum json_token read_unit(struct json_reader *reader, uint8_t byte)
{
    if (!isxdigit(byte))
        return fail(reader, "the JSON has a \\u without four hex digits");
    reader->unit = reader->unit << 4 | OPENSSL_hexchar2int(byte);
    if (--reader->bytes_due == 0) {
        keep_unit(reader, reader->unit);
        reader->within = IN_STRING;
    }
    return JSON_TOKEN_NONE;
}

static bool is_digit(uint8_t byte)
{
    return byte >= '0' && byte <= '9';
}

static bool is_word_byte(uint8_t byte)
{
    return is_digit(byte) || (uint8_t)((byte | 0x20) - 'a') < 26 || byte == '-' || byte == '+' ||
           byte == '.';
}

/* §3 and §6 */
static bool is_valid_word(struct slice word)
{
    struct cursor in = cursor_of(word);

    if (cursor_accept(&in, SLICE("true")) || cursor_accept(&in, SLICE("false")) ||
        cursor_accept(&in, SLICE("null")))
        return cursor_finished(&in);
    cursor_accept(&in, SLICE("-"));
    if (!cursor_accept(&in, SLICE("0")) && !cursor_span(&in, is_digit).len)
        return false;
    if (cursor_accept(&in, SLICE(".")) && !cursor_span(&in, is_digit).len)
        return false;
    if (!cursor_accept(&in, SLICE("e")) && !cursor_accept(&in, SLICE("E")))
        return cursor_finished(&in);
    if (!cursor_accept(&in, SLICE("+")))
        cursor_accept(&in, SLICE("-"));
    return cursor_span(&in, is_digit).len && cursor_finished(&in);
}

static enum json_token read_word(struct json_reader *reader, struct slice *input)
{
    struct cursor in = cursor_of(*input);

    keep(reader, cursor_span(&in, is_word_byte));
    *input = in.rest;
    if (reader->strict && reader->len > JSON_TEXT_MAX)
        return fail(reader, "the JSON has a number of more than 512 characters");
    if (input->len == 0)
        return JSON_TOKEN_NONE;
    if (reader->strict && !is_valid_word(json_reader_text(reader)))
        return fail(reader, "the JSON has a word that is no number, true, false or null");
    return end_value(reader, JSON_TOKEN_WORD);
}

bool json_reader_in_array(const struct json_reader *reader)
{
    unsigned level = reader->depth - 1;

    return reader->depth && !(reader->is_object[level / 8] >> level % 8 & 1);
}

static enum json_token open_container(struct json_reader *reader, bool is_object)
{
    if (reader->depth == JSON_DEPTH_MAX) {
        reader->buried = 1;
        return reader->strict ? fail(reader, "the JSON is nested more than 256 deep")
                              : JSON_TOKEN_NONE;
    }
    if (is_object && reader->strict && key_set_open(&reader->keys) < 0)
        return fail(reader, TOO_MANY_KEYS);

    uint8_t *bits = &reader->is_object[reader->depth / 8], bit = 1 << reader->depth % 8;

    *bits = is_object ? *bits | bit : *bits & ~bit;
    reader->depth++;
    reader->expects = is_object ? KEY_OR_END : VALUE_OR_END;
    return is_object ? JSON_TOKEN_OBJECT : JSON_TOKEN_ARRAY;
}

static enum json_token close_container(struct json_reader *reader, bool is_object)
{
    if (is_object && reader->strict)
        key_set_close(&reader->keys);
    reader->depth--;
    return end_value(reader, is_object ? JSON_TOKEN_OBJECT_END : JSON_TOKEN_ARRAY_END);
}

static enum json_token begin_text(struct json_reader *reader, enum within within, bool is_key)
{
    reader->within = within;
    reader->in_key = is_key;
    reader->len = 0;
    if (is_key && reader->strict)
        reader->hash = key_hash_start(reader->depth);
    return JSON_TOKEN_NONE;
}

static enum json_token expect(struct json_reader *reader, enum expectation next)
{
    reader->expects = next;
    return JSON_TOKEN_NONE;
}

static enum json_token pass_buried(struct json_reader *reader, uint8_t byte)
{
    reader->buried += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
    return byte == '"' ? begin_text(reader, IN_STRING, false) : expect(reader, COMMA_OR_END);
}

static enum json_token read_between(struct json_reader *reader, uint8_t byte)
{
    enum expectation next = reader->expects;
    bool takes_value = next == VALUE || next == VALUE_OR_END;
    bool takes_key = next == KEY || next == KEY_OR_END;

    if (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t')
        return JSON_TOKEN_NONE;
    if (reader->buried)
        return pass_buried(reader, byte);
    if (byte == '"' && (takes_value || takes_key))
        return begin_text(reader, IN_STRING, takes_key);
    if (byte == ':' && next == COLON)
        return expect(reader, VALUE);
    if (byte == ',' && next == COMMA_OR_END)
        return expect(reader, json_reader_in_array(reader) ? VALUE : KEY);
    if ((byte == '{' || byte == '[') && (takes_value || next == DOCUMENT))
        return open_container(reader, byte == '{');
    if (byte == (json_reader_in_array(reader) ? ']' : '}') &&
        (next == COMMA_OR_END || next == VALUE_OR_END || next == KEY_OR_END))
        return close_container(reader, byte == '}');
    if (takes_value && is_word_byte(byte)) {
        begin_text(reader, IN_WORD, false);
        keep(reader, (struct slice){(const char *)&byte, 1});
        return JSON_TOKEN_NONE;
    }
    if (next == DOCUMENT)
        return fail(reader, byte == 0xef ? "the JSON starts with a byte order mark"
                                         : "it is not a JSON object or array");
    return fail(reader, next == NOTHING ? "something follows the JSON" : "the JSON is malformed");
}

static enum json_token read_some(struct json_reader *reader, struct slice *input)
{
    switch ((enum within)reader->within) {
    case IN_STRING:
        return read_string(reader, input);
    case IN_WORD:
        return read_word(reader, input);
    case IN_ESCAPE:
        return read_escape(reader, take_byte(input));
    case IN_UNIT:
        return read_unit(reader, take_byte(input));
    case IN_CHARACTER:
        return read_character(reader, take_byte(input));
    case BETWEEN:
        break;
    }
    return read_between(reader, take_byte(input));
}

enum json_token json_read(struct json_reader *reader, struct slice *input)
{
    enum json_token token = JSON_TOKEN_NONE;

    while (!token && input->len && !reader->fault)
        token = read_some(reader, input);
    return token;
}

void json_reader_restart(struct json_reader *reader)
{
    const size_t from = offsetof(struct json_reader, fault);

    key_set_release(&reader->keys);
    memset((char *)reader + from, 0, offsetof(struct json_reader, is_object) - from);
}

void json_reader_release(struct json_reader *reader)
{
    key_set_release(&reader->keys);
}
