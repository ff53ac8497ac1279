/* The way into a library from its Python module. */
#ifndef GPUBUILD_PYTHON_H
#define GPUBUILD_PYTHON_H

#include "gpubuild/entry.h"

/* With the GIL held. Finds Python's functions in `interpreter`, a handle from dlopen, and returns a
 * new tuple of built-in functions, or NULL if one is missing. `context` is the tuple that
 * `_Library.open` makes. */
void *gb_python_open(const gb_function *exports, void *interpreter, void *context);

#endif
