/* How the values of gb_call become a pack of arguments, and a pack of results becomes values. */
#pragma once

#include "../ops/ops.h"

static inline bool gb_is_unranked(const gb_parameter *parameter) {
  return parameter->kind == GB_MEMREF && parameter->rank == GB_UNRANKED;
}

static inline size_t gb_parameter_bytes(const gb_parameter *parameter) {
  if (parameter->kind == GB_MEMREF) return gb_packed_bytes(parameter->rank);
  return parameter->kind == GB_POINTER ? sizeof(void *) : gb_padded(parameter->size);
}

/* The bytes that gb_pack_arguments needs: the pack, then the descriptors of unranked arrays. */
size_t gb_argument_bytes(const gb_function *function, void *const *values);

/* A tensor that the call would change through a memref is passed as a copy, which the second
 * function frees. */
void gb_pack_arguments(gb_request *request, char *pack);
void gb_free_copies(const gb_request *request);

/* Checks the arguments, and the result arrays that the caller supplies, and fills in `views`. */
void gb_validate(gb_request *request);

/* Fails with GB_BAD_ARGUMENT. The text follows the name and the type of parameter `index`. */
GB_PRINTF(3) _Noreturn void gb_refuse(const gb_function *function, uint32_t index,
                                      const char *format, ...);

/* Refuses the array for the result that is parameter `index`, if a written argument overlaps it.
 * `arrays` is as `views`. */
void gb_check_result_disjoint(const gb_function *function, const gb_view *arrays, uint32_t index);

/* Whether argument `index` is a tensor that a written argument overlaps. */
bool gb_would_change(const gb_function *function, const gb_view *arrays, uint32_t index);

/* Checks that the parts of each sparse argument, each valid by itself, make a valid tensor. */
void gb_check_sparse_arguments(const gb_request *request);

/* Gives each memref in `pack` a buffer that the caller can own, and leaves it in `buffers`; or
 * copies it into the caller's array. The call's tasks have ended. */
void gb_place_results(const gb_request *request, const char *pack, void **buffers);

/* Writes the results of a call that has succeeded to `values`. It needs no context. */
void gb_deliver_results(const gb_function *function, void *const *values, const char *pack,
                        void *const *buffers);
