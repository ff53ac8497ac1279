// STEP: outline:name-kernels
gpu.module @first {
  gpu.func @"add.one"() kernel { gpu.return }
}
gpu.module @second {
  gpu.func @add_one() kernel { gpu.return }
}

// CHECK: gpu.module @first
// CHECK:   gpu.func @add_one_1()
// CHECK: gpu.module @second
// CHECK:   gpu.func @add_one()
