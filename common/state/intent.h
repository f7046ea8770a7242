/* The `admin.action` row of a change that replaces a file. It is written first, and waits as a file
 * until the governor has it:
 *
 *   stage the new file -> write the intent -> rename -> release the intent -> anyone delivers it
 *
 * If its writer dies, the staged file tells whether the change was made: it is gone once it was. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/host/layout.h"

struct admin_action {
    const char *actor, *action, *subject;
    const char *concerns; /* An operator, or NULL. Its users are not shown the row. */
};

json_t *admin_action_to_event(const struct admin_action *action, uint64_t time);

/* The params of `audit.append` for it, under a new id. */
json_t *admin_action_to_row(const struct admin_action *action);

struct intent {
    char *path;
    int lock; /* Keeps it from being delivered. */
};

#define INTENT_NONE ((struct intent){.lock = -1})

/* Renames `staged` to `path`, or removes it after a failure, which changes nothing. With both NULL
 * there is only the row. */
int intent_commit(struct intent *intent, const struct layout *layout,
                  const struct admin_action *action, const char *staged, const char *path,
                  struct error *error);

/* For a change that was undone. */
void intent_cancel(struct intent *intent);
void auto_intent_release(struct intent *intent);

/* Takes the oldest that is ready, and gives its row; or NULL. Cancel it once that is stored. */
json_t *intent_take_next(struct intent *intent, const struct layout *layout);
