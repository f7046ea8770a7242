/* The flags of `tower run` that a user has saved, for all runs and for those in certain folders. */
#pragma once

#include "cli/base/command.h"
#include "cli/home/shell.h"

#define SAVED_FLAGS_FILE "run.yaml"

struct saved_flags {
    struct config *memory;
    char *path; /* NULL if the user has no such file. */
};

/* Adds them to the call, under those that were typed. The file is read with the user's rights. */
int saved_flags_add(struct saved_flags *saved, const struct shell *shell, struct invocation *call);

void saved_flags_release(struct saved_flags *saved);
