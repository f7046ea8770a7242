/* The check that every address passes before it is dialled. */
#pragma once

#include "common/net/address.h"
#include "common/net/address_class.h"

/* Its class, or ADDRESS_FORBIDDEN if it would reach one of the listeners in `own`. */
enum address_class guard_classify(const union socket_address *address,
                                  const union socket_address *own, size_t own_count);
