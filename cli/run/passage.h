/* Root may share what lies below a folder that is closed to the user, such as a clone under /root.
 * The service opens each share with the user's rights, in the view of the process that calls it.
 * So `sudo tower run` first covers such a folder, in a mount namespace of its own, with an open one
 * that holds only the way to the shares. */
#pragma once

#include "cli/base/command.h"
#include "cli/view/view.h"

/* For the shares so far, and for the user's home. It does nothing unless this process is root. */
int passages_open(const struct view *view, const struct user_account *account,
                  struct invocation *call);
