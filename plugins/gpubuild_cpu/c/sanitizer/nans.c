#include "nans.h"

#include <stdio.h>

static double value_of(const gb_cpu_warp *warp, gb_cpu_register at, uint32_t size, uint32_t lane) {
  const char *values = warp->registers + at;
  return size == 8 ? ((const gb_f64 *)values)[lane] : size ? ((const gb_f32 *)values)[lane] : 0;
}

static void note(const gb_cpu_warp *warp, uint32_t lane, const char *operands) {
  static atomic_bool has_told;
  if (atomic_exchange(&has_told, true)) return;
  char what[256];
  snprintf(what, sizeof what, "made the first NaN, in %.60s%s",
           gb_cpu_site_of(warp, warp->at)->opcode, operands);
  gb_error message;
  gb_cpu_describe(&message, warp, lane, what);
  fprintf(stderr, "%s\n", message.message);
}

void gb_cpu_note_nan(const gb_cpu_warp *warp, uint32_t lane) { note(warp, lane, ""); }

void gb_cpu_look_for_nan(gb_cpu_warp *warp, const gb_cpu_instruction *at) {
  const gb_cpu_operation *operation = gb_cpu_site_of(warp, at)->operation;
  const uint8_t *sizes = operation->sizes;
  GB_CPU_EACH_LANE(lane, operation->category == GB_CPU_FLOAT ? warp->active : 0) {
    if (!__builtin_isnan(value_of(warp, 0, sizes[0], lane))) continue;
    const gb_cpu_register inputs[] = {at->a, at->b, at->c};
    char operands[100], *end = operands;
    bool had_nan = false;
    for (int input = 0; input < 3 && sizes[input + 1]; input++) {
      double value = value_of(warp, inputs[input], sizes[input + 1], lane);
      had_nan |= __builtin_isnan(value);
      end += sprintf(end, "%s%g", input ? " and " : " of ", value);
    }
    warp->at = at;
    if (!had_nan) note(warp, lane, operands);
  }
}
