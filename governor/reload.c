#include "governor/reload.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "common/log.h"
#include "common/memory.h"
#include "governor/methods/methods.h"
#include "governor/verdict/server.h"

struct reload {
    struct governor *governor;
    struct rpc_call *call;
    pthread_t thread;
    int done_fd;
    sd_event_source *done;

    /* The thread's, until it is joined. */
    int status;
    struct policy *policy;
    struct error error;
};

int reload_read_policy(const struct layout *layout, const struct options *options,
                       struct policy **policy, struct error *error)
{
    struct config *config;
    int r = config_load_applied(layout, &config, error);

    if (r < 0)
        return r;
    options_override(options, config);
    *policy = policy_compile(config);
    malloc_trim(0); /* The YAML tree was several times the size of what is kept. */
    return 0;
}

static void *read_on_thread(void *userdata)
{
    struct reload *reload = userdata;
    const struct governor *governor = reload->governor;

    reload->status =
        reload_read_policy(&governor->layout, &governor->options, &reload->policy, &reload->error);
    eventfd_write(reload->done_fd, 1);
    return NULL;
}

static bool same_text(const char *a, const char *b)
{
    return slice_equal(slice_of(a), slice_of(b));
}

static bool same_address(const union socket_address *a, const union socket_address *b)
{
    return memcmp(&a->v6, &b->v6, sizeof(a->v6)) == 0;
}

static int check_listeners(const struct config *old, const struct config *new, struct error *error)
{
    const struct role_key_files *was = &old->governor.key_files, *is = &new->governor.key_files;

    if (same_address(&old->governor.listen, &new->governor.listen) &&
        same_address(&old->metrics_listen, &new->metrics_listen) &&
        same_text(was->gateway, is->gateway) && same_text(was->agent, is->agent) &&
        same_text(was->panel, is->panel) && same_text(was->admin, is->admin))
        return 0;
    return error_set_code(error, EINVAL, "restart_needed",
                          "governor.listen, governor.key_files and metrics.listen are read at the "
                          "start. To change them, run `tower down` and `tower up`.");
}

/* Leaves the old policy in `*policy`, once no lease points into it. */
static int swap_policy(struct governor *governor, struct policy **policy, struct error *error)
{
    struct policy *old = governor->policy;
    const struct config *config = (*policy)->config;
    int r = store_check_config(governor->store, &config->store, error);

    if (r >= 0)
        r = check_listeners(old->config, config, error);
    if (r < 0)
        return r;
    governor->policy = *policy;
    *policy = old;
    audit_configure(governor->audit, &config->audit);
    verdict_server_review(governor->verdicts);
    log_info("reloaded the configuration");
    return 0;
}

static void reload_free(struct reload *reload)
{
    sd_event_source_disable_unref(reload->done);
    auto_close(&reload->done_fd);
    policy_free(reload->policy);
    free(reload);
}

static int on_read(sd_event_source *source, int fd, uint32_t events, void *userdata)
{
    struct governor *governor = userdata;
    struct reload *reload = TAKE_PTR(governor->reload);

    (void)source, (void)fd, (void)events;
    pthread_join(reload->thread, NULL);
    if (reload->status >= 0)
        reload->status = swap_policy(governor, &reload->policy, &reload->error);
    reload->call->error = reload->error;
    rpc_finish(reload->call, reload->status);
    reload_free(reload);
    return 0;
}

int method_reload(struct rpc_call *call)
{
    struct governor *governor = call->context;
    struct reload *reload;
    int r;

    if (governor->reload)
        return error_set_code(&call->error, EBUSY, "busy",
                              "another reload is under way. Try again when it has finished.");

    reload = NEW(struct reload);
    reload->governor = governor;
    reload->call = call;
    r = reload->done_fd = eventfd(0, EFD_CLOEXEC);
    r = r < 0 ? -errno
              : sd_event_add_io(governor->loop, &reload->done, r, EPOLLIN, on_read, governor);
    if (r >= 0)
        r = -pthread_create(&reload->thread, NULL, read_on_thread, reload);
    if (r < 0) {
        reload_free(reload);
        return error_set(&call->error, -r, "cannot start the reload: %m");
    }
    governor->reload = reload;
    return RPC_LATER;
}

void reload_abandon(struct governor *governor)
{
    struct reload *reload = TAKE_PTR(governor->reload);

    if (!reload)
        return;
    pthread_join(reload->thread, NULL);
    rpc_finish(reload->call,
               error_set(&reload->call->error, ECANCELED, "the governor is stopping"));
    reload_free(reload);
}
