/* `nothing` as a function of apache-tvm-ffi. It checks nothing itself, which favours it. */
#include <tvm/ffi/c_api.h>

#include "kernels.h"

static kernels_memref_1d_f32 vector(const TVMFFIAny *value) {
  const DLTensor *tensor = value->type_index == kTVMFFIDLTensorPtr
                               ? value->v_ptr
                               : (void *)((char *)value->v_obj + sizeof(TVMFFIObject));
  return (kernels_memref_1d_f32){tensor->data, {tensor->shape[0]}, {1}};
}

int __tvm_ffi_nothing(void *self, const TVMFFIAny *values, int32_t count, TVMFFIAny *result) {
  (void)self, (void)count, (void)result;
  kernels_memref_1d_f32 x = vector(values + 1), y = vector(values + 2);
  return kernels_nothing((float)values[0].v_float64, &x, &y);
}
