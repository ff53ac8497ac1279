// STEP: interface:entry-points
func.func @first(%m: memref<?xf32>) -> f32 {
  %x = affine.load %m[0] : memref<?xf32>
  return %x : f32
}

// CHECK:      objects[entry_points] = 7f454c46{{.*}} main_first
// CHECK:      outputs[header] =
// CHECK:      typedef struct main_memref_1d_f32 {
// CHECK-NEXT:   float *data;
// CHECK-NEXT:   int64_t sizes[1];
// CHECK-NEXT:   int64_t strides[1];
// CHECK:      int main_first(const main_memref_1d_f32 *arg0, float *out);
