/* The package mirrors that this host's apt, npm and pip are set to use. */
#pragma once

#include "common/buffer.h"

/* Appends one commented-out `connect` item for each, indented six spaces; perhaps none. */
void mirrors_suggest(struct buffer *yaml);
