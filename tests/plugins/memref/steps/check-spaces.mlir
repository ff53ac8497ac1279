// STEP: memref:check-spaces
func.func @main() {
  %shared = memref.alloc() : memref<f32, #gpu.address_space<workgroup>>
  func.call @use(%shared) : (memref<f32, #gpu.address_space<workgroup>>) -> ()
  return
}

func.func private @use(memref<f32, #gpu.address_space<workgroup>>)

// CHECK: main.mlir:3: error: the host has no workgroup memory, so `memref.alloc` cannot use it here
