#include "common/config/follower.h"

#include <libgen.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/stat.h>

#include "common/base/log.h"
#include "common/base/memory.h"

/* Tells one file from another, whatever its name. Zeroed, it is no file. */
struct file_identity {
    ino_t inode;
    struct timespec written;
};

struct errand {
    STAILQ_ENTRY(errand) entry;
    struct rpc_call *call; /* NULL if the rename was seen. */
    char *staged;          /* NULL for the file in force. */
};

struct config_follower {
    const struct layout *layout;
    struct config_user user;
    char *folder;
    sd_event_source *watch, *done;
    int done_fd;
    STAILQ_HEAD(, errand) errands;
    struct file_identity adopted;

    /* The thread's while `preparing`. */
    pthread_t thread;
    bool preparing;
    struct file_identity identity;
    void *prepared;
    int status;
    struct error error;
};

static const char *path_of(const struct config_follower *follower, const struct errand *errand)
{
    return errand && errand->staged ? errand->staged : follower->layout->applied;
}

static struct file_identity identify(const char *path)
{
    struct stat found;

    return stat(path, &found) < 0 ? (struct file_identity){0}
                                  : (struct file_identity){found.st_ino, found.st_mtim};
}

static bool is_same(struct file_identity a, struct file_identity b)
{
    return a.inode && a.inode == b.inode && a.written.tv_sec == b.written.tv_sec &&
           a.written.tv_nsec == b.written.tv_nsec;
}

static void drop_prepared(struct config_follower *follower)
{
    if (follower->prepared && follower->user.release)
        follower->user.release(follower->prepared);
    else
        config_free(follower->prepared);
    follower->prepared = NULL;
}

static void prepare(struct config_follower *follower, const struct errand *errand)
{
    const struct config_user *user = &follower->user;
    struct config *config = NULL;

    follower->identity = identify(path_of(follower, errand));
    follower->status = errand && errand->staged
                           ? config_load_packed(errand->staged, &config, &follower->error)
                           : config_load_applied(follower->layout, &config, &follower->error);
    if (follower->status == 0 && user->prepare)
        follower->status =
            user->prepare(user->context, config, &follower->prepared, &follower->error);
    else
        follower->prepared = config;
    malloc_trim(0); /* The YAML tree was several times the size of what is kept. */
}

static void *prepare_on_thread(void *context)
{
    struct config_follower *follower = context;

    prepare(follower, STAILQ_FIRST(&follower->errands));
    eventfd_write(follower->done_fd, 1);
    return NULL;
}

static void adopt(struct config_follower *follower)
{
    follower->adopted = follower->identity;
    follower->user.adopt(follower->user.context, TAKE_PTR(follower->prepared));
}

static void end_errand(struct config_follower *follower, int status)
{
    struct errand *errand = STAILQ_FIRST(&follower->errands);

    STAILQ_REMOVE_HEAD(&follower->errands, entry);
    if (errand->call) {
        errand->call->error = follower->error;
        rpc_finish(errand->call, status);
    } else if (status < 0) {
        log_error("cannot take up the configuration in force: %s", follower->error.message);
    }
    free(errand->staged);
    free(errand);
}

static void use_prepared(struct config_follower *follower)
{
    const struct config_user *user = &follower->user;
    int status = follower->status;

    if (status == 0 && user->check)
        status = user->check(user->context, follower->prepared, &follower->error);
    if (status < 0) {
        drop_prepared(follower);
    } else if (!STAILQ_FIRST(&follower->errands)->staged) {
        adopt(follower);
        log_info("reloaded the configuration");
    }
    end_errand(follower, status);
}

static void run_errands(struct config_follower *follower)
{
    for (struct errand *errand;
         !follower->preparing && (errand = STAILQ_FIRST(&follower->errands));) {
        struct file_identity identity = identify(path_of(follower, errand));

        if (is_same(identity, follower->adopted)) {
            end_errand(follower, 0);
        } else if (follower->prepared && is_same(identity, follower->identity)) {
            use_prepared(follower);
        } else {
            drop_prepared(follower);

            int failure = pthread_create(&follower->thread, NULL, prepare_on_thread, follower);

            follower->preparing = failure == 0;
            if (failure)
                end_errand(follower,
                           error_set(&follower->error, failure, "cannot start a thread: %m"));
        }
    }
}

static void add_errand(struct config_follower *follower, struct rpc_call *call, const char *staged)
{
    struct errand *errand = NEW(struct errand);

    errand->call = call;
    errand->staged = staged ? xasprintf("%s/%s", follower->folder, staged) : NULL;
    STAILQ_INSERT_TAIL(&follower->errands, errand, entry);
    run_errands(follower);
}

static int on_prepared(sd_event_source *source, int fd, uint32_t events, void *context)
{
    struct config_follower *follower = context;

    (void)source, (void)events;
    eventfd_read(fd, &(eventfd_t){0});
    pthread_join(follower->thread, NULL);
    follower->preparing = false;
    use_prepared(follower);
    run_errands(follower);
    return 0;
}

static int on_rename(sd_event_source *source, const struct inotify_event *event, void *context)
{
    struct config_follower *follower = context;

    (void)source, (void)event;
    if (identify(follower->layout->applied).inode)
        add_errand(follower, NULL, NULL);
    return 0;
}

int config_follower_reload(struct config_follower *follower, struct rpc_call *call)
{
    const char *staged = NULL;
    int status = rpc_unpack(call, "{s?s}", "staged", &staged);

    if (status < 0)
        return status;
    if (staged && strchr(staged, '/'))
        return error_set_code(&call->error, EINVAL, "bad_params", "`staged` is a name in %s",
                              follower->folder);
    add_errand(follower, call, staged);
    return RPC_LATER;
}

int config_follower_new(sd_event *loop, const struct layout *layout, const struct config_user *user,
                        struct config_follower **out, struct error *error)
{
    struct config_follower *follower = *out = NEW(struct config_follower);
    AUTO(free) char *applied = xstrdup(layout->applied);

    *follower = (struct config_follower){layout, *user, xstrdup(dirname(applied)),
                                         .done_fd = eventfd(0, EFD_CLOEXEC)};
    STAILQ_INIT(&follower->errands);

    int status =
        sd_event_add_io(loop, &follower->done, follower->done_fd, EPOLLIN, on_prepared, follower);

    /* Without the folder, nothing was ever applied: the service was started by hand. */
    if (status >= 0 && access(follower->folder, F_OK) == 0)
        status = sd_event_add_inotify(loop, &follower->watch, follower->folder, IN_MOVED_TO,
                                      on_rename, follower);
    if (status < 0)
        return error_set(error, -status,
                         "cannot watch %s: %m. Check the limits in /proc/sys/fs/inotify.",
                         follower->folder);

    prepare(follower, NULL);
    if (follower->status < 0)
        *error = follower->error;
    else
        adopt(follower);
    return follower->status;
}

void config_follower_free(struct config_follower *follower)
{
    if (!follower)
        return;
    if (follower->preparing)
        pthread_join(follower->thread, NULL);
    while (!STAILQ_EMPTY(&follower->errands))
        end_errand(follower, error_set(&follower->error, ECANCELED, "it is stopping"));
    drop_prepared(follower);
    sd_event_source_disable_unref(follower->watch);
    sd_event_source_disable_unref(follower->done);
    auto_close(&follower->done_fd);
    free(follower->folder);
    free(follower);
}
