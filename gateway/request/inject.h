/* Gets the credential for a provider call, and sets `request->credential`.
 *
 *   hold the body, if a signature covers it -> use() -+-> forward
 *                                                     +-> a kept token, or an exchange -> forward
 */
#pragma once

#include "gateway/request/request.h"

static inline bool inject_is_needed(const struct request *request)
{
    const struct route *route = request->routing.route;

    return route && route->provider && route->provider->inject;
}

/* The provider answered 401. If the credential was a kept token, the next request fetches anew. */
void inject_rejected(const struct request *request);

/* Lets go of the credential, or stops waiting for it. */
void inject_release(struct request *request);
