/* A project is the git work tree around the working folder, or else that folder. For each user,
 * operator and project there is a private folder, STATE/tower/projects/NAME-HASH:
 *
 *   project.json   {"version", "project", "operator", "instance"?}
 *   home/          the kept home
 *   aside/         what the guard kept from the host
 *
 * A run holds a shared lock on the folder, and its time of change is that of the last start. */
#pragma once

#include "cli/home/shell.h"
#include "cli/view/view.h"

#define PROJECT_VERSION 1
#define PROJECT_LABEL "project.json"

/* `workdir` has no links. */
char *project_find(const char *workdir, const struct user_account *account);

/* Makes the folder if need be, and gives the lock. `state` gets its path, which has no links. */
int project_open_state(const struct shell *shell, const struct layout *layout,
                       const char *operator_name, const char *project, char **state,
                       struct error *error);

/* The path of STATE/tower/projects, without links. It is made, and checked to be private. */
int project_open_all(const struct shell *shell, char **folder, struct error *error);

/* The contents of a folder's project.json. */
int project_read_label(const char *state, json_t **label, struct error *error);
