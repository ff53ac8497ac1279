// STEP: read:note-foreign
gpu.module @scale {
  func.func private @scale_all(memref<?xf32>, f32) attributes {gpu.kernel}
  gpu.func @ours() kernel { gpu.return }
}

// CHECK: foreign_modules[0] = ForeignModule(name='scale', kernels=(Kernel(name='scale_all',
// CHECK-SAME: 'memref<?xf32>'
// CHECK-NOT: 'ours'
