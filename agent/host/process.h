/* Another process's descriptors. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* A copy of the socket with that inode, if the process holds it; else a negative errno. */
int process_copy_socket(int pidfd, pid_t pid, uint64_t inode);
