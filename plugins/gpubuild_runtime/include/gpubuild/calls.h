/* What emitted host code calls. Each runs in the context of the current call from outside, and on
 * failure does not return: it unwinds to the exported function.
 *
 * `size` is the bytes of an element. `pack` holds memrefs of that `rank`, which may be
 * GB_UNRANKED; see program.h. */
#ifndef GPUBUILD_CALLS_H
#define GPUBUILD_CALLS_H

#include "gpubuild/program.h"

/* Where an op is enqueued. Blocking ops go to GB_CALL_QUEUE, the call's own stream, and may still
 * be running when their function returns: gb_touch and gb_settle wait before the host can tell. */
typedef uint64_t gb_queue;
enum { GB_CALL_QUEUE = 0 };

/* A point on a queue. It is a plain value, good until the call from outside ends. */
typedef uint64_t gb_token;

/* The queue for an op with dependencies or a token result. Its work follows `tokens` and every
 * earlier blocking op. Async ops with no path of tokens between them run concurrently. */
gb_queue gb_after(int32_t async, int64_t count, const gb_token *tokens);

/* The point after all that is now on `queue`. `shared` is 0 if it is known to have one use. */
gb_token gb_mark(gb_queue queue, int32_t shared);

/* A blocking gpu.wait. With no tokens, it waits for all of the call's work. */
void gb_wait(int64_t count, const gb_token *tokens);

/* The queue of a stream from mgpuStreamCreate. */
gb_queue gb_queue_of(void *stream);

typedef struct gb_launch_size {
  int64_t grid[3];
  int64_t block[3];
  int64_t cluster[3]; /* blocks in a cluster; all 0 for none */
  int64_t dynamic_shared;
} gb_launch_size;

/* `pack` is a gb_launch_size and then the kernel's arguments. */
void gb_launch(gb_queue queue, const gb_kernel *kernel, const void *pack);

/* gpu.alloc and gpu.dealloc. `pack` holds the int64_t sizes whose product, times `size`, is the
 * number of bytes. */
void *gb_allocate(gb_queue queue, int32_t host_shared, int64_t size, int64_t rank, const void *pack);
void gb_free(gb_queue queue, int64_t size, int64_t rank, const void *pack);

/* A buffer that only blocking ops use, and that gb_free ends before the function returns. It
 * comes from memory that is kept between calls. `pack` is as for gb_allocate. */
void *gb_allocate_scratch(int64_t size, int64_t rank, const void *pack);

/* A buffer that only blocking ops use, all of which is result `number` of the public `function`.
 * It is where the result must end up, if that is the device; else as from memref.alloc. */
void *gb_allocate_result(const char *function, int64_t number, int64_t alignment, int64_t size,
                         int64_t rank, const void *pack);

/* Waits until no other call uses a model's mutable globals, and keeps them until this one ends. */
void gb_hold_state(void);

/* The device's own copy of a global that the host never touches. It lasts until gb_unload. */
void *gb_state(int64_t size, int64_t rank, const void *pack);

/* Such a global may be about to change: learns first whether the kernels' assertions held. */
void gb_confirm(void);

/* gpu.memcpy: `pack` is the destination, then the source. Any strides work. */
void gb_copy(gb_queue queue, int64_t size, int64_t rank, const void *pack);

/* memref.copy: like a blocking gb_copy, but data that is newest on the device stays there. */
void gb_assign(int64_t size, int64_t rank, const void *pack);

/* gpu.memset: `pack` is the destination, then a value of `size` bytes. */
void gb_fill(gb_queue queue, int64_t size, int64_t rank, const void *pack);

void gb_register(int64_t size, int64_t rank, const void *pack);
void gb_unregister(int64_t size, int64_t rank, const void *pack);

/* gpu.set_default_device: another device of the same driver, for the rest of the call. */
void gb_set_device(int32_t ordinal);

/* With GB_READS and GB_WRITES, the `access` of gb_touch. */
enum {
  GB_PERHAPS = 4, /* the access is under a condition, so device memory is no error yet */
  GB_FOREIGN = 8, /* C code gets the buffer: it may expect device memory, keep it, or free it */
};

/* The host is about to use this memref. Waits for the blocking ops that matter, writes back the newest
 * data, and fails if it is device memory, or with GB_PERHAPS returns 0. */
int32_t gb_touch(int32_t access, int64_t size, int64_t rank, const void *pack);

/* The host is about to use memory through a bare pointer: touches every buffer. */
void gb_touch_all(void);

/* The host is about to do something that can be seen: waits for all blocking ops. */
void gb_settle(void);

/* A device may be given a view of this stack buffer, until gb_forget; or of this global. */
void gb_note_stack_buffer(int64_t size, int64_t rank, const void *pack);
void gb_note_global(int64_t size, int64_t rank, const void *pack);

/* This stack buffer's life ends: drops its device copy and its registration. */
void gb_forget(int64_t size, int64_t rank, const void *pack);

/* This memref is a constant global, so a device copy of it is good for all later calls. */
void gb_constant(int64_t size, int64_t rank, const void *pack);

/* Whether the call from outside has sparse arguments whose index arrays the host could not check.
 * Only the first to ask, which is the exported function, is told so. */
int32_t gb_take_unchecked_indices(void);

/* A host cf.assert has failed. */
_Noreturn void gb_assertion_failed(const char *place, const char *message);

/* The program takes a slow path. A thread does not repeat its latest warning. */
void gb_warn(const char *place, const char *message);

/* memref.alloc and memref.dealloc, under the names that MLIR's lowering gives them. */
void *_mlir_memref_to_llvm_alloc(size_t bytes);
void *_mlir_memref_to_llvm_aligned_alloc(size_t alignment, size_t bytes);
void _mlir_memref_to_llvm_free(void *data);

#endif
