// STEP: transform:legalize
// TOSA becomes linalg. The axis of size 1 broadcasts.
func.func @add(%a: tensor<2x3xf32>, %b: tensor<1x3xf32>) -> tensor<2x3xf32> {
  %r = tosa.add %a, %b : (tensor<2x3xf32>, tensor<1x3xf32>) -> tensor<2x3xf32>
  return %r : tensor<2x3xf32>
}
// CHECK-LABEL: func.func @add
// CHECK:         linalg.generic {{.*}} affine_map<(d0, d1) -> (0, d1)>
// CHECK:           arith.addf

// A quantized type becomes the integer that stores it, and its casts arithmetic.
func.func @dequantize(%q: !quant.uniform<i8:f32, 0.5>) -> f32 {
  %r = quant.dcast %q : !quant.uniform<i8:f32, 0.5> to f32
  return %r : f32
}
// CHECK-LABEL: func.func @dequantize(%{{.*}}: i8)
// CHECK:         arith.sitofp
// CHECK:         arith.mulf

// A scalable vector gets a fixed length.
func.func @sum(%x: f32) -> f32 {
  %v = vector.broadcast %x : f32 to vector<[4]xf32>
  %r = vector.reduction <add>, %v : vector<[4]xf32> into f32
  return %r : f32
}
// CHECK-LABEL: func.func @sum
// CHECK:         vector.broadcast {{.*}} to vector<4xf32>
