/* What a kernel's SPIR-V expects of the driver. The other side is in emitter/. */
#pragma once

#include <stdint.h>

/* The push constants. A grid that is too large for the device is dispatched in parts. */
typedef struct gb_vk_push_constants {
  uint64_t pack, log; /* device addresses */
  uint32_t grid[3], first_block[3];
} gb_vk_push_constants;

/* The specialization constants, in the order of their ids. */
typedef struct gb_vk_specialization {
  uint32_t block[3], threads;
  uint32_t dynamic_shared; /* bytes; at least 1 */
  uint32_t lanes;          /* that each subgroup of the device is sure to have */
  uint32_t exchanged;      /* words of workgroup memory for lanes in different subgroups */
  uint32_t limits_loops;
} gb_vk_specialization;

/* A kernel that uses subgroups has an OpSourceExtension of this, the fewest lanes that it can do
 * with, a space and its name. */
#define GB_VK_LANES_PREFIX "gpubuild.lanes "
enum { GB_VK_LANES = 32 };

/* A record is its length in words, its number of arguments, two words for each, and a format. */
enum { GB_VK_LOG_WORDS = 1 << 21, GB_VK_PROBE_ITERATIONS = 5 };
typedef struct gb_vk_log {
  uint32_t used;             /* counts the records that did not fit, too */
  uint32_t probe_iterations; /* always GB_VK_PROBE_ITERATIONS, which a compiler must not know */
  uint32_t loop_was_cut;
  uint32_t padding;
  uint32_t words[GB_VK_LOG_WORDS];
} gb_vk_log;
