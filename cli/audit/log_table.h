/* The audit log's rows, for a person. */
#pragma once

#include "cli/base/output.h"

struct table *log_table_new(bool with_node);
void log_table_add(struct table *table, const json_t *row, bool with_node);
