// These two do next to nothing, so their time is that of the call.
func.func @nothing(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  return
}

func.func @fresh() -> memref<4xf32> {
  %new = memref.alloc() : memref<4xf32>
  return %new : memref<4xf32>
}

func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = arith.addf %x, %x : tensor<?xf32>
  return %y : tensor<?xf32>
}
