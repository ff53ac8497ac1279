// WRONG: tensor.extract

func.func @f(%t: tensor<2xi32>, %i: index, %j: index) -> i32 {
  %nine = arith.constant 9 : i32
  %m = bufferization.to_buffer %t : tensor<2xi32> to memref<2xi32>
  memref.store %nine, %m[%i] : memref<2xi32>
  %x = memref.load %m[%j] : memref<2xi32>
  return %x : i32
}

func.func @main() {
  %c1 = arith.constant 1 : index
  %t = arith.constant dense<[1, 2]> : tensor<2xi32>
  %x = func.call @f(%t, %c1, %c1) : (tensor<2xi32>, index, index) -> i32
  vector.print %x : i32 // PRINTS: 9
  return
}
