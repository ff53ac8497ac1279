// STEP: lower:structure
// FLAGS: --target=vulkan
gpu.module @kernels {
  func.func private @put(%out: memref<32xf32>, %i: index, %x: f32) {
    memref.store %x, %out[%i] : memref<32xf32>
    return
  }
  gpu.func @fill(%out: memref<32xf32>, %x: f32, %n: index) kernel {
    %i = gpu.thread_id x
    %inside = arith.cmpi ult, %i, %n : index
    cf.cond_br %inside, ^store, ^end
  ^store:
    func.call @put(%out, %i, %x) : (memref<32xf32>, index, f32) -> ()
    cf.br ^end
  ^end:
    gpu.return
  }
}

// The call is inlined, the memref is pointers, and the branches are an `scf.if`.
// CHECK:     func.func @fill(%{{.*}}: !llvm.ptr
// CHECK:       gpu.thread_id x
// CHECK:       scf.if
// CHECK-NOT:     call
// CHECK:         llvm.store
