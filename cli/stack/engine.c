#include "cli/stack/engine.h"

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/base/process.h"
#include "common/base/memory.h"
#include "common/files/file.h"

static const struct runtime {
    const char *name, *wrapper, *program, *flag;
} runtimes[] = {
    {"tower-service", "service", "runc"},
    {"tower-runc", "pinned", "runc"},
    /* With its own overlay, a restart loses what was written outside volumes, and after a power
     * cut a file is left that keeps the container from starting. */
    {"tower-runsc", "pinned", "runsc", "--overlay2=none"},
};

static const struct image {
    const char *name;
    const char *settings[4]; /* Dockerfile lines. */
} images[] = {
    {"services", {"ENV PATH=/usr/bin"}},
    {"postgres", {"ENV PATH=/usr/bin:/bin"}},
    /* A first process that has no handler would sit out `docker stop`'s ten seconds. */
    {"runtime",
     {"USER agent", "WORKDIR /work",
      "ENV LANG=C.UTF-8 NPM_CONFIG_PREFIX=/home/agent/.local PIP_BREAK_SYSTEM_PACKAGES=1 "
      "PATH=/home/agent/.local/bin:/usr/local/bin:/usr/bin",
      "CMD [\"sh\", \"-c\", \"trap 'exit 0' TERM; sleep infinity & wait\"]"}},
};

static json_t *runtime_arguments(const struct layout *layout, const struct runtime *runtime)
{
    return json_pack("[s*,s*,s,s,s,s*]", layout->dir ? "--dir" : NULL, layout->dir, "oci",
                     runtime->wrapper, runtime->program, runtime->flag);
}

static int ask_docker(const char *const *argv, struct buffer *out, struct error *error)
{
    int r = process_run(argv, out);

    if (r < 0)
        return error_set(error, -r,
                         "cannot run docker: %m. Install it; scripts/10-docker.sh does.");
    return r == 0 ? 0 : error_set(error, EIO, "`docker %s` failed; its reason is above.", argv[1]);
}

/* One that is registered for another instance would hand out that instance's tokens. */
static int check_runtimes(const struct layout *layout, struct error *error)
{
    static const char *const argv[] = {"docker", "info", "--format={{json .Runtimes}}", NULL};
    AUTO(buffer_release) struct buffer text = {0};
    int r = ask_docker(argv, &text, error);

    if (r < 0)
        return r;

    AUTO(json_decref) json_t *known = json_loads(buffer_string(&text), 0, NULL);
    for (const struct runtime *each = runtimes; each < runtimes + ARRAY_LEN(runtimes); each++) {
        AUTO(json_decref) json_t *expected = runtime_arguments(layout, each);

        if (!json_equal(json_object_get(json_object_get(known, each->name), "runtimeArgs"),
                        expected))
            return error_set(error, ENOENT,
                             "Docker has no runtime %s for this instance. Add what `tower stack "
                             "runtimes` prints to /etc/docker/daemon.json and reload Docker, as "
                             "scripts/10-docker.sh does. Where that cannot be done, as in Docker "
                             "Desktop, --topology-only goes without the kernel's walls.",
                             each->name);
    }
    return 0;
}

/* Else Compose would pull whatever a public registry has under these names. */
static int check_images(struct error *error)
{
    static const char *const argv[] = {"docker", "images", "--format={{.Repository}}:{{.Tag}}",
                                       NULL};
    AUTO(buffer_release) struct buffer list = {0};

    buffer_append(&list, SLICE("\n"));

    int r = ask_docker(argv, &list, error);
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(images); i++) {
        AUTO(free) char *line = xasprintf("\ntower/%s:latest\n", images[i].name);

        if (!strstr(buffer_string(&list), line))
            r = error_set(error, ENOENT, "Docker has no image tower/%s. Run `tower stack build`.",
                          images[i].name);
    }
    return r;
}

int engine_check(const struct stack *stack, struct error *error)
{
    int r = check_images(error);

    return r < 0 || stack->topology_only ? r : check_runtimes(stack->layout, error);
}

int engine_check_services(struct error *error)
{
    static const char *const argv[] = {"docker",
                                       "ps",
                                       "--filter=label=tower.role=service",
                                       "--filter=status=restarting",
                                       "--filter=status=exited",
                                       "--format={{.Names}}",
                                       NULL};
    AUTO(buffer_release) struct buffer names = {0};
    struct slice first, rest;
    int r = ask_docker(argv, &names, error);

    if (r < 0 || !slice_cut(buffer_slice(&names), '\n', &first, &rest))
        return r;

    AUTO(free) char *name = xstrndup(first.ptr, first.len);
    process_run((const char *const[]){"docker", "logs", "--tail=5", name, NULL}, NULL);
    return error_set(error, EIO, "the container %s keeps stopping; its last lines are above.",
                     name);
}

int engine_find_agent(char **container, struct error *error)
{
    static const char *const argv[] = {"docker",
                                       "ps",
                                       "--quiet",
                                       "--filter=label=com.docker.compose.project=tower",
                                       "--filter=label=com.docker.compose.service=agent-runtime",
                                       "--filter=label=com.docker.compose.oneoff=False",
                                       NULL};
    AUTO(buffer_release) struct buffer ids = {0};
    struct slice first, rest;
    int r = ask_docker(argv, &ids, error);

    if (r < 0)
        return r;
    if (!slice_cut(buffer_slice(&ids), '\n', &first, &rest))
        return error_set(error, ESRCH,
                         "the agent's container is not running. Run `tower stack up`.");
    *container = xstrndup(first.ptr, first.len);
    return 0;
}

static int run_runtimes(struct invocation *call)
{
    AUTO(free) char *tower = process_sibling("tower");
    AUTO(json_decref) json_t *settings = json_pack("{s:{}}", "runtimes");
    const char *dir = call->layout.dir;

    /* Docker joins the path and the arguments into a shell script, unquoted. */
    static const char special[] = " \t\n\"'`$\\&|;<>()*?[#";
    if (strpbrk(tower, special) || (dir && strpbrk(dir, special)))
        return error_set(&call->error, EINVAL,
                         "Docker cannot call a runtime by a path with spaces or shell characters. "
                         "Move %s.",
                         strpbrk(tower, special) ? tower : dir);

    for (const struct runtime *each = runtimes; each < runtimes + ARRAY_LEN(runtimes); each++)
        json_object_set_new(json_object_get(settings, "runtimes"), each->name,
                            json_pack("{s:s,s:o}", "path", tower, "runtimeArgs",
                                      runtime_arguments(&call->layout, each)));
    print_json(settings);
    return 0;
}

COMMAND(stack_runtimes) = {
    .name = "stack runtimes",
    .group = GROUP_SERVICES,
    .unprivileged = true,
    .summary = "Print the runtimes that Docker's daemon.json needs for the stack",
    .details = "With them, `docker run --runtime tower-runc --network tower_agentnet IMAGE` is "
               "pinned as the stack's own agent is. tower-runsc adds gVisor.",
    .example = "tower stack runtimes",
    .run = run_runtimes,
};

static int import(const char *folder, const struct image *image, struct error *error)
{
    AUTO(free) char *archive = xasprintf("%s/%s.tar", folder, image->name);
    AUTO(free) char *tag = xasprintf("tower/%s:latest", image->name);
    AUTO(buffer_release) struct buffer id = {0};
    const char *argv[2 + 2 * ARRAY_LEN(image->settings) + 5] = {"docker", "import",
                                                                "--change=LABEL tower.image=true"};
    size_t count = 3;

    for (size_t i = 0; i < ARRAY_LEN(image->settings) && image->settings[i]; i++) {
        argv[count++] = "--change";
        argv[count++] = image->settings[i];
    }
    argv[count++] = "--";
    argv[count++] = archive;
    argv[count] = tag;
    printf("Importing %s\n", tag);
    fflush(stdout);
    return ask_docker(argv, &id, error);
}

static int build(const char *folder, bool fresh, struct error *error)
{
    AUTO(free) char *script = stack_shared_path("containers/build.sh");
    AUTO(free) char *programs = process_sibling(".");
    AUTO(free) char *kept = xasprintf("%s/debian", folder);
    int r = fresh ? folder_remove(kept) : 0;

    if (r == 0)
        r = folder_make(folder, 0700);
    if (r == 0)
        r = process_run((const char *const[]){script, folder, programs, NULL}, NULL);
    if (r < 0)
        return error_set(error, -r, "cannot run %s in %s: %m", script, folder);
    return r == 0 ? 0 : error_set(error, EIO, "the images were not built; the reason is above.");
}

static int run_build(struct invocation *call)
{
    AUTO(free) char *own = stack_path(&call->layout, "images");
    const char *from = flag_value(call, "from");

    if (from && flag_given(call, "fresh"))
        return usage_error(call, "--from builds nothing, so it cannot go with --fresh");

    int r = from ? 0 : build(own, flag_given(call, "fresh"), &call->error);
    for (size_t i = 0; r == 0 && i < ARRAY_LEN(images); i++)
        r = import(from ?: own, &images[i], &call->error);
    return r;
}

COMMAND(stack_build) = {
    .name = "stack build",
    .group = GROUP_SERVICES,
    .summary = "Make the stack's images from Debian's packages and these programs",
    .details = "The packages come from this host's Debian mirror; no image is pulled. Run it again "
               "after an upgrade, and then `tower stack up`.",
    .example = "sudo tower stack build",
    .flags =
        (const struct flag[]){
            {"fresh", NULL, "Fetch Debian's packages anew, for their updates"},
            {"from", "FOLDER", "Import the archives that `make container-images` wrote"},
            {0},
        },
    .run = run_build,
};
