/* Tells the agent which addresses are granted, so that connections to them are captured. A grant of
 * a name needs none of this, since its lookup comes to the governor. */
#pragma once

#include "governor/state/governor.h"

/* Writes the file again if a grant in it has come, gone or run out. */
void granted_addresses_publish(struct governor *governor);
