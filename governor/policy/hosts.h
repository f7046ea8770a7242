/* Connect rules, indexed so that a lookup costs the same however many there are: one probe for the
 * name, one for each domain above it, or one for each prefix length in use. */
#pragma once

#include "common/base/hashmap.h"
#include "common/config/rule.h"

/* Zeroed, it is empty. The rules must outlive it. */
struct host_index {
    struct hashmap chains;
    uint8_t *prefixes[2]; /* The lengths in use: of IPv6 ranges, and of IPv4 ranges. */
    size_t prefix_count[2];
};

/* What the rules that match have to say. Of several, each is the most specific. */
struct host_match {
    const struct connect_rule *allow, *approve, *deny;
    bool may_be_private, any_protocol; /* Some allowing rule says so. */
};

struct host_query {
    enum environment_kind environment;
    uint16_t port;
};

void host_index_add(struct host_index *index, const struct connect_rule *rule);
void host_index_release(struct host_index *index);

/* Each adds to `match`. A name is canonical; IPv4 is v4-mapped. */
void host_index_match_name(const struct host_index *index, struct slice name,
                           struct host_query query, struct host_match *match);
void host_index_match_address(const struct host_index *index, const struct in6_addr *address,
                              struct host_query query, struct host_match *match);

/* Whether no rule denies the name on one of these ports. */
bool host_index_leaves_open(const struct host_index *index, struct slice name,
                            enum environment_kind environment, struct port_range ports);

/* Whether a rule of `index` allows the name on a port that `denying` leaves open. */
bool host_index_could_allow(const struct host_index *index, const struct host_index *denying,
                            struct slice name, enum environment_kind environment);
