// STEP: memref:note-restricted
// %b reaches an argument that is `llvm.noalias`, so it too must alias no other.
func.func private @set(%m: memref<f32> {llvm.noalias}, %x: f32) attributes {no_inline} {
  memref.store %x, %m[] : memref<f32>
  return
}
func.func @move(%a: memref<f32>, %b: memref<f32>) {
  %x = memref.load %a[] : memref<f32>
  call @set(%b, %x) : (memref<f32>, f32) -> ()
  return
}

// CHECK: noalias[move][0] = 1
// CHECK-NOT: noalias[
