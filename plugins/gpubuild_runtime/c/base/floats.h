/* The values of floating-point formats that C has no type for. */
#pragma once

#include <stdint.h>

/* Numbered as llvm::APFloatBase::Semantics is, since `vector.print` passes these numbers. */
typedef enum gb_float_format {
  GB_FORMAT_F16 = 0,
  GB_FORMAT_BF16 = 1,
  GB_FORMAT_F8E5M2 = 7,
  GB_FORMAT_F8E5M2FNUZ,
  GB_FORMAT_F8E4M3,
  GB_FORMAT_F8E4M3FN,
  GB_FORMAT_F8E4M3FNUZ,
  GB_FORMAT_F8E4M3B11FNUZ,
  GB_FORMAT_F8E3M4,
  GB_FORMAT_TF32,
  GB_FORMAT_F8E8M0FNU,
  GB_FORMAT_F6E3M2FN,
  GB_FORMAT_F6E2M3FN,
  GB_FORMAT_F4E2M1FN,
} gb_float_format;

static inline int gb_float_is_known(int32_t format) {
  return format == GB_FORMAT_F16 || format == GB_FORMAT_BF16 ||
         (format >= GB_FORMAT_F8E5M2 && format <= GB_FORMAT_F4E2M1FN);
}

/* Bits above the format's own are ignored. */
double gb_float_value(gb_float_format format, uint32_t bits);
