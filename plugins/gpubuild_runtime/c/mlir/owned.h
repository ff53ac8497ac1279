/* Small objects that the program should free, and that the end of the call frees if it has not. */
#ifndef GPUBUILD_MLIR_OWNED_H
#define GPUBUILD_MLIR_OWNED_H

#include <stddef.h>

/* Enough for any vector load. */
enum { GB_OWNED_ALIGNMENT = 64 };

/* Zeroed memory. Both take the call's lock, and so may unwind. */
void *gb_owned_new(size_t bytes);
void gb_owned_free(void *object);

#endif
