/* The configuration, with what the gateway derives from it. A request keeps the snapshot that it
 * began with, so a reload disturbs nothing that is under way. */
#pragma once

#include <openssl/types.h>
#include <stdatomic.h>

#include "common/base/secret.h"
#include "common/config/config.h"
#include "gateway/reading/reading.h"

/* A provider, or the region API. */
struct route {
    const struct upstream *upstream;
    const struct provider *provider; /* NULL for the region API. */
    uint64_t serial;                 /* Never repeats, even across reloads. */
    X509_STORE *roots;               /* NULL for the system's. */
    char *authority;                 /* For the Host header. */
    char *use_params;                /* The members of use()'s params that never change. */
    bool signs;                      /* The credential depends on the request. */
    bool is_object_store;            /* S3: it signs no body, and stores encodings as they are. */
    bool exchanges;                  /* The credential is a token that has to be fetched. */
    struct reading_needs needs;
    struct route *uploads; /* The same provider at its second host, or NULL. */

    /* Where the provider's own SDK puts its key, and so the token. Each may be empty. */
    struct slice key_header, key_parameter, key_path;
};

enum { OWN_GATEWAY, OWN_METRICS, OWN_GOVERNOR, OWN_REMOTE_GOVERNOR, OWN_COUNT };

struct snapshot {
    atomic_size_t references;
    uint64_t serial;
    struct config *config;
    struct route *providers;          /* In the order of config->providers. */
    struct route region;              /* Without an upstream if there is none. */
    struct secret *proxy_credentials; /* "USER:PASSWORD", or NULL. */

    union socket_address own[OWN_COUNT]; /* Where Tower listens. Unused ones are AF_UNSPEC. */
};

/* Takes over `config`. `previous` may be NULL; it supplies what only root could read. */
int snapshot_new(struct config *config, const struct snapshot *previous, struct snapshot **made,
                 struct error *error);

const struct route *snapshot_provider(const struct snapshot *snapshot, struct slice name);

/* Takes over a reference, or NULL at the end. Requests that begin afterwards see it. */
void snapshot_publish(struct snapshot *snapshot);

/* The one that was last published. It lasts until this thread calls either function again. */
struct snapshot *snapshot_current(void);
void snapshot_leave_thread(void);

struct snapshot *snapshot_ref(struct snapshot *snapshot);
void snapshot_unref(struct snapshot *snapshot);
DEFINE_AUTO(struct snapshot *, snapshot_unref)
