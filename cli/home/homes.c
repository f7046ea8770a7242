/* `tower homes`: lists and removes the folders of cli/home/project.h. */
#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "cli/base/command.h"
#include "cli/base/output.h"
#include "cli/home/project.h"
#include "common/base/log.h"
#include "common/base/memory.h"

DEFINE_AUTO(FTS *, fts_close)

static FTS *walk_from(const char *path)
{
    return fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
}

struct contents {
    json_int_t bytes, files;
};

static struct contents measure(const char *state, const char *name)
{
    AUTO(free) char *path = xasprintf("%s/%s", state, name);
    AUTO(fts_close) FTS *walk = walk_from(path);
    struct contents contents = {0};

    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DP || entry->fts_info == FTS_NS)
            continue;
        contents.bytes += entry->fts_statp->st_blocks * 512;
        contents.files += entry->fts_info != FTS_D;
    }
    return contents;
}

/* Programs make folders read-only, as Go does with its modules. Absence is success. */
static int remove_tree(const char *path, struct error *error)
{
    AUTO(fts_close) FTS *walk = walk_from(path);

    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_D)
            chmod(entry->fts_accpath, 0700);
        else if (remove(entry->fts_accpath) < 0 && errno != ENOENT)
            return error_set(error, errno, "cannot remove %.800s: %m", entry->fts_path);
    }
    return access(path, F_OK) == 0 ? error_set(error, EIO, "cannot remove all of %s", path) : 0;
}

/* -EWOULDBLOCK while a run uses the folder. */
static int lock_state(const char *state)
{
    AUTO(close) int fd = open(state, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

    return fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 ? -errno : TAKE_FD(fd);
}

static bool is_in_use(const char *state)
{
    AUTO(close) int lock = lock_state(state);

    return lock == -EWOULDBLOCK;
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

/* Each folder's label, by its name. */
static int read_labels(const char *projects, json_t *labels, struct error *error)
{
    AUTO(free) struct dirent **entries = NULL;
    int count = scandir(projects, &entries, is_visible, alphasort);
    int r = count < 0 ? error_set(error, errno, "cannot read %s: %m", projects) : 0;

    for (int i = 0; i < count; i++) {
        AUTO(free) struct dirent *entry = entries[i];
        AUTO(free) char *state = xasprintf("%s/%s", projects, entry->d_name);
        json_t *label = NULL;

        r = r ?: project_read_label(state, &label, error);
        json_object_set_new(labels, entry->d_name, label ?: json_object());
    }
    return r;
}

static json_t *describe(const char *projects, const char *name, const json_t *label)
{
    AUTO(free) char *state = xasprintf("%s/%s", projects, name);
    AUTO(free) char *project = path_from_json(json_object_get(label, "project"));
    struct stat status = {0};
    char used[32];

    stat(state, &status);
    strftime(used, sizeof(used), "%FT%TZ", gmtime(&status.st_mtime));
    return json_pack(
        "{s:s,s:O?,s:O?,s:O*,s:o,s:s,s:b,s:b,s:I,s:I}", "name", name, "project",
        json_object_get(label, "project"), "operator", json_object_get(label, "operator"),
        "instance", json_object_get(label, "instance"), "folder", path_to_json(state), "last_used",
        used, "in_use", is_in_use(state), "project_exists", project && access(project, F_OK) == 0,
        "bytes", measure(state, "home").bytes, "files_aside", measure(state, "aside").files);
}

static void add_row(struct table *table, const json_t *home)
{
    AUTO(free) char *project = path_from_json(json_object_get(home, "project"));
    bool in_use = flag_at(home, "in_use");

    table_cell(table, STYLE_BOLD, "%s", text_at(home, "name"));
    table_cell(table, STYLE_PLAIN, "%s", text_at(home, "operator"));
    table_cell(table, in_use ? STYLE_GOOD : STYLE_PLAIN, "%.10s",
               in_use ? "in use" : text_at(home, "last_used"));
    table_cell(table, STYLE_PLAIN, "%.1f MiB", (double)json_number_at(home, "bytes") / (1 << 20));
    table_cell(table, STYLE_PLAIN, "%lld", json_number_at(home, "files_aside"));
    table_cell(table, STYLE_PLAIN, "%s%s", project ?: "?",
               !project || flag_at(home, "project_exists") ? "" : " (gone)");
}

static void list(struct invocation *call, const char *projects, json_t *labels)
{
    AUTO(table_free)
    struct table *table = table_new("NAME", "OPERATOR", "USED", "SIZE", "ASIDE", "PROJECT", NULL);
    AUTO(json_decref) json_t *homes = json_array();
    const char *name;
    json_t *label;

    json_object_foreach(labels, name, label) {
        json_t *home = describe(projects, name, label);

        add_row(table, home);
        json_array_append_new(homes, home);
    }
    if (flag_given(call, "json"))
        return print_json(homes);
    if (json_array_size(homes) == 0)
        return (void)puts("No home is kept. `tower run` makes one for each project.");
    table_print(table, stdout);
    fflush(stdout);
    log_info("each is in %s/NAME", projects);
}

static int remove_one(struct invocation *call, const char *projects, const char *name)
{
    AUTO(free) char *state = xasprintf("%s/%s", projects, name);
    AUTO(free) char *home = xasprintf("%s/home", state);
    AUTO(close) int lock = lock_state(state);

    if (lock == -EWOULDBLOCK)
        return error_set(&call->error, EBUSY,
                         "%s is in use. End its runs first; `tower ps` lists them", name);
    if (lock < 0)
        return error_set(&call->error, -lock, "cannot open %s: %m", state);

    json_int_t aside = flag_given(call, "aside") ? 0 : measure(state, "aside").files;
    int r = remove_tree(aside ? home : state, &call->error);
    if (r == 0)
        printf("Removed the home %s.\n", name);
    if (r == 0 && aside)
        log_info("what its runs set aside is still in %s/aside. Add --aside to remove that too",
                 state);
    return r;
}

/* By its name, or all those of a project by its folder. */
static int choose(json_t *labels, const char *word, json_t *chosen, struct error *error)
{
    AUTO(free) char *real = realpath(word, NULL);
    bool is_name = json_object_get(labels, word) != NULL, found = false;
    const char *name;
    json_t *label;

    json_object_foreach(labels, name, label) {
        AUTO(free) char *project = path_from_json(json_object_get(label, "project"));

        if (is_name ? strcmp(name, word) == 0 : project && strcmp(project, real ?: word) == 0)
            found = json_object_set(chosen, name, label) == 0;
    }
    return found ? 0
                 : error_set_code(error, ENOENT, "not_found",
                                  "no kept home has the name or the project %s. `tower homes` "
                                  "lists them",
                                  word);
}

static int remove_chosen(struct invocation *call, const char *projects, json_t *labels)
{
    AUTO(json_decref) json_t *chosen = json_object();
    const char *name;
    json_t *label;
    int r = 0;

    for (size_t i = 0; r == 0 && i < call->arg_count; i++)
        r = choose(labels, call->args[i], chosen, &call->error);
    json_object_foreach(chosen, name, label)
        r = r ?: remove_one(call, projects, name);
    return r;
}

static int run_homes(struct invocation *call)
{
    AUTO(account_release) struct user_account account = {0};
    AUTO(shell_release) struct shell shell = {0};
    AUTO(json_decref) json_t *labels = json_object();
    AUTO(free) char *projects = NULL;
    struct error *error = &call->error;
    bool removes = flag_given(call, "remove");

    if (removes != (call->arg_count > 0) || (!removes && flag_given(call, "aside")))
        return usage_error(call, "to remove homes, give --remove and their names or projects.");

    int r = account_choose(flag_value(call, "user"), &account, error);
    if (r < 0)
        return r;
    if (geteuid() != 0 && geteuid() != account.uid)
        return error_set(error, EPERM, "only root may name another user. Run it with sudo");
    shell_open(&shell, &account);
    r = account_join_groups(&account, error) ?: account_become(&account, error)
            ?: project_open_all(&shell, &projects, error) ?: read_labels(projects, labels, error);
    if (r == 0 && !removes)
        list(call, projects, labels);
    return r == 0 && removes ? remove_chosen(call, projects, labels) : r;
}

COMMAND(homes) = {
    .name = "homes",
    .group = GROUP_RUN,
    .args = "[NAME|PROJECT...]",
    .max_args = ANY_NUMBER,
    .unprivileged = true,
    .summary = "List or remove the homes that runs keep",
    .details = "There is one for each operator and project that you have run in. One that is in\n"
               "use is not removed. ASIDE counts the files that Tower kept out of the project.",
    .example = "tower homes\ntower homes --remove ~/project",
    .flags =
        (const struct flag[]){
            {"remove", NULL, "Remove these homes, or all those of these projects"},
            {"aside", NULL, "With --remove: also what was set aside"},
            {"user", "USER", "For root: this user's (default: who called sudo, else nobody)"},
            JSON_FLAG,
            {0},
        },
    .run = run_homes,
};
