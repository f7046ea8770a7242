/* The request's body, as the stages read it. */
#pragma once

#include "gateway/request/request.h"

/* As body_peek() and body_consume(). The first read answers `Expect: 100-continue`. A piece is
 * given only once what it wants has been allowed. */
int source_peek(struct request *request, struct slice *data);
void source_consume(struct request *request, struct slice data);

/* After a negative errno: its cause, and what a stage should give. */
const char *source_fault(struct request *request, int status);
enum step source_stalled(struct request *request, int status);

/* Keeps a copy of what is read from here on, if the body turns out small. */
void source_keep_if_small(struct request *request);

/* Goes back to the start. False if some of what was read is gone. */
bool source_rewind(struct request *request);

/* Reads the whole body into memory. True once `source.kept` has it; until then `step` is what the
 * stage should give. */
bool source_hold(struct request *request, enum step *step);

/* Each gives 0 when it is done, or a negative errno. The first keeps the body's start, up to
 * `limit` or until it has told all. The second reads the rest and drops it. */
int source_read_ahead(struct request *request, size_t limit);
int source_skip(struct request *request);

void source_release(struct request *request);
