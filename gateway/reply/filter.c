#include "gateway/reply/filter.h"

#include "common/base/text.h"
#include "gateway/http/decoder.h"
#include "gateway/reply/tool_list.h"
#include "gateway/reply/websocket.h"

#define CODING_SHOWN_MAX 40

/* Without a mask nothing is at stake but the count of tokens, so the reply passes as it is. */
static int cannot_read(const struct mask *mask, struct slice coding, struct error *error)
{
    AUTO(buffer_release) struct buffer redacted = {0}, shown = {0};

    if (!mask)
        return 0;
    buffer_append(&redacted, coding);
    mask_apply(mask, redacted.data, coding.len);
    text_escape(&shown, slice_head(buffer_slice(&redacted), CODING_SHOWN_MAX));
    return error_set(error, ENOTSUP,
                     "the provider's reply is encoded as \"%s\", which cannot be searched for the "
                     "credential; to pass it on unread, set `redact: false` on the provider",
                     buffer_string(&shown));
}

static int begin_websocket(struct reply_filter *filter, const struct http_head *response,
                           const struct filter_plan *plan, struct error *error)
{
    /* The gateway never offers one, and could read neither side's messages. */
    if (http_head_has(response, HEADER_SEC_WEBSOCKET_EXTENSIONS))
        return error_set(error, ENOTSUP, "the provider chose a WebSocket extension unasked");

    if (plan->meters)
        filter->meter = meter_new(plan->api, FORMAT_JSON);
    filter->websocket = websocket_filter_new(plan->mask);
    return 0;
}

static int begin_body(struct reply_filter *filter, const struct http_head *response,
                      const struct filter_plan *plan, struct error *error)
{
    enum reply_format format = reply_format_of(http_head_value(response, HEADER_CONTENT_TYPE));
    struct slice name;
    enum coding coding = coding_of(response, &name);

    if (coding && coding != CODING_GZIP) /* None was asked for, and only this one comes anyway. */
        return cannot_read(plan->mask, name, error);
    if (plan->is_output && format == FORMAT_OTHER)
        format = FORMAT_TEXT;
    if (plan->meters && (plan->is_batch || format != FORMAT_OTHER)) {
        filter->meter = meter_new(plan->api, plan->is_batch ? FORMAT_JSON : format);
        filter->meter->sums = plan->is_batch;
    }
    if (plan->rewrite && format == FORMAT_JSON)
        filter->editor = editor_new(plan->api, *plan->rewrite);
    else if (plan->lists_tools && (format == FORMAT_JSON || format == FORMAT_EVENTS))
        filter->tool_list =
            tool_list_new(plan->tools_shown, plan->tools_hidden, format == FORMAT_EVENTS);

    filter->rewrites = filter->editor || filter->tool_list;
    if (coding && (plan->mask || filter->meter || filter->rewrites)) {
        filter->decoder = decoder_new(coding);
        filter->rewrites = true;
    }
    return 0;
}

int reply_filter_begin(struct reply_filter *filter, const struct http_head *response,
                       const struct filter_plan *plan, struct error *error)
{
    bool has_body = response->framing != FRAMING_NONE &&
                    (response->framing != FRAMING_LENGTH || response->content_length > 0);

    *filter = (struct reply_filter){0};

    int result = response->websocket ? begin_websocket(filter, response, plan, error)
                 : has_body          ? begin_body(filter, response, plan, error)
                                     : 0;
    if (result == 0)
        filter->redactor.mask = filter->mask = mask_ref(plan->mask);
    return result;
}

static int pass(struct reply_filter *filter, struct slice plain, struct buffer *out)
{
    AUTO(buffer_release) struct buffer edited = {0};
    int status = 0;

    if (filter->meter)
        meter_feed(filter->meter, plain);
    if (filter->editor)
        editor_feed(filter->editor, plain, &edited);
    if (filter->tool_list)
        status = tool_list_feed(filter->tool_list, plain, &edited);
    redactor_feed(&filter->redactor,
                  filter->editor || filter->tool_list ? buffer_slice(&edited) : plain, out);
    return status;
}

static int decode_step(struct reply_filter *filter, struct slice *input, struct buffer *out)
{
    char plain[FILTER_STEP_MAX];
    long len = decoder_read(filter->decoder, input, plain, sizeof(plain));

    if (len < 0)
        return len;
    return pass(filter, (struct slice){plain, len}, out) ?: len == sizeof(plain);
}

int reply_filter_feed(struct reply_filter *filter, struct slice *input, struct buffer *out)
{
    struct slice all = *input;

    if (filter->decoder)
        return decode_step(filter, input, out);

    *input = slice_skip(all, all.len);
    if (filter->websocket)
        return websocket_filter_feed(filter->websocket, filter->meter, all, out);
    return pass(filter, all, out);
}

int reply_filter_end(struct reply_filter *filter, struct buffer *out)
{
    if (filter->decoder && !decoder_at_end(filter->decoder))
        return -EBADMSG;
    redactor_finish(&filter->redactor, out);
    return 0;
}

void reply_filter_release(struct reply_filter *filter)
{
    decoder_free(filter->decoder);
    editor_free(filter->editor);
    tool_list_free(filter->tool_list);
    websocket_filter_free(filter->websocket);
    redactor_release(&filter->redactor);
    mask_unref(filter->mask);
    free(filter->meter);
    *filter = (struct reply_filter){0};
}
