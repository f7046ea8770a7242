/* A worker's connection to the governor. common/wire/frame.h has the protocol, and lease.h its
 * users. */
#pragma once

#include "common/wire/frame.h"
#include "gateway/links/link.h"

void governor_link_start(const struct link_address *address);
void governor_link_stop(void);

/* It goes with the next write, which comes within `delay`. */
void governor_send(const struct frame *frame, uint64_t delay);

/* Keeps a USAGE or an OUTCOME for whichever governor comes next. */
void governor_spool(const struct frame *frame);

/* Records a refusal that waits for no verdict. */
void governor_record(const struct frame_request *request, enum refusal refusal);

/* Closes the connection, soon. */
void governor_give_up(void);
