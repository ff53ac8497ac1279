#include "records.h"

#include <stdlib.h>

enum { CHUNK = 1 << GB_CPU_CHUNK_SHIFT, MOST = 1 << (32 - GB_CPU_RECORD_SHIFT), BATCH = 256 };

gb_cpu_record *gb_cpu_record_chunks[MOST / CHUNK];

/* Free records pass between threads in batches, which are chained through their first's `time`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t batches, unused = BATCH;
static _Thread_local uint32_t own[2], own_count; /* the first is filling; the second is full */

static void push(uint32_t number) {
  atomic_store_explicit(&gb_cpu_record_at(number)->references, own[0], memory_order_relaxed);
  own[0] = number;
}

static void take_batch(void) {
  pthread_mutex_lock(&lock);
  if (batches) {
    own[0] = batches;
    batches = gb_cpu_record_at(batches)->time;
  } else if (unused < MOST) {
    gb_cpu_record **chunk = &gb_cpu_record_chunks[unused / CHUNK];
    if (!*chunk) *chunk = malloc(CHUNK * sizeof **chunk);
    for (int count = 0; *chunk && count < BATCH; count++) push(unused++);
  }
  pthread_mutex_unlock(&lock);
}

uint32_t gb_cpu_record_new(const gb_cpu_site *site, const gb_cpu_order *order, uint32_t kind) {
  if (!own[0]) {
    own[0] = own[1];
    own[1] = 0;
    if (!own[0]) take_batch();
    if (!own[0]) return 0;
    own_count = BATCH;
  }
  uint32_t number = own[0];
  gb_cpu_record *record = gb_cpu_record_at(number);
  own[0] = record->references;
  own_count--;
  *record = (gb_cpu_record){.site = site,
                            .references = 1,
                            .sequence = order->sequence,
                            .stream = (uint8_t)order->stream,
                            .kind = (uint8_t)kind};
  return number;
}

void gb_cpu_record_drop(uint32_t number, uint32_t references) {
  if (!number || !references || (gb_cpu_record_at(number)->references -= references)) return;
  if (own_count == BATCH) {
    if (own[1]) {
      pthread_mutex_lock(&lock);
      gb_cpu_record_at(own[1])->time = batches;
      batches = own[1];
      pthread_mutex_unlock(&lock);
    }
    own[1] = own[0];
    own[0] = own_count = 0;
  }
  push(number);
  own_count++;
}
