/* The keeper owns a run's life, and outlives both `tower run` and the service that forked it.
 * The caller makes three requests in turn:
 *
 *   run.open   who is to run; the answer has what the caller needs to plan
 *   run.start  the blueprint; the answer has the token, and the link to the command
 *   run.wait   answered with the closing report, once the run's row is written */
#pragma once

#include "sandbox/visit.h"

/* Serves all three. */
int keeper_run(struct visit *visit);
