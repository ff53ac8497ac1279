// STEP: schedule:map-threads
func.func @fill(%out: memref<4096xf32>, %value: f32) {
  linalg.fill ins(%value : f32) outs(%out : memref<4096xf32>)
  return
}

// CHECK:     known_block_size = array<i32: 256, 1, 1>
// CHECK-NOT: linalg.fill
// CHECK:       gpu.thread_id x
// CHECK:       vector.store {{.*}} vector<4xf32>
// CHECK:     Shape(grid=(Axis(arguments=(0, 1, 2), per_block=1024
// CHECK-SAME: Configuration(schedule='elementwise', threads=256, tile=(1024,), subtile=(4,)
