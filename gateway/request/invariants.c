#include "gateway/request/invariants.h"

#include "gateway/request/inspect.h"

#define WHEN(condition, consequence, words)                                                        \
    if ((condition) && !(consequence))                                                             \
    return words

const char *request_broken_invariant(const struct request *request, enum step step)
{
    const struct held_lease *lease = request->lease;
    const struct body_source *source = &request->source;
    const struct route *route = request->routing.route;
    bool has_key = request->credential || request->use.waiting || request->use.credential;
    bool reaches_out =
        has_key || request->dial || request->upstream || (lease && lease->outcome.sent);

    if (request->client->tunnel)
        return lease || request->upstream || step != STEP_KEEP ? "a tunnel takes all over" : NULL;

    WHEN(reaches_out, lease && lease->seq, "nothing leaves before its row is stored");
    WHEN(reaches_out, !request->routing.refusal, "the gateway's own refusal stands");
    WHEN(reaches_out, !lease->synthetic, "a synthetic call never leaves");
    WHEN(has_key, route && route->provider, "only a provider's call gets a key");
    WHEN(request->upstream && route, request->destination.key.serial == route->serial,
         "a call goes to its own provider");

    WHEN(request->uploaded, source->body.ended, "a request is whole only once it is read");
    WHEN(request->uploaded && request->rest,
         !request->rest->is_unanswered && !request->rest->was_denied,
         "the end of a long body waits for its verdict");
    WHEN(true,
         source->position <= buffer_len(&source->kept) &&
             source->charged <= buffer_len(&source->kept),
         "a held body is accounted for");

    WHEN(step == STEP_KEEP, source->body.ended, "the next request starts where this one ends");
    WHEN(step == STEP_WAIT, request->client->timer.deadline, "every wait has an end");
    WHEN(step == STEP_WAIT && lease && request_refused_lease(request),
         inspect_refuses_in_kind(request) && !request->upstream,
         "a refused request does not go on");
    return NULL;
}
