func.func private @saxpy(f32, memref<?xf32>, memref<?xf32>)

memref.global "private" @numbers : memref<2xf32> = dense<[1.0, 2.0]>

func.func @main() {
  %c1 = arith.constant 1 : index
  %a = arith.constant 3.0 : f32
  %fixed = memref.get_global @numbers : memref<2xf32>
  %x = memref.cast %fixed : memref<2xf32> to memref<?xf32>
  func.call @saxpy(%a, %x, %x) : (f32, memref<?xf32>, memref<?xf32>) -> ()
  %last = memref.load %x[%c1] : memref<?xf32>
  // CHECK: 8
  vector.print %last : f32
  return
}
