/* Forms. Any may override the method. For a model's API each field counts as a JSON value would,
 * and the file may be a list of requests for a batch. */
#include "common/base/memory.h"
#include "common/wire/method_override.h"
#include "gateway/reading/findings.h"
#include "gateway/reading/multipart.h"

#define FIELD_MAX ((size_t)64 * 1024)

struct urlencoded_reader {
    struct body_reader base;
    struct override_scan scan;
};

static void feed_urlencoded(struct body_reader *base, struct slice plain)
{
    override_scan_feed(&((struct urlencoded_reader *)base)->scan, plain, &base->findings->wants);
}

static void end_urlencoded(struct body_reader *base)
{
    override_scan_end(&((struct urlencoded_reader *)base)->scan, &base->findings->wants);
}

static void release_urlencoded(struct body_reader *base)
{
    free(base);
}

struct body_reader *urlencoded_reader_new(struct findings *findings)
{
    static const struct body_reader_ops ops = {feed_urlencoded, end_urlencoded, release_urlencoded};
    struct urlencoded_reader *reader = NEW(struct urlencoded_reader);

    reader->base = (struct body_reader){&ops, findings};
    return &reader->base;
}

struct form_reader {
    struct body_reader base;
    struct multipart parts;
    struct buffer value; /* Its first FIELD_MAX bytes. */
    bool begun;

    /* For an API. The field that says what the file is for may come after it. */
    struct body_reader *fields, *file;
    struct findings in_file;
    bool file_has_object;
};

/* image[0][url]=VALUE becomes {"image": {"url": VALUE}}. Takes over `value`. */
static json_t *nest(struct slice name, json_t *value)
{
    for (size_t end = name.len, steps = 0; end > 0 && steps < PLACE_STEPS_MAX;) {
        size_t start = end;
        uint64_t index;

        while (start > 0 && !strchr("[].", name.ptr[start - 1]))
            start--;

        struct slice key = {name.ptr + start, end - start};

        if (key.len && text_parse_uint(key, UINT64_MAX, &index) < 0) {
            AUTO(json_decref) json_t *text = text_to_json(key);

            value = json_pack("{s:o}", json_string_value(text), value);
            steps++;
        }
        end = start - (start > 0);
    }
    return value;
}

static void read_field(struct form_reader *reader, struct slice name, struct slice text)
{
    AUTO(buffer_release) struct buffer document = {0};
    json_t *value = json_loadb(text.ptr, text.len, JSON_REJECT_DUPLICATES, NULL);
    AUTO(json_decref) json_t *field = nest(name, value ?: text_to_json(text));

    /* A server that is more lenient than jansson could find a URL in it. */
    if (!value && !reader->parts.is_file && slice_starts_with(text, SLICE("{\"")))
        reader->base.findings->fault = "a field of the form starts as JSON, but is not strict JSON "
                                       "of at most 64 KiB";
    else if (json_is_object(field))
        json_append(&document, field);
    reader->fields->ops->feed(reader->fields, buffer_slice(&document));
}

static bool is_in_file(const struct form_reader *reader)
{
    return reader->file && slice_equal_nocase(buffer_slice(&reader->parts.name), SLICE("file"));
}

static void take_data(struct form_reader *reader, struct slice data)
{
    if (is_in_file(reader)) {
        reader->file_has_object |= memchr(data.ptr, '{', data.len) != NULL;
        reader->file->ops->feed(reader->file, data);
    } else {
        buffer_append(&reader->value, slice_head(data, FIELD_MAX - buffer_len(&reader->value)));
    }
}

static void end_part(struct form_reader *reader)
{
    struct slice name = buffer_slice(&reader->parts.name), value = buffer_slice(&reader->value);

    override_in_field(name, value, &reader->base.findings->wants);
    if (is_in_file(reader))
        reader->file->ops->end(reader->file);
    else if (reader->fields)
        read_field(reader, name, value);
    buffer_clear(&reader->value);
}

static void end_form(struct form_reader *reader)
{
    struct findings *findings = reader->base.findings;
    struct slice wants = buffer_slice(&reader->in_file.wants.packed);

    findings->complete = true;
    if (!findings->is_batch_file || !reader->file_has_object)
        return;
    findings->fault = findings_fault(&reader->in_file);
    for (struct want want; want_next(&wants, &want);)
        want_list_add(&findings->wants, want.kind, want.name);
}

static void feed_form(struct body_reader *base, struct slice plain)
{
    struct form_reader *reader = (struct form_reader *)base;
    struct slice data;

    reader->begun |= plain.len > 0;
    multipart_feed(&reader->parts, plain);
    for (enum part_event event;
         !base->findings->fault && (event = multipart_next(&reader->parts, &data));) {
        if (event == PART_EVENT_DATA)
            take_data(reader, data);
        else if (event == PART_EVENT_END)
            end_part(reader);
        else if (event == PART_EVENT_LAST)
            end_form(reader);
    }
    base->findings->fault = base->findings->fault ?: reader->parts.fault;
}

static void end_multipart(struct body_reader *base)
{
    if (((struct form_reader *)base)->begun && !base->findings->complete)
        base->findings->fault = "the form ends before its closing boundary";
}

static void release_form(struct body_reader *base)
{
    struct form_reader *reader = (struct form_reader *)base;

    if (reader->fields) {
        reader->fields->ops->free(reader->fields);
        reader->file->ops->free(reader->file);
    }
    want_list_release(&reader->in_file.wants);
    multipart_release(&reader->parts);
    buffer_release(&reader->value);
    free(reader);
}

struct body_reader *form_reader_new(struct findings *findings, struct slice content_type,
                                    const struct provider *provider, const struct api *api)
{
    static const struct body_reader_ops ops = {feed_form, end_multipart, release_form};
    struct form_reader *reader = NEW(struct form_reader);

    reader->base = (struct body_reader){&ops, findings};
    multipart_init(&reader->parts, content_type);
    if (api) {
        reader->fields = model_reader_new(findings, provider, api, true);
        reader->file = model_reader_new(&reader->in_file, provider, api, true);
    }
    return &reader->base;
}
