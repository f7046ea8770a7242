/* Checks the governor's tickets. Zeroed, it knows no key but that of this host's governor. */
#pragma once

#include "common/base/hashmap.h"
#include "common/config/vault.h"
#include "common/keys/ticket.h"

struct ticket_desk {
    struct buffer remote_keys; /* End to end. */
    struct hashmap good;       /* Tickets with their subjects, as they were found in `period`. */
    uint64_t period;
};

void ticket_desk_configure(struct ticket_desk *desk, const struct vault_config *config);
void ticket_desk_release(struct ticket_desk *desk);

int ticket_desk_check(struct ticket_desk *desk, const struct layout *layout, struct slice ticket,
                      const struct ticket_subject *subject, uint64_t now, struct error *error);
