/* The governor's figures in Prometheus's text format. docs/panel.md lists them. */
#pragma once

#include "governor/state/governor.h"

void metrics_render(struct governor *governor, struct buffer *out);
