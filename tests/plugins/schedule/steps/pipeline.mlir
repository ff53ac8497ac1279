// STEP: schedule:pipeline
// FLAGS: --set=stage.schedule.pipeline=3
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

// The buffer gets three slots, and a prologue starts the copies of two iterations.
// CHECK:         workgroup(%{{.*}} : memref<768xi8, 3>
// CHECK-COUNT-2: nvgpu.device_async_copy
// Each iteration waits for its own copy, starts that of two iterations later, and then computes.
// CHECK:         scf.for
// CHECK:           nvgpu.device_async_wait %{{.*}} {numGroups = 1 : i32}
// CHECK-NEXT:      gpu.barrier
// CHECK:           nvgpu.device_async_copy
// CHECK:           arith.addf
// CHECK-NOT:       gpu.barrier
// CHECK:           scf.yield
