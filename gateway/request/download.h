/* The reply, from upstream to the client. Its head and its framing are written afresh. */
#pragma once

#include "gateway/request/request.h"

/* A pump writes once it has queued this much. A piece and its framing then still fit the block. */
#define RELAY_BATCH (POOL_BLOCK_SIZE / 2)
#define RELAY_PIECE (RELAY_BATCH - 64)

/* Gives 0 and the stage's next step, or a negative errno if the connection ended with no head. */
int download_head(struct request *request, enum step *step);

enum step download_body(struct request *request);
