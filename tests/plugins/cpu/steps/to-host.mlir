// STEP: lower:to-host
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    memref.store %x, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// The store goes through a routine that checks it, and an entry runs the threads one by one.
// CHECK: code = ; opt-level 3
// CHECK: define void @fill.gb.0(
// CHECK:   %[[CHECKED:.*]] = call ptr @gb.routine.
// CHECK-NEXT: store float %{{.*}}, ptr %[[CHECKED]]
// CHECK: call void @gb_cpu_miss(
// CHECK: define internal void @gb.run.0(
