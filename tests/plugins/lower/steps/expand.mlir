// STEP: lower:expand
gpu.module @kernels {
  gpu.func @fill(%out: memref<8xf16>, %x: f16) kernel {
    %y = math.exp %x : f16
    linalg.fill ins(%y : f16) outs(%out : memref<8xf16>)
    gpu.return
  }
}

// Math libraries have no f16.
// CHECK:      %[[WIDE:.*]] = arith.extf %arg1 : f16 to f32
// CHECK-NEXT: %[[EXP:.*]] = math.exp %[[WIDE]] : f32
// CHECK-NEXT: %[[Y:.*]] = arith.truncf %[[EXP]] : f32 to f16
// The linalg op is a loop of branches.
// CHECK:      cf.cond_br
// CHECK:      memref.store %[[Y]], %arg0
// CHECK:      cf.br
