/* Tensor maps, by the rules in cuda.h. An encoding holds its number and then its address. */
#include "fake.h"

static uint64_t bytes_of(CUtensorMapDataType type) {
  switch (type) {
  case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
  case CU_TENSOR_MAP_DATA_TYPE_UINT16:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
  case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: return 2;
  case CU_TENSOR_MAP_DATA_TYPE_INT32:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT32: return 4;
  case CU_TENSOR_MAP_DATA_TYPE_INT64:
  case CU_TENSOR_MAP_DATA_TYPE_FLOAT64: return 8;
  default: violation("the stand-in does not know data type %d", type);
  }
}

static void check_modes(CUtensorMapDataType type, unsigned rank, uint64_t row,
                        CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                        CUtensorMapFloatOOBfill fill) {
  static const uint64_t spans[] = {
      [CU_TENSOR_MAP_SWIZZLE_NONE] = UINT64_MAX,
      [CU_TENSOR_MAP_SWIZZLE_32B] = 32,
      [CU_TENSOR_MAP_SWIZZLE_64B] = 64,
      [CU_TENSOR_MAP_SWIZZLE_128B] = 128,
  };
  REQUIRE(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B, "swizzle %d", swizzle);
  if (interleave == CU_TENSOR_MAP_INTERLEAVE_NONE) {
    REQUIRE(row % 16 == 0 && row <= spans[swizzle], "a box with rows of %d bytes", (int)row);
  } else {
    REQUIRE(rank >= 3, "interleaving with rank %u", rank);
    REQUIRE(interleave == CU_TENSOR_MAP_INTERLEAVE_16B ||
                (interleave == CU_TENSOR_MAP_INTERLEAVE_32B && spans[swizzle] == 32),
            "interleave %d with swizzle %d", interleave, swizzle);
  }
  REQUIRE(fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE ||
              (fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA &&
               type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16),
          "fill %d for data type %d", fill, type);
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  CALL(CONTEXT);
  static uint64_t count;
  uint64_t alignment = interleave == CU_TENSOR_MAP_INTERLEAVE_32B ? 32 : 16;
  REQUIRE(capability(current_device()) >= 90, "this device has no tensor maps");
  REQUIRE((uintptr_t)map % 64 == 0, "the map is not aligned to 64 bytes");
  REQUIRE(rank >= 1 && rank <= 5, "rank %u", rank);
  REQUIRE((uintptr_t)address % alignment == 0, "the tensor is misaligned");
  REQUIRE(memory_at((CUdeviceptr)address), "kernels cannot reach the tensor");
  REQUIRE(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B, "promotion %d", promotion);
  check_modes(type, rank, box[0] * bytes_of(type), interleave, swizzle, fill);
  uint64_t extent = bytes_of(type);
  note(", \"dimensions\": [");
  for (unsigned axis = 0; axis < rank; axis++) {
    uint64_t stride = axis ? strides[axis - 1] : bytes_of(type);
    REQUIRE(sizes[axis] && sizes[axis] <= 1ull << 31, "the size of dimension %u", axis);
    REQUIRE(!axis || (stride % alignment == 0 && stride < 1ull << 40), "stride %u", axis);
    REQUIRE(box[axis] && box[axis] <= 256, "a box of %u", box[axis]);
    REQUIRE(steps[axis] == 1, "the stand-in knows only boxes with no gaps");
    extent += (sizes[axis] - 1) * stride;
    note("%s[%lu, %lu, %u]", axis ? ", " : "", sizes[axis], stride, box[axis]);
  }
  reach((CUdeviceptr)address, extent, true);
  note("], \"type\": %d, \"modes\": [%d, %d, %d, %d], \"memory\": \"%s\", \"address\": %lu", type,
       interleave, swizzle, promotion, fill, memory_at((CUdeviceptr)address), (uintptr_t)address);
  *map = (CUtensorMap){{++count, (uintptr_t)address}};
  return CUDA_SUCCESS;
}
