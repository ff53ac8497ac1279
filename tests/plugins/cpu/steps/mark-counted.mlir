// STEP: lower:mark-counted
// FLAGS: --set=stage.lower.count-accesses=true
gpu.module @kernels {
  gpu.func @fill(%out: memref<4x?xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    %row = arith.constant 3 : index
    memref.store %x, %out[%row, %i] : memref<4x?xf32>
    gpu.return
  }
}

// CHECK: st.global
// CHECK: The cpu device counts the accesses
