/* One access to memory by the lanes of a warp.
 *
 * Shared memory, local memory and the parameters each have a window among generic addresses. A
 * shared address has its block's rank in bits 24 and up, as on a GPU. */
#pragma once

#include "core.h"

/* The translator has these too. No variable starts at 0, so a null pointer is out of bounds. */
#define GB_CPU_WINDOW(space)                                                                       \
  ((uint64_t)(0x70 + ((space) == GB_CPU_CLUSTER ? GB_CPU_SHARED : (space))) << 48)
enum { GB_CPU_FIRST_OFFSET = 1024, GB_CPU_RANK_SHIFT = 24 };

/* The kind of an access. */
enum {
  GB_CPU_WRITES = 1,
  GB_CPU_STRONG = 2,     /* atomic or volatile */
  GB_CPU_NEAR = 4,       /* its scope is the block or the cluster */
  GB_CPU_RELEASING = 8,  /* a fence comes first */
  GB_CPU_WHOLE_WORD = 16, /* a part of a compare-and-swap loop, which may cover a narrower value */
  GB_CPU_ASYNC = 32,     /* it goes on until it is waited for */
  GB_CPU_PROXY = 64,     /* through the async proxy, as TMA and wgmma are */
};

/* An address operand. If it plainly derives from a variable, it must be from `low` up to `high`. */
typedef struct gb_cpu_address {
  gb_cpu_register base;
  uint32_t is_wide;
  int32_t offset;
  gb_cpu_space space;
  uint32_t low, high;
} gb_cpu_address;

typedef struct gb_cpu_access {
  gb_cpu_warp *warp;
  const gb_cpu_address *operand; /* for its space and its variable */
  uint32_t lanes, bytes, alignment, kind;
  int32_t owner;   /* the one lane that makes all of them; -1 if each makes its own */
  uint32_t record; /* of an asynchronous access, if races are checked */
  _Alignas(32) uint64_t addresses[GB_CPU_LANES]; /* generic */
} gb_cpu_access;

/* Each lane's bytes, one lane after another. If some are undefined, `states` says which. */
enum { GB_CPU_WIDEST = 32 };
typedef struct gb_cpu_data {
  _Alignas(32) uint8_t bytes[GB_CPU_LANES * GB_CPU_WIDEST];
  uint8_t states[GB_CPU_LANES * GB_CPU_WIDEST];
  bool has_states;
} gb_cpu_data;

static inline uint32_t gb_cpu_owner(const gb_cpu_access *access, uint32_t lane) {
  return access->owner < 0 ? lane : (uint32_t)access->owner;
}

/* Where a lane's access is in an extent's data, and after its `shadow_offset` in the shadow. */
static inline size_t gb_cpu_offset(const gb_cpu_access *access, const gb_cpu_extent *extent,
                                   uint32_t lane) {
  return access->addresses[lane] - extent->start + gb_cpu_owner(access, lane) * extent->lane_stride;
}

/* Runs the statement with `size` a constant for each usual number of `bytes`. */
#define GB_CPU_BY_SIZE(size, bytes, ...)                                                           \
  switch (bytes) {                                                                                 \
  case 1: { enum { size = 1 }; __VA_ARGS__; } break;                                               \
  case 2: { enum { size = 2 }; __VA_ARGS__; } break;                                               \
  case 4: { enum { size = 4 }; __VA_ARGS__; } break;                                               \
  case 8: { enum { size = 8 }; __VA_ARGS__; } break;                                               \
  case 16: { enum { size = 16 }; __VA_ARGS__; } break;                                             \
  default: { const size_t size = bytes; __VA_ARGS__; }                                             \
  }
