// STEP: outline:promote
func.func @f(%i: index, %j: index, %value: f32) -> f32 {
  %small = memref.alloc() : memref<4xf32>
  memref.store %value, %small[%i] : memref<4xf32>
  %loaded = memref.load %small[%j] : memref<4xf32>
  memref.dealloc %small : memref<4xf32>
  return %loaded : f32
}

// CHECK: memref.alloca() {{.*}}: memref<4xf32>
// CHECK-NOT: memref.dealloc
