/* The command line. Its flags let a container share the host's tower.yaml and still differ. */
#pragma once

#include "common/config/config.h"

struct governor_options {
    const char *dir;
    bool offline;
    const char *explain;

    /* Where set, these override the configuration. Paths are absolute. */
    union socket_address listen;
    struct role_key_files key_files;
    const char *store, *store_password_file;
};

/* Exits for --help, --version and bad usage. */
void options_parse(int argc, char **argv, struct governor_options *options);

void options_override(const struct governor_options *options, struct config *config);
