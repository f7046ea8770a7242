/* Turns a stored secret into what the gateway adds to one request. Each kind of injection is a row
 * of the table in inject.c; common/config/vault.c reads its settings. */
#pragma once

#include <time.h>

#include "common/base/error.h"
#include "common/keys/crypto.h"

struct injection {
    const json_t *settings; /* The destination's "inject". */
    struct slice secret;
    const json_t *request; /* For kinds that sign it. */
    time_t now;
    json_t *directives; /* An object, which the injector fills. */
    struct error *error;
};

enum injector_nature {
    INJECTOR_FIXED,    /* The directives are the same for every request. */
    INJECTOR_SIGNS,    /* They depend on the request and the time. */
    INJECTOR_EXCHANGES /* They describe a call that buys a short-lived token. */
};

struct injector {
    const char *type;
    enum injector_nature nature;

    /* Whether the secret has the right form. Runs before it is bound to these settings. */
    int (*check)(struct injection *job);
    int (*apply)(struct injection *job);
};

extern const struct injector header_injector, query_injector, path_injector, basic_injector,
    sigv4_injector, oauth2_injector, github_app_injector;

int injector_find(const json_t *settings, const struct injector **injector, struct error *error);
int injection_check(const json_t *settings, struct slice secret, struct error *error);

/* The rest is for injectors. */

#define refuse_secret(job, ...) error_set_code((job)->error, EINVAL, "bad_secret", __VA_ARGS__)

/* The setting's text; empty if it is absent. */
struct slice injection_setting(const struct injection *job, const char *name);

/* Refuses a secret that is not one line of UTF-8 text. */
int injection_check_line(struct injection *job);

/* Appends {"name", "value"} to the list at `key` of `object`. It refuses a value with a control
 * character, so that nothing can split a header, whatever the checks before have let through. */
int injection_add(struct injection *job, json_t *object, const char *key, struct slice name,
                  struct slice value);

/* Names text for the gateway to redact in replies. */
void injection_mask(struct injection *job, struct slice text);

/* Appends "Basic " and the encoded pair, which it also masks. */
void injection_basic(struct injection *job, struct buffer *out, struct slice pair);

/* RFC 3986, 2.1: all but unreserved bytes and those of `kept` become %XX. */
void percent_encode(struct buffer *out, struct slice text, const char *kept);
