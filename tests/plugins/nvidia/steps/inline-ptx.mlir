// STEP: lower:inline-ptx
// FLAGS: --target=sm_90a
gpu.module @kernels {
  gpu.func @expect(%barrier: !llvm.ptr<3>, %bytes: i32, %is_leader: i1) kernel {
    nvvm.mbarrier.arrive.expect_tx %barrier, %bytes, predicate = %is_leader : !llvm.ptr<3>, i32, i1
    gpu.return
  }
}

// CHECK: llvm.inline_asm {{.*}} "@$2 mbarrier.arrive.expect_tx.shared.b64 _, [$0], $1;"
