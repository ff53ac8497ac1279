/* Most lanes of an access find cells like those of the lane before, and do the same to them. */
#pragma once

#include "races.h"

/* Visits `lanes` from the first on, for as long as the visit's `step` holds for their cells, and
 * returns the rest. A plain write gives its `data`, which is stored. */
uint32_t gb_cpu_repeat_step(gb_cpu_visit *visit, const gb_cpu_access *access,
                            const gb_cpu_extent *extent, uint32_t lanes, const uint8_t *data);
