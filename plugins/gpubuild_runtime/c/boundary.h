/* How the values of gb_call become a pack of arguments, and a pack of results becomes values. */
#ifndef GPUBUILD_BOUNDARY_H
#define GPUBUILD_BOUNDARY_H

#include "memory.h"

/* A call of an exported function. */
typedef struct gb_request {
  const gb_function *function;
  void *const *values;
  size_t arrays; /* how many of the call's `given` are arguments */
} gb_request;

/* Whether results that the caller does not supply go to the device. */
bool gb_results_on_device(void);

static inline size_t gb_parameter_bytes(const gb_parameter *parameter) {
  if (parameter->kind == GB_MEMREF) return gb_packed_bytes(parameter->rank);
  return parameter->kind == GB_POINTER ? sizeof(void *) : gb_padded(parameter->size);
}

/* The bytes that gb_pack_arguments needs: the pack, then the descriptors of unranked arrays. */
size_t gb_argument_bytes(const gb_function *function, void *const *values);

/* Checks and admits the arguments, and the result arrays that the caller supplies. Returns how many
 * of the call's `given` are arguments. */
size_t gb_pack_arguments(const gb_function *function, void *const *values, char *pack);

/* Checks that the parts of each sparse argument, which have been admitted, make a sound tensor. */
void gb_check_sparse_arguments(const gb_function *function, void *const *values);

/* The caller's array for parameter `index`, which has been checked. */
gb_view gb_view_of_array(const gb_function *function, void *const *values, uint32_t index);

/* Gives each memref in `pack` a buffer that the caller can own, and leaves it in `buffers`; or
 * copies it into the caller's array. The call's tasks have ended. */
void gb_place_results(const gb_function *function, void *const *values, const char *pack,
                      bool on_device, void **buffers);

/* Writes the results of a call that has succeeded to `values`. It needs no context. */
void gb_deliver_results(const gb_function *function, void *const *values, const char *pack,
                        void *const *buffers);

#endif
