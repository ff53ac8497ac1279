// STEP: lower:emit-ptx
// FLAGS: --target=sm_80 --target=sm_90
gpu.module @kernels {
  gpu.func @fill(%out: memref<32xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    %y = math.exp %x : f32
    memref.store %y, %out[%i] : memref<32xf32>
    gpu.return
  }
}

// The family shares the PTX of its oldest chip, with libdevice's function inlined.
// CHECK: .target sm_80
// CHECK: .visible .entry fill(
// CHECK:   mov.u32 %{{.*}}, %tid.x;
// CHECK:   ex2.approx
// CHECK:   st.global
