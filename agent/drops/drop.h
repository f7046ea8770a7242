/* One kind of drop: read from a logged packet, and written as the fields of a row. */
#pragma once

#include "agent/host/netfilter.h"
#include "agent/pin/account.h"

/* The runtime wrote these bytes, and they may end anywhere. */
struct drop drop_from_packet(const struct logged_packet *packet, bool on_bridge);

json_t *drop_to_json(const struct drop *drop);

/* Adds it to a sandbox's summary, which has no process ids and a bounded length. */
void drop_summarise(json_t *summary, const struct drop *drop);
