/* Compiles only if the runtime's declarations agree with NVIDIA's. */
#include <stdalign.h>

#include <cusparse.h>
#include <cusparseLt.h>

#define GB_LT(name) cusparseLt##name##_t
#include "sparse/abi.h"

#define SAME_FUNCTION(name, parameters)                                                            \
  _Static_assert(__builtin_types_compatible_p(__typeof__(name), cu_result parameters), #name);
GB_CUSPARSE_FUNCTIONS(SAME_FUNCTION)
GB_CUSPARSELT_FUNCTIONS(SAME_FUNCTION)
GB_CUSPARSELT_NEWER_FUNCTIONS(SAME_FUNCTION)

#define SAME_CONSTANT(name, value) _Static_assert(name == value, #name);
GB_CUSPARSE_CONSTANTS(SAME_CONSTANT)

#define FITS(name)                                                                                 \
  _Static_assert(sizeof(GB_LT(name)) <= sizeof(lt_object) &&                                       \
                     _Alignof(GB_LT(name)) <= _Alignof(lt_object), #name);
FITS(Handle)
FITS(MatDescriptor)
FITS(MatmulDescriptor)
FITS(MatmulAlgSelection)
FITS(MatmulPlan)

int main(void) { return 0; }
