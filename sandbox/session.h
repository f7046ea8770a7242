/* One command in the sandbox, and the process that leads its session: the reaper for the run's own
 * command, and a child of the reaper for each `tower exec`. The leader stands in for the caller:
 * signals come down the link, and the command's fate goes back up. Nothing here has a privilege. */
#pragma once

#include <poll.h>

#include "common/ipc/packet.h"
#include "common/wire/command_link.h"

struct session {
    int link, children;
    struct command_launch launch;
    struct fd_list fds; /* The streams, and the file of words. */
    struct buffer words;
    const char *not_found_hint;
    char **arguments;
    pid_t command;
    int wait_status;
};

enum session_state { SESSION_RUNNING, SESSION_ENDED, SESSION_ABANDONED };

/* Waits for the launch, and takes on its terminal and its variables. */
int session_open(struct session *session, int link);

/* Takes what fork() gave, in both processes. It returns only in the leader. */
enum session_state session_start(struct session *session, pid_t forked);

/* Waits for an event of the session, or for one of three `others`. */
enum session_state session_take_turn(struct session *session, struct pollfd others[3]);

void session_report_end(const struct session *session);

/* All of the above, for `tower exec`. */
_Noreturn void session_lead(int link);

/* Tells `tower exec` that no process could be made for it. */
void session_refuse(int link);
