/* Records of accesses, which are numbered from 1, and freed when no cell has them any more. */
#pragma once

#include "state.h"

enum { GB_CPU_CHUNK_SHIFT = 14 };
extern gb_cpu_record *gb_cpu_record_chunks[];

static inline gb_cpu_record *gb_cpu_record_at(uint32_t number) {
  return &gb_cpu_record_chunks[number >> GB_CPU_CHUNK_SHIFT][number % (1 << GB_CPU_CHUNK_SHIFT)];
}

/* With one reference; 0 if there is no room. */
uint32_t gb_cpu_record_new(const gb_cpu_site *site, const gb_cpu_order *order, uint32_t kind);

/* Gives up some references. It does nothing for the number 0. */
void gb_cpu_record_drop(uint32_t number, uint32_t references);
