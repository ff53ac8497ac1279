/* The parts of the sparse runtime, each of which uses only those before it. All of it needs the
 * call's lock held. */
#pragma once

#include "../memory/residency.h"
#include "gpubuild/sparse.h"

/* A memref as rows and columns. One with no gaps is one row, whatever its rank. */
typedef struct gb_attached {
  gb_number_type type;
  uintptr_t first;
  int64_t rank, sizes[2], strides[2];
} gb_attached;

typedef struct gb_spgemm {
  enum { GB_SPGEMM_NEW, GB_SPGEMM_DEFERRED, GB_SPGEMM_COMPUTED } phase;
  gb_product product;
  gb_handle *operands[3];
  gb_stream *stream; /* the last that it was on */
  gb_token after;
  struct gb_session *session;
  void *result; /* NULL if an operand is empty */
  int64_t entries;
} gb_spgemm;

struct gb_handle {
  gb_handle *next, *next_spare;
  bool alive;
  gb_matrix matrix; /* only its format and sizes */
  gb_pruning pruning;
  gb_attached arrays[GB_ARRAY_COUNT];
  gb_handle *producer; /* the SpGEMM that was asked for this matrix, if any */
  gb_spgemm spgemm;
};

/* rules.c */

/* Fails if the handle is destroyed. */
gb_handle *gb_check_alive(gb_handle *handle);

/* Unwinds if a platform's function has failed. */
void gb_check_product(const gb_product *product, gb_status status);

_Noreturn void gb_refuse_product(const gb_product *product, const char *format, ...) GB_PRINTF(2);

/* Fills in the product but for the addresses and layout of its arrays, or refuses it. */
void gb_describe_product(gb_product *product, gb_handle *const operands[3]);

/* Whether the product of `a` and `b` adds nothing. */
bool gb_product_is_empty(const gb_product *product);

/* operands.c */

/* Rows of elements with no gaps. It is packed into `staged` if the library cannot use it as is. */
typedef struct gb_operand {
  void **address; /* in the product */
  int64_t sizes[2], strides[2];
  gb_block *staged;
  size_t staged_pitch;
  bool padded; /* with zeros */
} gb_operand;

typedef struct gb_operands {
  size_t count;
  gb_use uses[3 * GB_ARRAY_COUNT];
  gb_operand arrays[3 * GB_ARRAY_COUNT];
} gb_operands;

/* Adds the arrays of operand `which`, with one access for its indices and one for its values. */
void gb_operands_add(gb_operands *set, gb_stream *stream, gb_product *product, int which,
                     const gb_handle *handle, unsigned indices, unsigned values);

/* gb_make_resident, which gives the product its addresses. */
void gb_operands_make_resident(gb_operands *set, gb_stream *stream, const gb_product *product);

/* Before and after the library's work. The second counts it all as one op. */
void gb_operands_pack(gb_operands *set, gb_stream *stream);
void gb_operands_finish(gb_operands *set, gb_stream *stream);

/* Enqueues it without counting an op. */
void gb_zero_bytes(gb_stream *stream, void *data, size_t bytes);

/* session.c */

/* A platform's session, which a call takes from its device and gives back when it ends. */
typedef struct gb_session {
  struct gb_session *next;
  gb_device *device;
  const gb_sparse_driver *driver;
  void *state;
} gb_session;

#define GB_SPARSE_DRIVER(session, function, ...) \
  ((session)->driver->function((session)->state, __VA_ARGS__, &gb_current->error))

/* What a call has. A destroyed handle stays in `spare` for the next one. */
typedef struct gb_sparse_state {
  gb_session *sessions;
  struct gb_sparse_workspace *workspaces;
  gb_handle *handles, *spare;
} gb_sparse_state;

gb_sparse_state *gb_sparse_state_of_call(void);

/* The session on the stream's device, with the library that the product needs. */
gb_session *gb_session_for(gb_stream *stream, const gb_product *product);

/* The stream's workspace if it has this many bytes. Else NULL, and it has them from now on; the
 * allocation counts as an op of the stream. */
void *gb_workspace_of(gb_stream *stream, size_t bytes);

/* It does not unwind. */
void gb_spgemm_discard(gb_spgemm *spgemm);

/* spgemm.c */

/* Does the work of a SpGEMM that was deferred. */
void gb_spgemm_force(gb_spgemm *spgemm);
