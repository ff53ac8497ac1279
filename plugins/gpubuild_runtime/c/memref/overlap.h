/* Whether elements of views share memory. Views with gaps may interleave, as a matrix's columns do.
 * Both answers are exact, but for strides so tangled that the search gives up and says yes. */
#pragma once

#include "view.h"

bool gb_views_overlap(const gb_view *one, const gb_view *other);
bool gb_view_overlaps_itself(const gb_view *view);

/* Whether each element of one is at the address of the other's. Their sizes are equal. */
bool gb_views_coincide(const gb_view *one, const gb_view *other);
