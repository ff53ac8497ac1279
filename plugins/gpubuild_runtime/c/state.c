/* Mutable globals that only kernels use, and that therefore stay on the device. */
#include "constant.h"
#include "queue.h"
#include "view.h"

/* The host's bytes are only the initial value, so the device copy is made as a constant's is. */
void *gb_state(int64_t size, int64_t rank, const void *pack) {
  gb_view view = gb_view_of(size, rank, pack);
  uintptr_t shift = 0;
  gb_constant(size, rank, pack);
  gb_lock();
  gb_constant_shift(gb_lane_of(GB_CALL_QUEUE)->device, view.span, &shift);
  gb_unlock();
  return (void *)(view.first + shift);
}

void gb_confirm(void) {
  gb_invocation *call = gb_lock()->call;
  if (call->unconfirmed) {
    call->unconfirmed = false;
    gb_await_all();
  }
  gb_unlock();
}
