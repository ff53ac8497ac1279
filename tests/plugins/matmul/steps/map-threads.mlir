// STEP: schedule:map-threads
// FLAGS: --target=sm_80
!half = memref<2048x2048xf16>
!sums = memref<2048x2048xf32>
func.func @square(%a: !half, %b: !half, %c: !sums) {
  linalg.matmul ins(%a, %b : !half, !half) outs(%c : !sums)
  return
}

// CHECK: workgroup({{.*}} memref<128x32xf16, {{.*}} memref<32x128xf16,
// CHECK:   scf.for
// CHECK:     nvgpu.device_async_copy
// CHECK:     nvgpu.ldmatrix
// CHECK:     nvgpu.mma.sync
// CHECK:   } {gpubuild.stages = 3
// CHECK: Configuration(schedule='matmul', threads=128, tile=(128, 128, 32), subtile=(64, 64), stages=3
