#csr = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32
}>
!matrix = tensor<?x?xf64, #csr>
!vector = tensor<?xf64>

// Solves a x = b by conjugate gradients, for a symmetric positive definite matrix, which is
// uploaded once. Returns x, the number of steps, and the length of b - a x relative to that of b.
func.func @solve(%a: !matrix, %b: !vector, %tolerance: f64, %most_steps: index)
    -> (!vector, index, f64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %x0 = func.call @zeros_like(%b) : (!vector) -> !vector
  %bb = func.call @dot(%b, %b) : (!vector, !vector) -> f64
  %squared = arith.mulf %tolerance, %tolerance : f64
  %goal = arith.mulf %squared, %bb : f64

  %last:5 = scf.while (%x = %x0, %r = %b, %p = %b, %rr = %bb, %step = %c0)
      : (!vector, !vector, !vector, f64, index) -> (!vector, !vector, !vector, f64, index) {
    %is_far = arith.cmpf ogt, %rr, %goal : f64
    %has_time = arith.cmpi ult, %step, %most_steps : index
    %go_on = arith.andi %is_far, %has_time : i1
    scf.condition(%go_on) %x, %r, %p, %rr, %step : !vector, !vector, !vector, f64, index
  } do {
  ^bb0(%x: !vector, %r: !vector, %p: !vector, %rr: f64, %step: index):
    %zeros = func.call @zeros_like(%p) : (!vector) -> !vector
    %ap = linalg.matvec ins(%a, %p : !matrix, !vector) outs(%zeros : !vector) -> !vector
    %pap = func.call @dot(%p, %ap) : (!vector, !vector) -> f64
    %alpha = arith.divf %rr, %pap : f64
    %minus_alpha = arith.negf %alpha : f64
    %next_x = func.call @add_scaled(%x, %alpha, %p) : (!vector, f64, !vector) -> !vector
    %next_r = func.call @add_scaled(%r, %minus_alpha, %ap) : (!vector, f64, !vector) -> !vector
    %next_rr = func.call @dot(%next_r, %next_r) : (!vector, !vector) -> f64
    %beta = arith.divf %next_rr, %rr : f64
    %next_p = func.call @add_scaled(%next_r, %beta, %p) : (!vector, f64, !vector) -> !vector
    %next_step = arith.addi %step, %c1 : index
    scf.yield %next_x, %next_r, %next_p, %next_rr, %next_step
        : !vector, !vector, !vector, f64, index
  }

  %tiny = arith.constant 1.0e-300 : f64
  %scale = arith.maximumf %bb, %tiny : f64
  %ratio = arith.divf %last#3, %scale : f64
  %residual = math.sqrt %ratio : f64
  return %last#0, %last#4, %residual : !vector, index, f64
}

func.func private @zeros_like(%u: !vector) -> !vector {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %n = tensor.dim %u, %c0 : !vector
  %empty = tensor.empty(%n) : !vector
  %zeros = linalg.fill ins(%zero : f64) outs(%empty : !vector) -> !vector
  return %zeros : !vector
}

func.func private @dot(%u: !vector, %v: !vector) -> f64 {
  %zero = arith.constant dense<0.0> : tensor<f64>
  %sum = linalg.dot ins(%u, %v : !vector, !vector) outs(%zero : tensor<f64>) -> tensor<f64>
  %value = tensor.extract %sum[] : tensor<f64>
  return %value : f64
}

// u + factor * v
func.func private @add_scaled(%u: !vector, %factor: f64, %v: !vector) -> !vector {
  %sum = linalg.map ins(%u, %v : !vector, !vector) outs(%u : !vector) (%p: f64, %q: f64, %old: f64) {
    %scaled = arith.mulf %factor, %q : f64
    %new = arith.addf %p, %scaled : f64
    linalg.yield %new : f64
  }
  return %sum : !vector
}
