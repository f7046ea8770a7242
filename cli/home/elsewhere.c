#include "cli/home/elsewhere.h"

#include <sys/stat.h>

#include "common/base/memory.h"
#include "common/files/beneath.h"

/* Of each older folder. It was named when it was made, and the run's end must not wait for it. */
#define MAX_LOOKS 20000
#define MAX_DEPTH 32

struct home_survey {
    const struct home *home;
    const struct home_rules *rules;
    struct timespec since;
    unsigned looks_left;
    json_t *written;
};

static bool has_changed(struct home_survey *survey, int parent, const char *name, unsigned depth)
{
    struct stat status;

    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (time_compare(status.st_ctim, survey->since) >= 0)
        return true;

    AUTO(closedir)
    DIR *folder = S_ISDIR(status.st_mode) && depth < MAX_DEPTH ? beneath_list(parent, name) : NULL;
    for (const struct dirent *entry; survey->looks_left > 0 && (entry = listing_next(folder));) {
        survey->looks_left--;
        if (has_changed(survey, dirfd(folder), entry->d_name, depth + 1))
            return true;
    }
    return false;
}

enum placing { PLACED_BY_RUN, PLACED_BY_TOWER, LEADS_TO_SHARE };

static enum placing placing_of(const struct view *view, const char *inside)
{
    enum placing placing = PLACED_BY_RUN;

    for (size_t i = 0; i < view->share_count + view->link_count; i++) {
        const char *path =
            i < view->share_count ? view->shares[i].path : view->links[i - view->share_count].path;

        if (strcmp(path, inside) == 0)
            return PLACED_BY_TOWER;
        if (path_within(path, inside))
            placing = LEADS_TO_SHARE;
    }
    return placing;
}

/* `below` is "" for the home itself. */
static void survey_folder(struct home_survey *survey, DIR *folder, const char *below)
{
    const struct home *home = survey->home;

    for (const struct dirent *entry; (entry = listing_next(folder));) {
        const char *name = entry->d_name;
        AUTO(free) char *relative = xasprintf("%s/%s", below, name);
        AUTO(free) char *inside = xasprintf("%s%s", home->path, relative);
        AUTO(free) char *kept = xasprintf("%s%s", home->source, relative);
        enum placing placing = placing_of(home->view, inside);
        bool is_for_programs =
            !*below && (*name == '.' ? !patterns_match(&survey->rules->noticed, name, 0)
                                     : patterns_match(&survey->rules->caches, name, 0));

        if (is_for_programs && !path_within(home->view->workdir, inside))
            continue;
        survey->looks_left = MAX_LOOKS;
        if (placing == LEADS_TO_SHARE) {
            AUTO(closedir) DIR *inner = beneath_list(dirfd(folder), name);

            if (inner)
                survey_folder(survey, inner, relative);
        } else if (placing == PLACED_BY_RUN && has_changed(survey, dirfd(folder), name, 0)) {
            json_array_append_new(survey->written,
                                  json_pack("{s:o,s:o}", "path", text_to_json(slice_of(inside)),
                                            "kept", text_to_json(slice_of(kept))));
        }
    }
}

json_t *home_list_written(const struct home *home, const struct home_rules *rules,
                          struct timespec since)
{
    struct home_survey survey = {home, rules, since, .written = json_array()};
    AUTO(closedir) DIR *folder = home->source ? beneath_list(home->folder, ".") : NULL;

    if (folder)
        survey_folder(&survey, folder, "");
    return survey.written;
}
