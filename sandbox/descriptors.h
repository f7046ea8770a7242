#pragma once

#include <stddef.h>

/* For a new child of the keeper. Renumbers the given descriptors to 3, 4 and so on, closes all
 * others, and leaves /dev/null as the standard three. Gives -1 and sets errno on failure. */
int descriptors_keep(int *const *fds, size_t count);
#define DESCRIPTORS_KEEP(...)                                                                      \
    descriptors_keep((int *const[]){__VA_ARGS__}, sizeof((int *[]){__VA_ARGS__}) / sizeof(int *))
