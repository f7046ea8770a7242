/* A repository's configuration as a run sees it: the host's, less its credentials and gates, with
 * the run's own settings on top. Of the run's changes, the harmless ones reach the host too. */
#pragma once

#include "guard/cover/place.h"

/* Gives false if neither the host nor the run has the file. */
bool config_show(const struct place *place, struct buffer *text, mode_t *mode);

/* `text` is what the run made of what it was last shown. */
int config_publish(const struct place *place, struct slice text);

/* git tries a chmod on it to learn whether modes work. It never reaches the host. */
void config_set_mode(const struct place *place, mode_t mode);

/* Keeps aside and reports the settings that did not reach the host. */
void config_report(void);
