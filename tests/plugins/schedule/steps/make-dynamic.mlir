// STEP: schedule:make-dynamic
// FLAGS: --set=stage.schedule.pipeline=16
// Sixteen stages of this matmul's tiles take more than the 48 KiB that may be static.
func.func @matmul(%a: memref<128x512xf16>, %b: memref<512x128xf16>, %c: memref<128x128xf32>) {
  linalg.matmul ins(%a, %b : memref<128x512xf16>, memref<512x128xf16>)
                outs(%c : memref<128x128xf32>)
  return
}

// CHECK-NOT: workgroup(
// CHECK:     %[[MEMORY:.*]] = gpu.dynamic_shared_memory
// CHECK:     memref.view %[[MEMORY]][%c0]
// CHECK:     kernels[0] = {{.*}} shared=0, {{.*}} dynamic_shared={{[1-9][0-9]+}}
