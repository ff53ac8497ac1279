/* How an op uses a memref, and where that lies. */
#pragma once

#include "../memref/view.h"
#include "block.h"

/* More bits for an access. */
enum {
  GB_OVERWRITES = 16, /* every element is written, and none is read */
  GB_IN_PLACE = 32,   /* host memory is used where it is; no mirror of it may be newer */
};

typedef struct gb_location {
  gb_memory memory; /* as this context's device sees it */
  uintptr_t shift;  /* for GB_MEMORY_PINNED, what the device adds to an address */
  gb_span whole;    /* the buffer around the span if that is known, else the span */
  gb_block *block;  /* if this call allocated it */
} gb_location;

static inline bool gb_is_on_host(gb_memory memory) {
  return memory == GB_MEMORY_HOST || memory == GB_MEMORY_PINNED;
}

/* One view of an op. gb_make_resident fills in the members after `base`. */
typedef struct gb_use {
  gb_view view;
  unsigned access;
  uintptr_t base; /* an address that a device copy must align for the widest access; or 0 */
  gb_location location;
  uintptr_t shift; /* what the device adds to the view's addresses */
  struct gb_mirror *mirror;
  int64_t whole_bytes; /* the size in a view that gb_widen_to_root has made */
} gb_use;
