/* The request's body, as the stages read it. */
#pragma once

#include "gateway/request/request.h"

/* As body_peek() and body_consume(). The first read answers `Expect: 100-continue`. */
int source_peek(struct request *request, struct slice *data);
void source_consume(struct request *request, struct slice data);

/* What a stage should give after source_peek() gave a negative errno. */
enum step source_stalled(struct request *request, int status);

/* Keeps a copy of what is read from here on, if the body turns out small. */
void source_keep_if_small(struct request *request);

/* Goes back to the start. False if some of what was read is gone. */
bool source_rewind(struct request *request);

/* Reads the whole body into memory. True once `source.kept` has it; until then `step` is what the
 * stage should give. */
bool source_hold(struct request *request, enum step *step);

void source_release(struct request *request);
