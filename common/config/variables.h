/* A provider's `env`: the variables that tell its SDK where the gateway is. */
#pragma once

#include "common/config/reader.h"

struct variable {
    const char *name;
    const char *value; /* With placeholders. */
};

/* Of two with one name, the first counts. */
struct variable_list {
    struct variable *items;
    size_t count;
};

/* Puts the variables in front of those that the list has. */
int read_variables(struct reader *reader, yaml_node_t *node, void *target);

#define SOCKET_PLACEHOLDER "{socket}"

/* A provider's `socket`: how a client that insists on https:// is told of a run's UNIX socket. */
struct socket_settings {
    const char *variable; /* Names the folder of the file. NULL if it has no such client. */
    const char *file, *text;
};

int read_socket_settings(struct reader *reader, yaml_node_t *node, void *target);

enum placeholder {
    PLACEHOLDER_BASE_URL, /* http://GATEWAY/proxy/NAME */
    PLACEHOLDER_HOST_URL, /* http://NAME.gateway:PORT */
    PLACEHOLDER_HOST,     /* NAME.gateway */
    PLACEHOLDER_PORT,
    PLACEHOLDER_TOKEN,
    PLACEHOLDER_NONE,
};

/* Takes "{base_url}" or its like off the front of `text`, if that is how it starts. */
enum placeholder placeholder_take(struct slice *text);
