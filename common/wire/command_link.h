/* How `tower run` and `tower exec` start and follow a command. The sandbox service gives each a
 * SOCK_SEQPACKET socket to a process in the sandbox, which has no privilege left.
 *
 *   to the sandbox    one command_launch, then a command_signal for each signal
 *   from the sandbox  a wait status (an int) for each stop, continuation and end
 *
 * When the socket closes, the command is killed. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#define SANDBOX_HOSTNAME "sandbox"
#define SANDBOX_TOKEN_FILE "/run/runtime-token"
#define STREAM_COUNT 3

/* If the blueprint makes this folder, the socket is made in it. It leads to the gateway. */
#define SANDBOX_GATEWAY_FOLDER "/run/gateway"
#define SANDBOX_GATEWAY_SOCKET SANDBOX_GATEWAY_FOLDER "/.socket"

/* The three standard streams come with it, and then a file of NUL-ended words: what to add if the
 * command is not found, its arguments, and its variables. Those of `tower exec` add to the run's.
 */
struct command_launch {
    size_t argument_count;
    int terminal; /* The stream that is a terminal of the sandbox, or -1. */
    mode_t umask;
    sigset_t blocked, ignored;
};

struct command_signal {
    int number;
    bool whole_job;
};

/* In place of a wait status: the run is at its limit of processes, or the host is. */
#define COMMAND_NO_PROCESS (-2)

/* On a second link `tower run` gets sockets that were made inside, for cli/run/relay.c. No socket
 * of the host's goes in, as it could be connected anew.
 *
 *   from the sandbox  first an errno (an int), with the listener at SANDBOX_GATEWAY_SOCKET
 *   to the sandbox    an address family (an int); the answer is an errno, with a TCP socket */
