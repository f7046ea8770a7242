/* Makes `tower run` or `tower exec` look like the command itself to whoever started it: it takes
 * the same signals, stops when the command stops, and ends the way that the command ended. */
#pragma once

#include "cli/run/streams.h"
#include "cli/run/terminal.h"

struct shell_job {
    int link; /* See common/wire/command_link.h. */
    struct terminal terminal;
    struct streams streams;
    int signals;
    int bell[2]; /* In root: a pipe, and a write to it signals this process's group. */
    bool ended;
    bool cut_off; /* The sandbox ended under it. */
    int wait_status;
};

struct job_words {
    char **arguments;
    char **variables;           /* May be NULL. */
    const char *not_found_hint; /* May be NULL. */
};

/* Call it before root becomes the user. */
struct shell_job *job_new(void);

/* Starts the command, and relays until it has ended and its output is out. From then on signals
 * are held. The streams must be open, and the link set. */
int job_run(struct shell_job *job, int devpts, const struct job_words *words, struct error *error);

/* Takes one held signal, and passes it on. Gives true if the sender wants this process gone. */
bool job_hear_signal(struct shell_job *job);

void job_close(struct shell_job *job);

/* Gives the command's exit status, or dies of the signal that the command died of. */
int job_mirror_end(const struct shell_job *job);
