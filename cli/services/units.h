/* The system instance's services, where systemd runs them. */
#pragma once

#include "common/base/error.h"
#include "common/host/layout.h"

bool units_in_charge(const struct layout *layout);

/* `verb` is "start" or "stop". It returns when systemd has done so. */
int units_control(const char *verb, enum service service, struct error *error);
