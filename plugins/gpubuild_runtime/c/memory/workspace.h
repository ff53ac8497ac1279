/* Device memory for intermediate buffers, which a device keeps from call to call. One call has a
 * workspace at a time, and uses it on one stream, so what is freed is ready for the next op. */
#pragma once

#include "block.h"

/* Gives back the call's workspace, grown to what the call needed. It never unwinds. */
void gb_workspace_end(void);

/* Frees those of a device, which is entered. */
void gb_workspaces_unload(gb_device *device);
