#include "gateway/upstream/token_cache.h"

#include <pthread.h>

#include "common/base/clock.h"
#include "common/base/hashmap.h"
#include "common/base/memory.h"
#include "common/base/secret.h"

/* A token is dropped this long before it expires, or after half its life if that is sooner. */
#define MARGIN MINUTE

struct cached_token {
    char *key;
    struct secret *directives; /* As JSON text. */
    uint64_t expires;          /* Wall clock, which goes on while the machine sleeps. */
    bool claimed;
    uint64_t failed_at;
    struct dial_failure failure;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hashmap tokens;

static void token_empty(struct cached_token *token)
{
    free(TAKE_PTR(token->key));
    secret_free(TAKE_PTR(token->directives));
}

static void token_free(void *token)
{
    token_empty(token);
    free(token);
}

static struct cached_token *token_of(struct slice holder)
{
    struct cached_token *token = hashmap_get(&tokens, holder);

    if (!token)
        hashmap_put(&tokens, holder, token = NEW(struct cached_token));
    return token;
}

static bool is_usable(const struct cached_token *token)
{
    return token->directives && token->expires > clock_realtime();
}

json_t *token_cache_key(struct slice holder)
{
    pthread_mutex_lock(&lock);

    const struct cached_token *token = token_of(holder);
    json_t *key = is_usable(token) ? json_string(token->key) : NULL;

    pthread_mutex_unlock(&lock);
    return key;
}

enum token_state token_cache_claim(struct slice holder, const char *key, uint64_t since,
                                   json_t **directives, struct dial_failure *failure)
{
    enum token_state state = TOKEN_COMING;

    pthread_mutex_lock(&lock);

    struct cached_token *token = token_of(holder);

    if (is_usable(token) && strcmp(token->key, key) == 0) {
        state = TOKEN_READY;
        *directives = json_loads((const char *)token->directives->bytes, 0, NULL);
    } else if (token->failed_at > since) {
        state = TOKEN_FAILED;
        *failure = token->failure;
    } else if (!token->claimed) {
        state = TOKEN_CLAIMED;
        token->claimed = true;
        token_empty(token);
    }
    pthread_mutex_unlock(&lock);
    return state;
}

void token_cache_store(struct slice holder, const char *key, const json_t *directives,
                       uint64_t lifetime)
{
    pthread_mutex_lock(&lock);

    struct cached_token *token = token_of(holder);

    token->claimed = false;
    token->key = xstrdup(key);
    token->directives = secret_new(json_dumpb(directives, NULL, 0, JSON_COMPACT));
    json_dumpb(directives, (char *)token->directives->bytes, token->directives->len, JSON_COMPACT);
    token->expires = clock_realtime() + (lifetime > 2 * MARGIN ? lifetime - MARGIN : lifetime / 2);
    pthread_mutex_unlock(&lock);
}

void token_cache_give_up(struct slice holder, const struct dial_failure *failure)
{
    pthread_mutex_lock(&lock);

    struct cached_token *token = token_of(holder);

    token->claimed = false;
    if (failure) {
        token->failed_at = clock_monotonic();
        token->failure = *failure;
    }
    pthread_mutex_unlock(&lock);
}

void token_cache_forget(struct slice holder)
{
    pthread_mutex_lock(&lock);
    token_empty(token_of(holder));
    pthread_mutex_unlock(&lock);
}

void token_cache_clear(void)
{
    hashmap_clear(&tokens, token_free);
}
