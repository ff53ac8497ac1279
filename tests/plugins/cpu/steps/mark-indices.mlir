// STEP: lower:mark-indices
// FLAGS: --set=stage.lower.check-indices=true
gpu.module @kernels {
  gpu.func @fill(%out: memref<4x?xf32>, %x: f32) kernel {
    %i = gpu.thread_id x
    %row = arith.constant 3 : index
    memref.store %x, %out[%row, %i] : memref<4x?xf32>
    gpu.return
  }
}

// The row is within its dimension, so only the column is marked.
// CHECK-NOT: gpubuild.index
// CHECK: llvm.inline_asm has_side_effects "// gpubuild.index $0, $1, 1, 1;"
// CHECK-NEXT: llvm.inline_asm has_side_effects "// access 0"
// CHECK-NEXT: memref.store
// CHECK-NEXT: llvm.inline_asm has_side_effects "// end of access 0"
