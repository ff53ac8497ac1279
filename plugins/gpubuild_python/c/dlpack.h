/* The layouts of DLPack 1. */
#pragma once

#include <stdint.h>

enum { DL_MAJOR = 1, DL_READ_ONLY = 1, DL_IS_COPIED = 2 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_COMPLEX = 5, DL_BOOL = 6 };
enum {
  DL_CPU = 1,
  DL_CUDA = 2,
  DL_CUDA_HOST = 3,
  DL_ROCM = 10,
  DL_ROCM_HOST = 11,
  DL_CUDA_MANAGED = 13,
};

typedef struct dl_tensor {
  void *data;
  int32_t device_kind, device_number;
  int32_t rank;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *sizes;
  int64_t *strides; /* in elements; NULL for row-major */
  uint64_t byte_offset;
} dl_tensor;

/* In a capsule named "dltensor". */
typedef struct dl_legacy {
  dl_tensor tensor;
  void *context;
  void (*deleter)(struct dl_legacy *);
} dl_legacy;

/* In a capsule named "dltensor_versioned". */
typedef struct dl_versioned {
  uint32_t major, minor;
  void *context;
  void (*deleter)(struct dl_versioned *);
  uint64_t flags;
  dl_tensor tensor;
} dl_versioned;

/* In the capsule `__dlpack_c_exchange_api__` of a tensor's type. None of it orders streams. */
typedef struct dl_exchange {
  uint32_t major, minor;
  const struct dl_exchange *older;
  void (*allocate)(void);
  int (*lend)(void *object, dl_versioned **tensor);
  void (*wrap)(void);
  void (*view)(void);
  int (*current_stream)(int32_t device_kind, int32_t device_number, void **stream);
} dl_exchange;
