#include "gateway/io/resumption.h"

#include "common/base/clock.h"
#include "common/base/hashmap.h"
#include "common/base/memory.h"

#define CHECK_LASTS (10 * MINUTE)
#define PEERS_MAX 256

/* What a connection needs to file the sessions that its server sends. */
struct attempt {
    uint64_t began, earlier_check;
    char peer[];
};

struct kept {
    SSL_SESSION *session;
    uint64_t checked;
};

static __thread struct hashmap peers;

static void kept_free(void *each)
{
    struct kept *kept = each;

    if (kept)
        SSL_SESSION_free(kept->session);
    free(kept);
}

/* A copy, since OpenSSL spoils the connection's own if that ends without close_notify. */
static int keep(SSL *tls, SSL_SESSION *session)
{
    const struct attempt *attempt = SSL_get_app_data(tls);
    struct kept *kept = NEW(struct kept);

    *kept = (struct kept){SSL_SESSION_dup(session),
                          SSL_session_reused(tls) ? attempt->earlier_check : attempt->began};
    if (peers.count >= PEERS_MAX)
        resumption_forget_all();
    kept_free(hashmap_put(&peers, slice_of(attempt->peer), kept));
    return 0;
}

void resumption_enable(SSL_CTX *context)
{
    SSL_CTX_set_session_cache_mode(context,
                                   SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
    SSL_CTX_sess_set_new_cb(context, keep);
}

void resumption_begin(SSL *tls, const char *peer)
{
    struct attempt *attempt = xcalloc(1, sizeof(*attempt) + strlen(peer) + 1);
    const struct kept *kept = hashmap_get(&peers, slice_of(peer));

    attempt->began = clock_monotonic();
    stpcpy(attempt->peer, peer);
    SSL_set_app_data(tls, attempt);
    if (!kept || !kept->session || kept->checked + CHECK_LASTS < attempt->began)
        return;

    SSL_SESSION *copy = SSL_SESSION_dup(kept->session);

    attempt->earlier_check = kept->checked;
    SSL_set_session(tls, copy);
    SSL_SESSION_free(copy);
}

void resumption_end(SSL *tls)
{
    if (tls)
        free(SSL_get_app_data(tls));
}

void resumption_forget_all(void)
{
    hashmap_clear(&peers, kept_free);
}
