// The manifest builds this file once for each CURVE and T.

// The project `curves` defines it, and it is inlined into the kernel.
func.func private @${CURVE}_${T}(${T}) -> ${T}

func.func @ease_${CURVE}_${T}(%x: tensor<?x${T}>) -> tensor<?x${T}> {
  %c0 = arith.constant 0 : index
  %n = tensor.dim %x, %c0 : tensor<?x${T}>
  %y = tensor.generate %n {
  ^bb0(%i: index):
    %v = tensor.extract %x[%i] : tensor<?x${T}>
    %eased = func.call @${CURVE}_${T}(%v) : (${T}) -> ${T}
    tensor.yield %eased : ${T}
  } : tensor<?x${T}>
  return %y : tensor<?x${T}>
}
