/* Old rows leave from the start of the chain. The last of them becomes its anchor, which goes into
 * the checkpoint before anything is deleted. Each function works within the open transaction. */
#pragma once

#include "common/config/store.h"
#include "governor/audit/checkpoint.h"

/* The anchor that the limits call for: `chain`'s own if nothing is due. */
struct link retention_plan(struct db *db, int64_t node, const struct checkpoint *chain,
                           const struct audit_config *limits, struct signer *signer);

/* Deletes few enough rows to hold no verdict up. False once all up to `anchor` are gone. */
bool retention_delete_some(struct db *db, int64_t node, int64_t anchor);
