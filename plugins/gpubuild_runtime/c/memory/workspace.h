/* Device memory for intermediate buffers, which a device keeps from call to call. One call has a
 * workspace at a time, and uses it on one lane, so a freed place is ready for the next op. */
#ifndef GPUBUILD_WORKSPACE_H
#define GPUBUILD_WORKSPACE_H

#include "block.h"

/* A block that has a place in the call's workspace is released on `lane`. */
void gb_workspace_vacate(gb_lane *lane, const gb_block *block);

/* Gives back the call's workspace, grown to what the call needed. It never unwinds. */
void gb_workspace_end(void);

/* Frees those of a device, which is entered. */
void gb_workspaces_unload(gb_device *device);

#endif
