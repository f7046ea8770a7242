/* Keys are copied from shell profiles, code and web pages, and often with what stood around them.
 */
#pragma once

#include "common/base/error.h"
#include "common/base/text.h"

/* Refuses a new secret that holds more than the key. The message never quotes it. */
int pasted_check(const json_t *settings, struct slice secret, struct error *error);
