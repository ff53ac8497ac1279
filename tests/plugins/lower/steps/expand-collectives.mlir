// STEP: schedule:expand-collectives
gpu.module @kernels {
  gpu.func @sum(%x: i32, %out: memref<i32>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %sum = gpu.all_reduce add %x uniform {} : (i32) -> i32
    memref.store %sum, %out[] : memref<i32>
    gpu.return
  }
}

// A butterfly in each warp, whose first lane leaves the partial sum in shared memory.
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK:         %[[PARTIALS:.*]] = memref.get_global
// CHECK:         scf.if
// CHECK:           memref.store %{{.*}}, %[[PARTIALS]]
// CHECK:         gpu.barrier
// One more shuffle adds those of the two warps.
// CHECK:         memref.load %[[PARTIALS]]
// CHECK:         gpu.shuffle xor
// CHECK:         gpu.barrier
