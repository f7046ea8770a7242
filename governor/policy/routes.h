/* The rules of one profile for one provider.
 *
 * Servers read one path in different ways, so doubt always counts against the request. To be
 * allowed, both its raw and its normalised path must match, exactly. To be denied or held, it is
 * enough that either matches, in any case of letters, with or without a trailing slash, and with
 * ";parameters" dropped and backslashes read as slashes. */
#pragma once

#include "common/config/rule.h"
#include "common/wire/frame.h"

/* Zeroed, it is empty. The rules must outlive it. */
struct route_index {
    struct path_index *allowing; /* Exact patterns. */
    struct path_index *guarding; /* Those of `deny` and `approve` rules, in lower case. */
    struct path_route *routes;
    struct buffer found[2]; /* For a match's lists. */
};

struct rule_list {
    const struct provider_rule *const *rules;
    size_t count;
};

/* The rules that match a method and a path. The lists last until the index is next searched. */
struct route_match {
    struct rule_list allowing, guarding;
    bool is_guarded; /* By the provider's API: only rules that name the path are listed to allow. */
};

void route_index_add(struct route_index *index, const struct provider_rule *rule);
void route_index_release(struct route_index *index);

struct route_match route_index_match(struct route_index *index, const struct frame_request *request,
                                     enum environment_kind environment);

/* git opens a push by asking for the repository's refs, and shows a refusal only there. For such
 * a request this gives true, and the push that would follow, whose paths are in `storage`. */
bool route_announces_push(const struct frame_request *request, struct frame_request *push,
                          struct buffer *storage);
