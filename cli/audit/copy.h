/* What a copy of the log needs beyond its rows: where it left off, and a way into the journal. */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

/* Puts the saved cursor in the params of `audit.query`. A file that is absent means the start. */
int cursor_file_read(const char *path, json_t *params, struct error *error);
int cursor_file_write(const char *path, const json_t *params, struct error *error);

int journal_copy_row(const json_t *row, struct error *error);
