/* Other runs in the same folders. Each guard holds a lock on its run's writable shares. */
#pragma once

#include <stdbool.h>

void company_join(void);

/* Whether another run can write the path now. */
bool company_at(const char *path);
