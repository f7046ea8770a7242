#include "guard/view/classify.h"

#include "common/base/memory.h"
#include "common/files/path.h"
#include "guard/base/plan.h"
#include "guard/cover/aside.h"
#include "guard/git/layout.h"
#include "guard/held/holds.h"
#include "guard/held/secrets.h"

/* With the lock that git makes beside a file to save it. */
static bool is_named_within(const struct place *place)
{
    bool is_lock = slice_ends_with(slice_of(place->path), SLICE(".lock"));
    AUTO(free) char *path = xstrndup(place->path, strlen(place->path) - is_lock * strlen(".lock"));
    const struct guarded_share *share = plan_share(path);

    return share && share->named && strlen(share->path) > strlen(place->cover->path);
}

static void classify(struct place *place, mode_t type)
{
    struct stat status;

    if (is_named_within(place))
        return;
    if (place->cover->kind == COVER_GIT) {
        if (!type && beneath_stat(place->cover->fd, place->inner, &status) == 0)
            type = status.st_mode & S_IFMT;
        git_classify(place, type == S_IFDIR);
        if (place->treatment == AS_DATA && !place->is_git_folder && is_pointed_at(place->path))
            place->treatment = AS_HELD;
    } else if (!*place->inner || held_length(place->path) || secret_is_known(place->path)) {
        place->treatment = AS_HELD;
    }
}

struct place place_at(struct cover *cover, const char *inner, mode_t type)
{
    struct place place = {cover, xstrdup(inner), path_join(cover->path, inner)};
    enum reach reach = plan_reach(place.path);

    place.stored = aside_name(place.path);
    if (cover->kind == COVER_ASIDE) {
        const struct guarded_share *share = plan_share(place.path);

        place.is_lone = share && share->is_lone && strcmp(share->path, place.path) == 0;
        place.treatment = place.is_lone ? AS_OPEN : AS_PRIVATE;
        return place;
    }
    place.hidden = reach == REACH_NONE && *inner; /* A mount needs something to show. */
    place.fixed = reach != REACH_WRITE || cover->kind == COVER_FIXED;
    classify(&place, type);
    return place;
}
