/* The runner's random numbers. A seed gives those that it gives with GCC's C++ library. */
#include <stdlib.h>

#include "../../core/failure.h"
#include "../elements.h"

/* The Mersenne Twister MT19937, which renews one word of its state for each number. */
enum { WORDS = 624, MIDDLE = 397 };

typedef struct generator {
  uint32_t state[WORDS];
  int next;
} generator;

static uint64_t draw(generator *g) {
  int at = g->next;
  g->next = (at + 1) % WORDS;
  uint32_t mixed = (g->state[at] & 0x80000000) | (g->state[g->next] & 0x7fffffff);
  uint32_t word = g->state[(at + MIDDLE) % WORDS] ^ mixed >> 1 ^ (mixed & 1 ? 0x9908b0df : 0);
  g->state[at] = word;
  word ^= word >> 11;
  word ^= word << 7 & 0x9d2c5680;
  word ^= word << 15 & 0xefc60000;
  return word ^ word >> 18;
}

/* From 0 to `max`, each as likely: a draw that would favour some number is thrown away. */
static uint64_t uniform(generator *g, uint64_t max) {
  for (;;) {
    if (max > UINT32_MAX) {
      uint64_t high = uniform(g, max >> 32) << 32, number = high | draw(g);
      if (number <= max) return number;
    } else {
      uint64_t count = max + 1, scaled = draw(g) * count;
      if ((scaled & UINT32_MAX) >= (UINT64_C(1) << 32) % count) return scaled >> 32;
    }
  }
}

/* A generator may outlive the call that made it. */
GB_WEAK void *rtsrand(uint64_t seed) {
  generator *g = gb_new(sizeof *g);
  *g = (generator){.state = {(uint32_t)seed}};
  for (uint32_t i = 1; i < WORDS; i++)
    g->state[i] = 1812433253 * (g->state[i - 1] ^ g->state[i - 1] >> 30) + i;
  return g;
}

GB_WEAK uint64_t rtrand(void *g, uint64_t max) { return uniform(g, max); }
GB_WEAK void rtdrand(void *g) { free(g); }

/* Numbers below `i` are in place. This puts `i` at `place`, and what was there at the end. */
static void insert(uint64_t *numbers, int64_t stride, uint64_t i, uint64_t place) {
  numbers[(int64_t)i * stride] = i == place ? i : numbers[(int64_t)place * stride];
  numbers[(int64_t)place * stride] = i;
}

/* Fills the memref with a permutation of its indices. Where it can, one draw serves two. */
static void permute(gb_memref *memref, generator *g) {
  uint64_t *numbers = (uint64_t *)gb_elements_of(&(gb_unranked){1, memref}, 8, GB_WRITES);
  uint64_t count = (uint64_t)memref->shape[0];
  int64_t stride = memref->shape[1];
  for (uint64_t i = 0; i < count; i++) {
    if (i && count <= UINT16_MAX && (count - i) % 2 == 0) {
      uint64_t both = uniform(g, (i + 1) * (i + 2) - 1);
      insert(numbers, stride, i, both / (i + 2));
      i++;
      insert(numbers, stride, i, both % (i + 1));
    } else {
      insert(numbers, stride, i, i ? uniform(g, i) : 0);
    }
  }
}

GB_WEAK void _mlir_ciface_shuffle(gb_memref *memref, void *g) { permute(memref, g); }
GB_WEAK void shuffle(GB_MEMBERS_1, void *g) { permute(GB_GATHERED_1, g); }
