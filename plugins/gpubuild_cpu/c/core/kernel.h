/* What compiled kernels share with the device: the tables that describe them, the state that they
 * read, and the functions that they call. routines.py holds the compiler's half. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct gb_cpu_kernel {
  const char *name;
  /* Runs this fiber's threads, from `index` up to `end`, which drops if one has to wait. */
  void (*run)(const void *pack);
  uint32_t shared;      /* bytes of static shared memory */
  uint32_t max_threads; /* in a block, by its launch bounds; 0 if it has none */
} gb_cpu_kernel;

typedef struct gb_cpu_global {
  const void *data;
  uint64_t bytes;
  uint64_t writable;
} gb_cpu_global;

/* What a gb_blob's `data` points to. */
typedef struct gb_cpu_module {
  const gb_cpu_kernel *kernels;
  const gb_cpu_global *globals;
  uint32_t kernel_count;
  uint32_t global_count;
  uint32_t span_count;
  uint32_t place_count;      /* 0 unless its kernels tell of their accesses */
  const char *const *places; /* each is "file:line" */
} gb_cpu_module;

/* Each load and store in a module has a span of its own, which remembers the addresses that it may
 * use in the memory that it used last: `count` of them from `first`, one alignment apart. The data
 * lies at the address plus `shift`. */
typedef struct gb_cpu_span {
  uintptr_t first;
  uint64_t count;
  uintptr_t shift;
} gb_cpu_span;

/* The special registers that are the same throughout a block. */
typedef struct gb_cpu_registers {
  char *shared;
  char *dynamic_shared;
  uint32_t ntid[3], nctaid[3], ctaid[3];
  uint32_t cluster_nctaid[3], cluster_ctaid[3], nclusterid[3], clusterid[3];
  uint32_t cluster_nctarank, cluster_ctarank;
  uint32_t dynamic_smem_size, total_smem_size, gridid;
} gb_cpu_registers;

typedef struct gb_cpu_tid {
  uint16_t axes[4];
} gb_cpu_tid;

typedef struct gb_cpu_context {
  gb_cpu_span *spans;
  const gb_cpu_registers *registers;
  const gb_cpu_tid *tids; /* by `index` */
  uint32_t index;         /* of the running thread in its block */
  uint32_t end;
  uint32_t yield_budget; /* atomic and volatile accesses left until gb_cpu_yield */
} gb_cpu_context;

/* The same throughout a call of `run`. */
gb_cpu_context *gb_cpu_self(void);

/* Each of these fails the launch, and does not return, if the access is not allowed.
 * gb_cpu_miss points a span at the memory around `address`; gb_cpu_reach gives the shift. */
void gb_cpu_miss(gb_cpu_span *span, const void *address, uint64_t bytes, uint32_t alignment,
                 uint32_t writes);
uintptr_t gb_cpu_reach(const void *address, uint64_t bytes, uint32_t writes);
void gb_cpu_need_stack(uint64_t count, uint64_t size);

/* An access missed the variable of `size` bytes that its address was derived from. */
_Noreturn void gb_cpu_overrun(int64_t offset, uint64_t bytes, uint64_t size, uint32_t writes);

_Noreturn void gb_cpu_exit(void);
_Noreturn void gb_cpu_trap(void);
void gb_cpu_yield(void);
uint64_t gb_cpu_clock(void);

/* `threads` is 0 for the whole block. All threads must pass the same `site` unless it is 0.
 * Returns how many of those that waited had a true `predicate`. */
uint32_t gb_cpu_barrier(uint32_t id, uint32_t threads, uint32_t site, uint32_t predicate);
void gb_cpu_barrier_arrive(uint32_t id, uint32_t threads);
void gb_cpu_cluster_arrive(void);
void gb_cpu_cluster_wait(void);
void *gb_cpu_map_shared(const void *address, uint32_t rank);

typedef enum gb_cpu_warp_op {
  GB_CPU_SYNC,
  GB_CPU_SHUFFLE_BFLY, /* Shuffles give the value, and in bit 32 whether its lane was in range. */
  GB_CPU_SHUFFLE_UP,
  GB_CPU_SHUFFLE_DOWN,
  GB_CPU_SHUFFLE_IDX,
  GB_CPU_VOTE_ANY,
  GB_CPU_VOTE_ALL,
  GB_CPU_VOTE_UNI,
  GB_CPU_VOTE_BALLOT,
  GB_CPU_MATCH_ANY,
  GB_CPU_MATCH_ALL,
  GB_CPU_ELECT,
  GB_CPU_REDUX_ADD,
  GB_CPU_REDUX_AND,
  GB_CPU_REDUX_OR,
  GB_CPU_REDUX_XOR,
  GB_CPU_REDUX_MIN,
  GB_CPU_REDUX_MAX,
  GB_CPU_REDUX_UMIN,
  GB_CPU_REDUX_UMAX,
  GB_CPU_MATRIX, /* see instructions/matrix.h */
} gb_cpu_warp_op;

/* `offset` and `clamp` are the last two operands of a shuffle. */
uint64_t gb_cpu_warp(gb_cpu_warp_op op, uint32_t mask, uint64_t value, uint32_t offset,
                     uint32_t clamp);

/* The rest of this part is called only by kernels that count their accesses: see
 * instrumentation.py. */
typedef enum gb_cpu_access {
  GB_CPU_READ,
  GB_CPU_ASYNC_READ, /* may be shorter than its width */
  GB_CPU_ATOMIC_READ,
  GB_CPU_WRITE,
  GB_CPU_ASYNC_WRITE,
  GB_CPU_ATOMIC_WRITE,
} gb_cpu_access;

enum { GB_CPU_OBSERVES = 1, GB_CPU_PUBLISHES = 2, GB_CPU_ACQUIRES = 4, GB_CPU_RELEASES = 8 };

/* A caller leaves its path for the function that it calls: see paths.py. */
uint64_t gb_cpu_step(uint64_t path, uint64_t step);
uint64_t gb_cpu_path(void);
void gb_cpu_set_path(uint64_t path);

/* An access in pieces of `width` bytes, or as wide as it allows if that is 0. */
void gb_cpu_note(uint64_t request, uint32_t place, const void *pointer, uint64_t bytes,
                 uint32_t width, gb_cpu_access access);

/* Accesses that a whole warp makes: the first `rows` lanes each name 16 bytes, or all one tile. */
void gb_cpu_note_rows(uint64_t request, uint32_t place, const void *row, uint32_t rows,
                      gb_cpu_access access);
void gb_cpu_note_tile(uint64_t request, uint32_t place, const void *tile, uint32_t rows,
                      uint32_t row_bytes, uint64_t pitch, gb_cpu_access access);

void gb_cpu_note_order(const void *address, uint32_t order);
void gb_cpu_note_fence(void);
void gb_cpu_note_commit(void);
void gb_cpu_note_wait(uint32_t pending);
void gb_cpu_note_return(void);

int32_t gb_cpu_vprintf(const char *format, const void *arguments);
_Noreturn void gb_cpu_assertfail(const char *message, const char *file, uint32_t line,
                                 const char *function, uint64_t character_size);
void *gb_cpu_malloc(uint64_t bytes);
void gb_cpu_free(void *address);
