// STEP: lower:merge
gpu.module @first {
  gpu.func @a() kernel { gpu.return }
}
gpu.module @second {
  gpu.func @b(%x: f32) kernel { gpu.return }
}

// CHECK:     gpu.module
// CHECK:       gpu.func @a
// CHECK-NOT: gpu.module
// CHECK:       gpu.func @b
