#include "tests/fuzz/oracle.h"

#include <llhttp.h>

static struct reading *reading_of(llhttp_t *parser)
{
    return parser->data;
}

static int on_url(llhttp_t *parser, const char *at, size_t len)
{
    buffer_printf(&reading_of(parser)->first_line, "%s %.*s", llhttp_method_name(parser->method),
                  (int)len, at);
    return 0;
}

static void add_to_fields(struct reading *reading, struct slice text)
{
    if (!reading->head_complete) /* Else it is a trailer. */
        buffer_append(&reading->fields, text);
}

static int on_field_text(llhttp_t *parser, const char *at, size_t len)
{
    add_to_fields(reading_of(parser), http_trim((struct slice){at, len}));
    return 0;
}

static int on_name_end(llhttp_t *parser)
{
    add_to_fields(reading_of(parser), SLICE(":"));
    return 0;
}

static int on_value_end(llhttp_t *parser)
{
    add_to_fields(reading_of(parser), SLICE("\n"));
    return 0;
}

static int on_head_end(llhttp_t *parser)
{
    struct reading *reading = reading_of(parser);

    reading->head_complete = true;
    reading->minor_version = parser->http_minor;
    reading->content_length = parser->content_length;
    reading->keep_alive = llhttp_should_keep_alive(parser);
    reading->upgrade = parser->upgrade;
    reading->framing = parser->flags & F_CHUNKED          ? FRAMING_CHUNKED
                       : parser->flags & F_CONTENT_LENGTH ? FRAMING_LENGTH
                       : llhttp_message_needs_eof(parser) ? FRAMING_UNTIL_CLOSE
                                                          : FRAMING_NONE;
    if (parser->type == HTTP_RESPONSE)
        buffer_printf(&reading->first_line, "%u", parser->status_code);
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t len)
{
    buffer_append(&reading_of(parser)->body, (struct slice){at, len});
    return 0;
}

static int on_message_end(llhttp_t *parser)
{
    reading_of(parser)->message_complete = true;
    return HPE_PAUSED;
}

bool oracle_read(struct slice bytes, bool request, struct reading *reading)
{
    static const llhttp_settings_t settings = {
        .on_url = on_url,
        .on_header_field = on_field_text,
        .on_header_value = on_field_text,
        .on_header_field_complete = on_name_end,
        .on_header_value_complete = on_value_end,
        .on_headers_complete = on_head_end,
        .on_body = on_body,
        .on_message_complete = on_message_end,
    };
    llhttp_t parser;

    llhttp_init(&parser, request ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
    parser.data = reading;

    llhttp_errno_t result = llhttp_execute(&parser, bytes.ptr, bytes.len);
    if (result == HPE_PAUSED)
        reading->len = llhttp_get_error_pos(&parser) - bytes.ptr;
    return result == HPE_OK || result == HPE_PAUSED;
}

void auto_reading_release(struct reading *reading)
{
    buffer_release(&reading->first_line);
    buffer_release(&reading->fields);
    buffer_release(&reading->body);
}
