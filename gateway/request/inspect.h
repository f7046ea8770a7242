/* A provider call's body is read for what it wants, and the governor judges that with its head.
 *
 *   read ahead -+-> all of it fits ----> one verdict
 *               +-> a long body -------> a verdict on its start -> it streams upstream
 *                                        -> a verdict on all of it -> the piece that completes it
 */
#pragma once

#include "gateway/request/request.h"

/* Looks at the head. True if the body should be read ahead, by stage_read_ahead(). */
bool inspect_begin(struct request *request);

/* Frees what the reading took, and keeps what it found. */
void inspect_end(struct request *request);

/* Fills in `routing.asked` from what has been read so far. */
void inspect_describe(struct request *request);

/* Reads what is new in `data`, the next piece of the body: nothing at its end. Gives 0, -EAGAIN
 * after a long turn, or -EBADMSG. */
int inspect_piece(struct request *request, struct slice data);

/* Whether what has been read may go upstream. If not, a verdict is on its way. */
bool inspect_lets_pass(struct request *request);

/* Why the body cannot be read, in words for the runtime; else NULL. */
const char *inspect_fault(struct request *request);

/* Some clients show a refusal only in their own protocol. The stage reads the rest of the body, and
 * answers so. */
bool inspect_refuses_in_kind(const struct request *request);
enum step stage_refuse_in_kind(struct request *request);
