// STEP: outline:derive-kernels
func.func @fill(%out: memref<?x8xf32>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%out : memref<?x8xf32>)
  return
}

// CHECK: gpu.launch {{.*}} function(@fill_fill)
// CHECK:   gpubuild.unscheduled = {extents = array<i64: -1, 8>, lengths = array<i64>, role = "whole"
// CHECK:   linalg.fill {gpubuild.work}
