/* Weights that are kept in a file. Only an artifact that has some links their reader. */
#ifndef GPUBUILD_WEIGHTS_H
#define GPUBUILD_WEIGHTS_H

#include "gpubuild/support.h"

typedef struct gb_weight {
  const char *name, *dtype; /* as the file spells them, in ASCII */
  size_t rank;
  const uint64_t *shape;
  uint64_t bytes;
  char *data; /* where the host's code looks for it */
} gb_weight;

typedef struct gb_weight_file {
  const char *name;
  size_t count;
  const gb_weight *weights; /* sorted by name */
} gb_weight_file;

extern const gb_weight_file gb_this_weight_file;
/* Whether a file that is not beside the binary is looked for on its library search path. */
extern const bool gb_weights_are_searched;

/* Reads the file unless that has been done, or else fails the call, which must hold no lock. */
void gb_load_weights(void);

/* What is wrong with a file, as the end of a sentence that starts with its name. */
typedef struct gb_weight_fault {
  char text[1024];
} gb_weight_fault;

/* Gives the offset of each weight in the `data_bytes` that follow a safetensors header, which may
 * be any bytes. */
bool gb_find_weights(const gb_weight_file *file, const char *header, size_t header_bytes,
                     uint64_t data_bytes, uint64_t *offsets, gb_weight_fault *fault);

/* Writes the fault, and returns false. */
bool gb_weights_refuse(gb_weight_fault *fault, const char *format, ...) GB_PRINTF(2);

#endif
