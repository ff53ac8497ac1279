/* The constant tables in which `link` describes an artifact to the runtime. */
#ifndef GPUBUILD_PROGRAM_H
#define GPUBUILD_PROGRAM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Values cross between emitted code and the runtime in *packs*. A pack holds values in order,
 * each at a multiple of 8 bytes and padded to one: a scalar as its bytes in memory (an i1 as 0 or
 * 1), a ranked memref as a gb_memref, an unranked one as a gb_unranked. */
typedef struct gb_memref {
  void *allocated;
  void *aligned;
  int64_t offset;  /* in elements, as strides are */
  int64_t shape[]; /* `rank` sizes, then `rank` strides */
} gb_memref;

typedef struct gb_unranked {
  int64_t rank;
  gb_memref *memref;
} gb_unranked;

enum { GB_UNRANKED = -1 };
#define GB_DYNAMIC INT64_MIN

/* A TMA descriptor as the host holds it: a memref, and how kernels copy boxes of it. In a pack it
 * is one parameter, which the runtime overwrites with the driver's encoding. */
enum { GB_MOST_MAP_RANK = 5, GB_ENCODED_MAP_BYTES = 128 };
typedef struct gb_tensor_map {
  void *aligned;
  int64_t offset, size, rank;
  int64_t element, interleave, swizzle, promotion, fill; /* as CUDA numbers them */
  int64_t sizes[GB_MOST_MAP_RANK], strides[GB_MOST_MAP_RANK], box[GB_MOST_MAP_RANK];
  int64_t padding[8];
} gb_tensor_map;

typedef enum gb_kind { GB_SCALAR, GB_MEMREF, GB_POINTER, GB_TENSOR_MAP } gb_kind;
enum {
  GB_READS = 1,
  GB_WRITES = 2,
  GB_NEEDS_ALIGNMENT = 64, /* of 32 bytes, as for the tiles of tensor cores */
  GB_REACHES_PAST = 128,
};

/* One argument of a kernel. A kernel's parameters are the members of its arguments in order: one
 * for a scalar, pointer or tensor map, 3 + 2 * rank for a memref, two for an unranked one. */
typedef struct gb_argument {
  gb_kind kind;
  uint32_t size;   /* bytes of a scalar, or of a memref's element */
  int32_t rank;    /* of a memref, or GB_UNRANKED */
  uint32_t access; /* what the kernel may do to a memref: GB_READS and its kin */
} gb_argument;

/* The code of a group of kernels for every target of one driver. */
typedef struct gb_blob {
  const void *data;
  size_t size; /* 0 when `data` is a symbol of an object linked into the artifact */
  const char *target; /* the one that the runtime has chosen */
} gb_blob;

/* Where a blob lies. The numbers are written after linking, and so are no addresses. */
typedef struct gb_blob_place {
  const void *pool;
  uint64_t offset;
  uint64_t size;
} gb_blob_place;

/* One axis of a derived grid: ceil(extent / per_block) blocks, but no more than `most`. The extent
 * is the product of the index arguments whose bits are set in `arguments`; below one of them is 0.
 * A grid with no blocks launches nothing. */
typedef struct gb_axis {
  uint64_t arguments;
  int64_t per_block;
  int64_t most;
} gb_axis;

/* A tensor map that each launch makes of a memref argument. */
typedef struct gb_derived_map {
  uint32_t argument;
  uint32_t swizzle; /* 0, 32, 64 or 128 bytes */
  int64_t box[GB_MOST_MAP_RANK];
  uint8_t order[GB_MOST_MAP_RANK]; /* the memref's axes, the outermost first */
  bool joins[GB_MOST_MAP_RANK];    /* whether each of those makes one with the one before */
} gb_derived_map;

/* How a scheduled kernel's launch follows from its problem size. It overrides the host's. */
typedef struct gb_shape {
  gb_axis grid[3];
  uint32_t block[3];
  uint32_t dynamic_shared;
  uint32_t cluster[3]; /* zeros if it has none; else the grid is rounded up to whole clusters */
  uint32_t map_count;
  const gb_derived_map *maps; /* its last parameters, after those for assertions */
  bool is_persistent;         /* its blocks lie along x, one for each multiprocessor at most */
} gb_shape;

/* A kernel as built for one target. */
typedef struct gb_variant {
  const char *driver; /* the name of a gb_driver */
  const char *target;
  uint32_t blob;         /* index into gb_program.blobs */
  uint32_t shared;       /* bytes of static shared memory */
  const gb_shape *shape; /* NULL when the host's launch shape holds */
  uint32_t stack;        /* bytes that each thread must be given; 0 if the driver can tell */
  bool by_address;       /* a memref is one parameter, the address of its first element */
  /* Launched instead if its tensor maps can be made. Its one variant is in the same image. */
  const struct gb_kernel *specialized;
} gb_variant;

typedef struct gb_assertion {
  const char *place; /* "file:line: function" */
  const char *message;
} gb_assertion;

typedef struct gb_kernel {
  const char *name;
  uint32_t index; /* in gb_program.kernels */
  uint32_t argument_count;
  const gb_argument *arguments;
  uint32_t variant_count;
  const gb_variant *variants;
  /* A kernel with assertions has two more parameters, last: the call's gb_faults as the device
   * addresses it, and this gb_kernel's host address, which it only copies into a gb_fault. */
  uint32_t assertion_count;
  const gb_assertion *assertions;
  bool has_tiles; /* it moves tiles for tensor cores, which need an alignment of 32 bytes */
} gb_kernel;

/* A thread that fails an assertion adds one to `count` atomically, fills in the entry at the old
 * value if there is one, and ends. It also sets `failed`, since some buses drop a GPU's atomics. */
enum { GB_FAULT_CAPACITY = 16 };
typedef struct gb_fault {
  const gb_kernel *kernel;
  uint32_t assertion;
  uint32_t block[3];
  uint32_t thread[3];
  uint32_t padding;
} gb_fault;

typedef struct gb_faults {
  uint32_t count;
  uint32_t failed;
  gb_fault entries[GB_FAULT_CAPACITY];
} gb_faults;

struct gb_driver;

typedef struct gb_program {
  const char *name;
  uint32_t driver_count;
  const struct gb_driver *const *drivers; /* one for each platform among the targets */
  uint32_t target_count;
  const gb_variant *targets; /* only `driver` and `target` are set */
  uint32_t blob_count;
  const gb_blob_place *blobs;
  uint32_t kernel_count;
  const gb_kernel *const *kernels;
} gb_program;

/* Defined by each artifact. */
extern const gb_program gb_this_program;

#endif
