/* The reaper's side of the link on which `tower run` gets sockets; see common/wire/command_link.h.
 */
#pragma once

void socket_link_open(int link);

/* Answers one request, or closes the link at its end. */
void socket_link_serve(int *link);
