#include "gateway/upstream/token_cache.h"

#include <pthread.h>

#include "common/clock.h"
#include "common/hashmap.h"
#include "common/memory.h"
#include "common/secret.h"

/* A token is dropped this long before it expires, or after half its life if that is sooner. */
#define MARGIN MINUTE

struct token {
    char *key;
    struct secret *directives; /* As JSON text; NULL while it is being fetched. */
    uint64_t expires;          /* Wall clock, which goes on while the machine sleeps. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hashmap tokens;

static void token_free(void *pointer)
{
    struct token *token = pointer;

    if (!token)
        return;
    free(token->key);
    secret_free(token->directives);
    free(token);
}

static bool is_usable(const struct token *token)
{
    return token && token->directives && token->expires > clock_realtime();
}

json_t *token_cache_key(struct slice holder)
{
    pthread_mutex_lock(&lock);

    const struct token *token = hashmap_get(&tokens, holder);
    json_t *key = is_usable(token) ? json_string(token->key) : NULL;

    pthread_mutex_unlock(&lock);
    return key;
}

enum token_state token_cache_claim(struct slice holder, const char *key, json_t **directives)
{
    enum token_state state = TOKEN_CLAIMED;

    pthread_mutex_lock(&lock);

    const struct token *token = hashmap_get(&tokens, holder);

    if (token && !token->directives) {
        state = TOKEN_COMING;
    } else if (is_usable(token) && strcmp(token->key, key) == 0) {
        state = TOKEN_READY;
        *directives = json_loads((const char *)token->directives->bytes, 0, NULL);
    } else {
        token_free(hashmap_put(&tokens, holder, NEW(struct token)));
    }
    pthread_mutex_unlock(&lock);
    return state;
}

static struct token *token_new(const char *key, const json_t *directives, uint64_t lifetime)
{
    struct token *token = NEW(struct token);

    token->key = xstrdup(key);
    token->directives = secret_new(json_dumpb(directives, NULL, 0, JSON_COMPACT));
    json_dumpb(directives, (char *)token->directives->bytes, token->directives->len, JSON_COMPACT);
    token->expires = clock_realtime() + (lifetime > 2 * MARGIN ? lifetime - MARGIN : lifetime / 2);
    return token;
}

void token_cache_settle(struct slice holder, const char *key, const json_t *directives,
                        uint64_t lifetime)
{
    pthread_mutex_lock(&lock);
    token_free(directives ? hashmap_put(&tokens, holder, token_new(key, directives, lifetime))
                          : hashmap_remove(&tokens, holder));
    pthread_mutex_unlock(&lock);
}

void token_cache_forget(struct slice holder)
{
    pthread_mutex_lock(&lock);
    if (is_usable(hashmap_get(&tokens, holder)))
        token_free(hashmap_remove(&tokens, holder));
    pthread_mutex_unlock(&lock);
}

void token_cache_clear(void)
{
    hashmap_clear(&tokens, token_free);
}
