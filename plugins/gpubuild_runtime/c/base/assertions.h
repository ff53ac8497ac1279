/* The message for assertions that have failed in kernels. */
#pragma once

#include <stdio.h>

#include "gpubuild/program.h"

void gb_describe_faults(FILE *text, const gb_faults *record);
