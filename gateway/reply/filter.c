#include "gateway/reply/filter.h"

#include "common/text.h"
#include "gateway/reply/gunzip.h"
#include "gateway/reply/websocket.h"

#define CODING_SHOWN_MAX 40

static bool is_gzip(struct slice coding) /* RFC 9110 §8.4.1.3 */
{
    return slice_equal_nocase(coding, SLICE("gzip")) || slice_equal_nocase(coding, SLICE("x-gzip"));
}

/* Gives the first coding that cannot be read, or nothing. One layer of gzip can. */
static struct slice unreadable_coding(const struct http_head *response, bool *gzipped)
{
    *gzipped = false;
    if (!http_head_has(response, HEADER_CONTENT_ENCODING))
        return SLICE("");

    for (size_t i = 0; i < response->header_count; i++) {
        struct slice coding, list = response->headers[i].value;

        while (response->headers[i].id == HEADER_CONTENT_ENCODING && http_list_next(&list, &coding))
            if (is_gzip(coding) && !*gzipped)
                *gzipped = true;
            else if (!slice_equal_nocase(coding, SLICE("identity")))
                return coding;
    }
    return SLICE("");
}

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
                           struct mask *mask, bool metered, struct error *error)
{
    if (http_head_has(response, HEADER_SEC_WEBSOCKET_EXTENSIONS))
        return cannot_read(mask, http_head_value(response, HEADER_SEC_WEBSOCKET_EXTENSIONS), error);

    filter->meter.format = metered ? METER_MESSAGES : METER_OFF;
    filter->websocket = websocket_filter_new(mask);
    return 0;
}

static int begin_body(struct reply_filter *filter, const struct http_head *response,
                      struct mask *mask, bool metered, struct error *error)
{
    bool gzipped;
    struct slice coding = unreadable_coding(response, &gzipped);

    if (coding.len)
        return cannot_read(mask, coding, error);
    if (metered)
        filter->meter.format = meter_format_of(http_head_value(response, HEADER_CONTENT_TYPE));

    filter->decodes = gzipped && (mask || filter->meter.format != METER_OFF);
    if (filter->decodes)
        filter->gunzip = gunzip_new();
    else
        filter->body_len = response->content_length;
    return 0;
}

int reply_filter_begin(struct reply_filter *filter, const struct http_head *response,
                       struct mask *mask, bool metered, struct error *error)
{
    bool has_body = response->framing != FRAMING_NONE &&
                    (response->framing != FRAMING_LENGTH || response->content_length > 0);

    *filter = (struct reply_filter){0};
    if (!mask && !metered)
        return 0;

    int result = response->websocket ? begin_websocket(filter, response, mask, metered, error)
                 : has_body          ? begin_body(filter, response, mask, metered, error)
                                     : 0;
    if (result == 0)
        filter->redactor.mask = filter->mask = mask_ref(mask);
    return result;
}

static void pass(struct reply_filter *filter, struct slice plain, struct buffer *out)
{
    if (plain.len == filter->body_len)
        meter_feed_whole(&filter->meter, plain);
    else
        meter_feed(&filter->meter, plain);
    redactor_feed(&filter->redactor, plain, out);
}

static int inflate_step(struct reply_filter *filter, struct slice *input, struct buffer *out)
{
    char plain[FILTER_STEP_MAX];
    long len = gunzip_read(filter->gunzip, input, plain, sizeof(plain));

    if (len < 0)
        return len;
    pass(filter, (struct slice){plain, len}, out);
    return len == sizeof(plain);
}

int reply_filter_feed(struct reply_filter *filter, struct slice *input, struct buffer *out)
{
    struct slice all = *input;

    if (filter->gunzip)
        return inflate_step(filter, input, out);

    *input = slice_skip(all, all.len);
    if (filter->websocket)
        return websocket_filter_feed(filter->websocket, &filter->meter, all, out);
    pass(filter, all, out);
    return 0;
}

int reply_filter_end(struct reply_filter *filter, struct buffer *out)
{
    if (filter->gunzip && !gunzip_at_end(filter->gunzip))
        return -EBADMSG;
    redactor_finish(&filter->redactor, out);
    return 0;
}

void reply_filter_release(struct reply_filter *filter)
{
    gunzip_free(filter->gunzip);
    websocket_filter_free(filter->websocket);
    redactor_release(&filter->redactor);
    mask_unref(filter->mask);
    *filter = (struct reply_filter){.meter = filter->meter};
}
