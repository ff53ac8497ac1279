/* What `vector.print` lowers to. */
#include <inttypes.h>
#include <stdio.h>

#include "../base/floats.h"
#include "names.h"

/* Settling first keeps the host's output after that of earlier kernels, and after their errors. */
static void print_text(const char *text) {
  gb_settle();
  fputs(text, stdout);
}

static void print_real(double value) {
  gb_settle();
  printf("%g", value);
}

GB_WEAK void printI64(int64_t value) {
  gb_settle();
  printf("%" PRId64, value);
}

GB_WEAK void printU64(uint64_t value) {
  gb_settle();
  printf("%" PRIu64, value);
}

GB_WEAK void printF32(float value) { print_real(value); }
GB_WEAK void printF64(double value) { print_real(value); }

/* The caller passes an i16 and leaves the register's other bits undefined. */
GB_WEAK void printF16(uint32_t bits) { print_real(gb_float_value(GB_FORMAT_F16, bits)); }
GB_WEAK void printBF16(uint32_t bits) { print_real(gb_float_value(GB_FORMAT_BF16, bits)); }

GB_WEAK void printApFloat(int32_t format, uint64_t bits) {
  if (!gb_float_is_known(format))
    gb_assertion_failed("vector.print", "floats wider than f64 cannot be printed; truncate first");
  print_real(gb_float_value((gb_float_format)format, (uint32_t)bits));
}

GB_WEAK void printString(const char *text) { print_text(text); }
GB_WEAK void printOpen(void) { print_text("( "); }
GB_WEAK void printClose(void) { print_text(" )"); }
GB_WEAK void printComma(void) { print_text(", "); }
GB_WEAK void printNewline(void) { print_text("\n"); }
