/* Runs blocks one by one. Each thread is a fiber, which stops at each operation across lanes. Of a
 * wave's stopped lanes, those at the earliest place in the code go on together, and so the lanes
 * meet again after a branch as they do on the chip. */
#include "waves.h"

#include <ucontext.h>

#define INTRINSIC __attribute__((visibility("default")))

typedef enum state { READY, AT_PERMUTE, AT_BALLOT, AT_BARRIER, DONE } state;

typedef struct thread {
  ucontext_t context;
  state state;
  uintptr_t place;
  uint32_t source;
  uint64_t given, got;
} thread;

enum { MAX_THREADS = 1024, STACK = 1 << 17 };

static thread threads[MAX_THREADS], *me;
static char stacks[MAX_THREADS][STACK];
static ucontext_t scheduler;
static const launch *now;
static uint32_t block[3];

static void start(void) {
  now->kernel->enter(now->arguments);
  me->state = DONE;
}

static uint64_t stop(state at, void *place, uint32_t source, uint64_t given) {
  me->state = at;
  me->place = (uintptr_t)place;
  me->source = source;
  me->given = given;
  swapcontext(&me->context, &scheduler);
  return me->got;
}

/* Whether any lane can go on. */
static bool exchange(thread *wave, uint32_t count) {
  uintptr_t first = UINTPTR_MAX;
  uint64_t active = 0, votes = 0;
  for (uint32_t lane = 0; lane < count; lane++)
    if (wave[lane].state < AT_BARRIER && wave[lane].place < first) first = wave[lane].place;
  for (uint32_t lane = 0; lane < count; lane++) {
    if (wave[lane].state >= AT_BARRIER || wave[lane].place != first) continue;
    active |= 1UL << lane;
    votes |= (wave[lane].given & 1) << lane;
  }
  for (uint32_t lane = 0; lane < count; lane++) {
    if (!(active >> lane & 1)) continue;
    uint32_t source = wave[lane].source % now->kernel->lanes;
    if (wave[lane].state == AT_BALLOT) wave[lane].got = votes;
    else wave[lane].got = active >> source & 1 ? wave[source].given : 0;
    wave[lane].state = READY;
  }
  return active;
}

static void run_wave(thread *wave, uint32_t count) {
  do {
    for (me = wave; me < wave + count; me++)
      if (me->state == READY) swapcontext(&scheduler, &me->context);
  } while (exchange(wave, count));
}

static void prepare(uint32_t n) {
  getcontext(&threads[n].context);
  threads[n].context.uc_stack = (stack_t){.ss_sp = stacks[n], .ss_size = STACK};
  threads[n].context.uc_link = &scheduler;
  threads[n].state = READY;
  makecontext(&threads[n].context, start, 0);
}

static void run_block(void) {
  uint32_t count = now->block[0] * now->block[1] * now->block[2], lanes = now->kernel->lanes;
  for (uint32_t n = 0; n < count; n++) prepare(n);
  for (bool waiting = true; waiting;) {
    for (uint32_t n = 0; n < count; n += lanes)
      run_wave(threads + n, count - n < lanes ? count - n : lanes);
    waiting = false;
    for (uint32_t n = 0; n < count; n++) {
      waiting |= threads[n].state == AT_BARRIER;
      if (threads[n].state == AT_BARRIER) threads[n].state = READY;
    }
  }
}

void run_launch(void *what) {
  now = what;
  for (block[2] = 0; block[2] < now->grid[2]; block[2]++)
    for (block[1] = 0; block[1] < now->grid[1]; block[1]++)
      for (block[0] = 0; block[0] < now->grid[0]; block[0]++) run_block();
}

static uint32_t number(void) { return (uint32_t)(me - threads); }
static uint64_t lower_lanes(void) { return (1UL << number() % now->kernel->lanes) - 1; }

#define HERE __builtin_return_address(0)
INTRINSIC uint32_t amdgcn_ds_bpermute(uint32_t at, uint32_t word) {
  return (uint32_t)stop(AT_PERMUTE, HERE, at / 4, word);
}
/* LLVM makes these of a permute whose lanes all have one source. */
#define READ_LANE(name, type)                                                                      \
  INTRINSIC type amdgcn_readlane_##name(type value, uint32_t lane) {                               \
    uint64_t bits = 0;                                                                             \
    memcpy(&bits, &value, sizeof value);                                                           \
    bits = stop(AT_PERMUTE, HERE, lane, bits);                                                     \
    return *(type *)memcpy(&value, &bits, sizeof value);                                           \
  }
READ_LANE(i16, uint16_t)
READ_LANE(i32, uint32_t)
READ_LANE(i64, uint64_t)
READ_LANE(f32, float)
READ_LANE(f64, double)
INTRINSIC uint64_t amdgcn_ballot_i64(uint8_t holds) { return stop(AT_BALLOT, HERE, 0, holds); }
INTRINSIC uint64_t amdgcn_ballot_i32(uint8_t holds) { return stop(AT_BALLOT, HERE, 0, holds); }
INTRINSIC void amdgcn_s_barrier(void) { stop(AT_BARRIER, HERE, 0, 0); }
INTRINSIC uint32_t amdgcn_mbcnt_lo(uint32_t mask, uint32_t base) {
  return base + __builtin_popcount(mask & (uint32_t)lower_lanes());
}
INTRINSIC uint32_t amdgcn_mbcnt_hi(uint32_t mask, uint32_t base) {
  return base + __builtin_popcount(mask & (uint32_t)(lower_lanes() >> 32));
}
INTRINSIC const void *amdgcn_implicitarg_ptr(void) { return now->grid; }
INTRINSIC uint32_t amdgcn_workitem_id_x(void) { return number() % now->block[0]; }
INTRINSIC uint32_t amdgcn_workitem_id_y(void) { return number() / now->block[0] % now->block[1]; }
INTRINSIC uint32_t amdgcn_workitem_id_z(void) { return number() / now->block[0] / now->block[1]; }
INTRINSIC uint32_t amdgcn_workgroup_id_x(void) { return block[0]; }
INTRINSIC uint32_t amdgcn_workgroup_id_y(void) { return block[1]; }
INTRINSIC uint32_t amdgcn_workgroup_id_z(void) { return block[2]; }
