/* Messages for the user. */
#pragma once

#include "gpubuild/support.h"

/* One line for stderr or the caller's log, unless that has had it before. */
void gb_notice(const char *format, ...) GB_PRINTF(1);
