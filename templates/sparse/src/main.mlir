// The steady temperature of a square plate that is heated evenly and whose edges are kept at 0:
// Poisson's equation on a grid, with an unknown for each point inside.
#csr = #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32
}>
!matrix = tensor<?x?xf64, #csr>
!vector = tensor<?xf64>

// Defined in solve.mlir.
func.func private @solve(!matrix, !vector, f64, index) -> (!vector, index, f64)

// Four times a point, less its four neighbours. `sparse_tensor.new` would read a matrix from a
// Matrix Market file instead.
func.func private @laplacian(%side: index) -> !matrix {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %downs = arith.constant dense<[-1, 0, 0, 0, 1]> : tensor<5xindex>
  %rights = arith.constant dense<[0, -1, 0, 1, 0]> : tensor<5xindex>
  %weights = arith.constant dense<[-1.0, -1.0, 4.0, -1.0, -1.0]> : tensor<5xf64>
  %n = arith.muli %side, %side : index
  %empty = tensor.empty(%n, %n) : !matrix
  %filled = scf.for %point = %c0 to %n step %c1 iter_args(%rows = %empty) -> !matrix {
    %y, %x = affine.delinearize_index %point into (%side, %side) : index, index
    %row = scf.for %k = %c0 to %c5 step %c1 iter_args(%a = %rows) -> !matrix {
      %down = tensor.extract %downs[%k] : tensor<5xindex>
      %right = tensor.extract %rights[%k] : tensor<5xindex>
      %near_y = arith.addi %y, %down : index
      %near_x = arith.addi %x, %right : index
      %farthest = arith.maxui %near_y, %near_x : index
      %is_inside = arith.cmpi ult, %farthest, %side : index
      %next = scf.if %is_inside -> !matrix {
        %near = affine.linearize_index [%near_y, %near_x] by (%side, %side) : index
        %weight = tensor.extract %weights[%k] : tensor<5xf64>
        %more = tensor.insert %weight into %a[%point, %near] : !matrix
        scf.yield %more : !matrix
      } else {
        scf.yield %a : !matrix
      }
      scf.yield %next : !matrix
    }
    scf.yield %row : !matrix
  }
  %matrix = sparse_tensor.load %filled hasInserts : !matrix
  return %matrix : !matrix
}

func.func @main() {
  %side = arith.constant 63 : index
  %n = arith.constant 3969 : index
  %middle = arith.constant 1984 : index
  %heat = arith.constant 0.000244140625 : f64 // the square of the grid's spacing, 1/64
  %tolerance = arith.constant 1.0e-8 : f64
  %a = func.call @laplacian(%side) : (index) -> !matrix
  %b = tensor.splat %heat[%n] : !vector
  %x, %steps, %residual = func.call @solve(%a, %b, %tolerance, %n)
      : (!matrix, !vector, f64, index) -> (!vector, index, f64)

  %peak = tensor.extract %x[%middle] : !vector
  vector.print str "steps: "
  vector.print %steps : index
  vector.print str "relative residual: "
  vector.print %residual : f64
  vector.print str "temperature in the middle: "
  vector.print %peak : f64
  return
}
