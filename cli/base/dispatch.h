/* What main() needs to get from the command line to a command. */
#pragma once

#include <stdio.h>

#include "cli/base/command.h"

/* A name that takes more edits than this is not suggested. */
#define TYPO_MAX 2

/* The command that the first word or two name, or NULL. */
const struct command *command_find(char *const *words, int *used);

/* Whether the command is "WORD something". */
bool command_is_under(const struct command *command, const char *word);

/* Fills the invocation from `argv`, whose first word is the last of the command's name. */
int command_parse(struct invocation *call, int argc, char **argv);

/* All commands, or with `word` those under it. False if there are none. */
bool help_list(FILE *stream, const char *word);
void help_command(const struct command *command);

/* Sets an error that names the nearest command. */
int help_unknown(struct invocation *call, char *const *words);
