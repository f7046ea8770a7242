#include "cli/base/trouble.h"

const char *trouble_in(const json_t *status)
{
    const json_t *store = json_object_get(status, "store"),
                 *audit = json_object_get(status, "audit");

    if (slice_equal(slice_of(json_text_at(status, "status")), SLICE("sealed")))
        return "sealed: see `sudo tower vault status`";
    return json_text_at(store, "damage") ?: json_text_at(store, "error") ?: json_text_at(audit, "error")
           ?: json_text_at(audit, "upkeep_error");
}
