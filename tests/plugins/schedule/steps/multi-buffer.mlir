// STEP: schedule:multi-buffer
// FLAGS: --set=stage.schedule.multi-buffer=2
gpu.module @kernels {
  gpu.func @sum(%a: memref<?xf32>, %out: memref<64xf32>, %n: index)
      workgroup(%tile: memref<64xf32, 3>) kernel {
    %c0 = arith.constant 0 : index
    %c64 = arith.constant 64 : index
    %zero = arith.constant 0.0 : f32
    %t = gpu.thread_id x
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> f32 {
      %i = arith.addi %k, %t : index
      %x = memref.load %a[%i] : memref<?xf32>
      memref.store %x, %tile[%t] : memref<64xf32, 3>
      gpu.barrier
      %y = memref.load %tile[%c0] : memref<64xf32, 3>
      %next = arith.addf %acc, %y : f32
      gpu.barrier
      scf.yield %next : f32
    }
    memref.store %sum, %out[%t] : memref<64xf32>
    gpu.return
  }
}

// The iterations alternate between two slots, so the second barrier is not needed.
// CHECK:      workgroup(%[[SLOTS:.*]] : memref<512xi8, 3>
// CHECK:      scf.for {{.*}} iter_args(%{{.*}} = %cst, %[[SLOT:.*]] = %c0
// CHECK:        %[[SHIFT:.*]] = arith.muli %[[SLOT]], %c256
// CHECK-NEXT:   %[[TILE:.*]] = memref.view %[[SLOTS]][%[[SHIFT]]]
// CHECK:        memref.store %{{.*}}, %[[TILE]]
// CHECK-NEXT:   gpu.barrier
// CHECK-NEXT:   memref.load %[[TILE]]
// CHECK-NOT:    gpu.barrier
// CHECK:        scf.yield
