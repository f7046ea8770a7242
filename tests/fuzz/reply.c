/* The reply filter's readers, each against a plainer way to the same result. */
#define ZLIB_CONST
#include <zlib.h>

#include "common/base/cursor.h"
#include "common/base/text.h"
#include "gateway/reply/filter.h"
#include "gateway/reply/tool_list.h"
#include "tests/fuzz/property.h"
#include "tests/unit/gateway/presets.h"

#define CREDENTIAL SLICE("sk-key")
#define GZIP_HEAD SLICE("HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n")
#define WEBSOCKET_HEAD SLICE("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n")
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define INFLATED_MAX (64 * 1024)

static void mask_whole(struct buffer *text)
{
    AUTO(mask_unref) struct mask *mask = mask_new(&CREDENTIAL, 1);

    mask_apply(mask, text->data, buffer_len(text));
}

/* False if the filter refuses the body. */
static bool run_filter(struct slice head_text, struct slice body, const struct cutting *cutting,
                       struct buffer *out)
{
    AUTO(mask_unref) struct mask *mask = mask_new(&CREDENTIAL, 1);
    struct reply_filter filter;
    struct http_head head;
    struct error error;
    int r = 0;

    REQUIRE(http_response_parse(head_text, 0, false, &head) > 0);
    REQUIRE(reply_filter_begin(&filter, &head,
                               &(struct filter_plan){mask, api_of_preset("plain"), true},
                               &error) == 0);
    for (struct slice rest = body; r == 0 && rest.len;) {
        struct slice piece = cutting_take(cutting, body, &rest);

        do
            r = reply_filter_feed(&filter, &piece, out);
        while (r > 0 && buffer_len(out) <= INFLATED_MAX);
    }
    if (r == 0)
        r = reply_filter_end(&filter, out);
    reply_filter_release(&filter);
    return r == 0;
}

/* The input is the plain text, and also stands for a damaged stream. */
static bool check_gzip(struct slice input)
{
    AUTO(buffer_release) struct buffer packed = {0}, expected = {0};
    size_t room = 2 * input.len + 64;
    z_stream stream = {.next_in = (const Bytef *)input.ptr,
                       .avail_in = input.len,
                       .next_out = (Bytef *)buffer_reserve(&packed, room),
                       .avail_out = room};

    REQUIRE(deflateInit2(&stream, 1, Z_DEFLATED, GZIP_WINDOW_BITS, 1, 0) == Z_OK);
    REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END && deflateEnd(&stream) == Z_OK);
    buffer_commit(&packed, stream.total_out);
    buffer_append(&expected, input);
    mask_whole(&expected);

    for (struct cutting cutting = {0}; cutting_next(&cutting, buffer_slice(&packed));) {
        AUTO(buffer_release) struct buffer out = {0}, other = {0};

        REQUIRE(run_filter(GZIP_HEAD, buffer_slice(&packed), &cutting, &out));
        REQUIRE(slice_equal(buffer_slice(&out), buffer_slice(&expected)));
        run_filter(GZIP_HEAD, input, &cutting, &other);
        REQUIRE(!memmem(buffer_string(&other), buffer_len(&other), CREDENTIAL.ptr, CREDENTIAL.len));
    }
    return true;
}

static void seed_gzip(seed_sink add)
{
    add(SLICE("sk-sk-key, and sk-key again: sk-ke"));
    add(SLICE("\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\x06\0\xf9\xffsk-key\0\0\0\0\x06\0\0\0"));
}

const struct property gzip_property = {seed_gzip, check_gzip};

/* Lists each finished message, in the order of their ends. False if a frame is cut short. */
static bool list_messages(struct slice frames, bool masking, struct buffer *list)
{
    AUTO(buffer_release) struct buffer data = {0}, control = {0};
    struct cursor in = cursor_of(frames);
    uint8_t data_opcode = 0;

    while (in.rest.len && !in.failed) {
        uint8_t first = cursor_uint(&in, 1), opcode = first & 0xf;
        uint64_t len = cursor_uint(&in, 1);
        struct buffer *message = opcode & 8 ? &control : &data;

        buffer_append(message,
                      cursor_take(&in, len < 126 ? len : cursor_uint(&in, len == 126 ? 2 : 8)));
        if (opcode && message == &data)
            data_opcode = opcode;
        if (!(first & 0x80))
            continue;
        if (masking)
            mask_whole(message);
        buffer_append_uint(list, opcode ?: data_opcode, 1);
        buffer_append_sized(list, buffer_slice(message), 4);
        buffer_release(message);
    }
    return !in.failed && buffer_len(&data) == 0;
}

static bool check_websocket(struct slice input)
{
    AUTO(buffer_release) struct buffer expected = {0};
    bool whole = list_messages(input, true, &expected), accepted = false;

    for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
        AUTO(buffer_release) struct buffer out = {0}, messages = {0};

        accepted = run_filter(WEBSOCKET_HEAD, input, &cutting, &out) && whole;
        if (accepted) {
            REQUIRE(list_messages(buffer_slice(&out), false, &messages));
            REQUIRE(slice_equal(buffer_slice(&messages), buffer_slice(&expected)));
        }
    }
    return accepted;
}

static void seed_websocket(seed_sink add)
{
    add(SLICE("\x81\x0c<sk-key> sk-\x82\x03key\x88\x02\x03\xe8"));
    add(SLICE("\x01\x04 sk-\x89\x06sk-key\x00\x01k\x00\x00\x80\x04"
              "ey s"));
    add(SLICE("\x81\x7e\x00\x06sk-key\x02\x7f\0\0\0\0\0\0\0\x02sk\x80\x00"));
}

const struct property websocket_property = {seed_websocket, check_websocket};

static struct token_counts meter_in_pieces(enum reply_format format, struct slice input,
                                           const struct cutting *cutting)
{
    AUTO(free) struct meter *meter = meter_new(api_of_preset("plain"), format);

    for (struct slice rest = input; rest.len;)
        meter_feed(meter, cutting_take(cutting, input, &rest));
    return meter_read(meter)->tokens;
}

/* The meter finds no less than jansson does. It also takes other spellings of the keys. */
static bool check_against_jansson(struct slice input, struct token_counts tokens)
{
    static const char *const names[] = {"output_tokens", "completion_tokens"};
    AUTO(json_decref) json_t *root = json_loadb(input.ptr, input.len, JSON_REJECT_DUPLICATES, NULL);
    const json_t *documents[] = {root, json_object_get(root, "message"),
                                 json_object_get(root, "response")};

    if (memchr(input.ptr, '\0', input.len)) /* jansson passes over one that follows a word. */
        return false;
    for (size_t i = 0; i < ARRAY_LEN(documents) * ARRAY_LEN(names); i++) {
        uint64_t value = json_number_at(json_object_get(documents[i / 2], "usage"), names[i % 2]);

        REQUIRE(value > TOKENS_MAX || tokens.output >= value);
    }
    return root != NULL;
}

static bool check_meter(struct slice input)
{
    bool json = slice_starts_with(input, SLICE("{")) || slice_starts_with(input, SLICE("["));
    enum reply_format format = json ? FORMAT_JSON : FORMAT_EVENTS;
    struct token_counts whole = meter_in_pieces(format, input, &(struct cutting){SIZE_MAX});

    for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
        struct token_counts cut = meter_in_pieces(format, input, &cutting);

        REQUIRE(memcmp(&cut, &whole, sizeof(cut)) == 0);
    }
    return json ? check_against_jansson(input, whole) : token_counts_any(&whole);
}

static void seed_meter(seed_sink add)
{
    add(SLICE(
        "{\"a\":\"\\\",\\\"usage\\\":{\\\\\",\"usage\":{\"output_tokens\":12,\"b\":[1.5e3]}}"));
    add(SLICE("{\"c\":[{\"usage\":{\"output_tokens\":9}},[[[{\"d\":null}]]]],"
              "\"response\":{\"usage\":{\"completion_tokens\":7}}}"));
    add(SLICE("[{\"usageMetadata\":{\"promptTokenCount\":3,\"candidatesTokenCount\":4}}]"));
    add(SLICE("event: a\r\ndata: {\"message\":{\"usage\":{\"input_tokens\":5}}}\r\n\r\n: b\n"
              "data:{\"usage\":\ndata: {\"output_tokens\":6}}\n\ndata: [DONE]\n\n"));
    add(SLICE("data: {\"delta\":{\"text\":\"one\"}}\n\ndata: {\"delta\":{\"text\":\"\\ttwo\"}}\n\n"
              "data: {\"delta\":{\"text\":\"a third, \\\"which\\\" is \\\\ longer than a block of "
              "the scanner, \\u00e9\\n and then some more\"}}\n\n"));
}

const struct property meter_property = {seed_meter, check_meter};

static void edit_message(json_t *message, bool lists_tools)
{
    json_t *tools = json_object_get(json_object_get(message, "result"), "tools");

    for (size_t i = json_array_size(tools); lists_tools && i-- > 0;) {
        const char *name = json_text_at(json_array_get(tools, i), "name") ?: "";

        if (*name != 'a' || strcmp(name, "ab") == 0)
            json_array_remove(tools, i);
    }
    if (!lists_tools && slice_equal(slice_of(json_text_at(message, "results_url")),
                                    SLICE("https://api.anthropic.com/r")))
        json_object_set_new(message, "results_url", json_string("http://g/p/r"));
}

static json_t *edit_in_pieces(struct slice input, const struct cutting *cutting, bool lists_tools)
{
    const struct rewrite rewrite = {&provider_of_preset("anthropic")->upstream.url, SLICE("g"),
                                    SLICE("/p")};
    struct editor *editor = editor_new(api_of_preset("anthropic"), rewrite);
    struct tool_list *list = tool_list_new(SLICE("a*\n"), SLICE("ab\n"), false);
    AUTO(buffer_release) struct buffer out = {0};

    for (struct slice rest = input; rest.len;)
        if (lists_tools)
            tool_list_feed(list, cutting_take(cutting, input, &rest), &out);
        else
            editor_feed(editor, cutting_take(cutting, input, &rest), &out);
    tool_list_free(list);
    editor_free(editor);
    return json_loads(buffer_string(&out), 0, NULL);
}

/* JSON stays JSON, and a list of tools becomes what the same change to jansson's tree makes it. */
static bool check_editors(struct slice input)
{
    bool is_json = false;

    for (int lists_tools = 0; lists_tools <= 1; lists_tools++) {
        AUTO(json_decref)
        json_t *root = json_loadb(input.ptr, input.len, JSON_REJECT_DUPLICATES, NULL);

        is_json = root && !memchr(input.ptr, '\0', input.len);
        for (size_t i = 0; i <= json_array_size(root); i++)
            edit_message(json_array_get(root, i) ?: root, lists_tools);
        for (struct cutting cutting = {0}; cutting_next(&cutting, input);) {
            AUTO(json_decref) json_t *edited = edit_in_pieces(input, &cutting, lists_tools);
            const char *link = json_text_at(root, "results_url");

            REQUIRE(!is_json || (lists_tools ? json_equal(edited, root) : edited != NULL));
            REQUIRE(!is_json || !link || strcmp(link, "http://g/p/r") != 0 ||
                    slice_equal(slice_of(json_text_at(edited, "results_url")), slice_of(link)));
        }
    }
    return is_json;
}

static void seed_editors(seed_sink add)
{
    add(SLICE("{\"id\":1,\"result\":{\"tools\":[{\"name\":\"b\"}, "
              "{\"x\":{\"name\":\"b\"},\"name\":\"a1\"},"
              "7,{\"name\":\"ab\"},{\"name\":\"a\"}],\"next\":[1]}}"));
    add(SLICE(
        "[{\"result\":{\"tools\":[]}},{\"result\":{\"content\":{\"tools\":[{\"name\":\"b\"}]}}}]"));
    add(SLICE("{\"results_url\" : "
              "\"https:\\/\\/api.anthropic.com/r\",\"data\":[{\"results_url\":null}]}"));
}

const struct property editors_property = {seed_editors, check_editors};
