/* The home that a run sees: a kept folder of the host's, or one in memory. Runs control all that is
 * in a kept home, also while it is written from here, so no link in it is ever followed. */
#pragma once

#include "cli/home/shell.h"
#include "cli/view/view.h"

struct home {
    const struct view *view;
    const char *path; /* Inside the sandbox. */
    char *source;     /* On the host. NULL for a home in memory. */
    int folder;
    json_t *seeds; /* For a home in memory: each file's text, by its name. */
};

#define HOME_CLOSED ((struct home){.folder = -1})

/* `wanted` is the value of --home, or NULL for `home/` in the project's state. */
int home_open(struct home *home, struct view *view, const struct user_account *account,
              const char *wanted, const char *state, struct error *error);

/* Refuses a home that would be a way around one of the view's guards. */
int home_check_guards(const struct home *home, struct error *error);

/* Gives the new text of a file from the present one, which is empty if there is none. NULL leaves
 * the file as it is. */
typedef char *home_edit_fn(const char *present, const void *context);

/* `name` is relative to the home. A file that a share covers is left alone. So is, with a warning,
 * one that cannot be replaced. */
void home_edit(struct home *home, const char *name, home_edit_fn *edit, const void *context);
void home_write(struct home *home, const char *name, const char *text);

void home_release(struct home *home);
