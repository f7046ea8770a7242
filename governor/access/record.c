#include "governor/access/record.h"

#include <stdarg.h>

#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/secret.h"

bool record_unpack(const struct record *record, const char *format, ...)
{
    json_int_t version = json_number_at(record->value, "version");
    json_error_t problem;
    va_list args;
    int r;

    if (!record->value)
        return false;
    if (version != RECORD_VERSION) {
        log_warning("ignoring %s %s: it has version %lld, and this Tower reads version %d. Upgrade "
                    "this host.",
                    record->kind, record->key, version, RECORD_VERSION);
        return false;
    }
    va_start(args, format);
    r = json_vunpack_ex(record->value, &problem, 0, format, args);
    va_end(args);
    if (r < 0)
        log_warning("ignoring %s %s: %s", record->kind, record->key, problem.text);
    return r == 0;
}

struct record_id record_id_new(void)
{
    AUTO(secret_free) struct secret *random = secret_random(sizeof(uint32_t));
    struct record_id id;
    uint32_t number;

    memcpy(&number, random->bytes, sizeof(number));
    snprintf(id.text, sizeof(id.text), "%08x", number);
    return id;
}

json_t *time_to_json(uint64_t realtime)
{
    return realtime ? json_string(clock_format(realtime).text) : json_null();
}
