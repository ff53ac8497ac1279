#q = affine_map<(h, i, j, d) -> (h, i, d)>
#k = affine_map<(h, i, j, d) -> (h floordiv 2, j, d)>
#s = affine_map<(h, i, j, d) -> (h, i, j)>
#each = affine_map<(h, i, j) -> (h, i, j)>
!q = tensor<4x21x32xf16>
!k = tensor<2x70x32xf16>
!s = tensor<4x21x70xf16>

// All in f16: a scaled query, keys from a slice of a cache, heads grouped by a map, a bias from a
// table, a mask in memory, and a residual as the accumulator.
func.func @halves(%q: !q, %cache: tensor<2x2x80x32xf16>, %table: tensor<9xf16>,
                  %buckets: tensor<21x70xi32>, %seen: tensor<70xi1>) -> !q {
  %zero = arith.constant 0.0 : f16
  %lowest = arith.constant 0xFC00 : f16
  %scale = arith.constant dense<0.25> : !q
  %scaled = arith.mulf %q, %scale : !q
  %k4 = tensor.extract_slice %cache[0, 0, 3, 0] [1, 2, 70, 32] [1, 1, 1, 1] : tensor<2x2x80x32xf16> to !k
  %v4 = tensor.extract_slice %cache[1, 0, 3, 0] [1, 2, 70, 32] [1, 1, 1, 1] : tensor<2x2x80x32xf16> to !k
  %empty = tensor.empty() : !s
  %zeros = linalg.fill ins(%zero : f16) outs(%empty : !s) -> !s
  %dots = linalg.generic {indexing_maps = [#k, #q, #s], iterator_types = ["parallel", "parallel", "parallel", "reduction"]}
      ins(%k4, %scaled : !k, !q) outs(%zeros : !s) {
  ^bb0(%x: f16, %y: f16, %sum: f16):
    %r = math.fma %x, %y, %sum : f16
    linalg.yield %r : f16
  } -> !s
  %scores = linalg.generic {indexing_maps = [#each, affine_map<(h, i, j) -> (i, j)>, affine_map<(h, i, j) -> (j)>, #each],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%dots, %buckets, %seen : !s, tensor<21x70xi32>, tensor<70xi1>) outs(%empty : !s) {
  ^bb0(%x: f16, %bucket: i32, %is_seen: i1, %out: f16):
    %at = arith.index_cast %bucket : i32 to index
    %bias = tensor.extract %table[%at] : tensor<9xf16>
    %y = arith.addf %x, %bias : f16
    %r = arith.select %is_seen, %y, %lowest : f16
    linalg.yield %r : f16
  } -> !s
  %weights = linalg.softmax dimension(2) ins(%scores : !s) outs(%empty : !s) -> !s
  %result = linalg.generic {indexing_maps = [#k, #s, #q], iterator_types = ["parallel", "parallel", "reduction", "parallel"]}
      ins(%v4, %weights : !k, !s) outs(%q : !q) {
  ^bb0(%x: f16, %y: f16, %sum: f16):
    %p = arith.mulf %x, %y : f16
    %r = arith.addf %p, %sum : f16
    linalg.yield %r : f16
  } -> !q
  return %result : !q
}

// One query, as vectors.
func.func @vectors(%q: tensor<48xf32>, %k: tensor<?x48xf32>, %v: tensor<?x20xf32>) -> tensor<20xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %k, %c0 : tensor<?x48xf32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %scores = linalg.matvec ins(%k, %q : tensor<?x48xf32>, tensor<48xf32>) outs(%zeros : tensor<?xf32>) -> tensor<?xf32>
  %weights = linalg.softmax dimension(0) ins(%scores : tensor<?xf32>) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %start = arith.constant dense<0.0> : tensor<20xf32>
  %result = linalg.vecmat ins(%weights, %v : tensor<?xf32>, tensor<?x20xf32>) outs(%start : tensor<20xf32>) -> tensor<20xf32>
  return %result : tensor<20xf32>
}

// The softmax covers keys that the second matmul leaves out.
func.func @fewer_values(%q: tensor<16xf32>, %k: tensor<?x16xf32>, %v: tensor<?x16xf32>) -> tensor<16xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %n = tensor.dim %k, %c0 : tensor<?x16xf32>
  %m = tensor.dim %v, %c0 : tensor<?x16xf32>
  %empty = tensor.empty(%n) : tensor<?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %scores = linalg.matvec ins(%k, %q : tensor<?x16xf32>, tensor<16xf32>) outs(%zeros : tensor<?xf32>) -> tensor<?xf32>
  %weights = linalg.softmax dimension(0) ins(%scores : tensor<?xf32>) outs(%empty : tensor<?xf32>) -> tensor<?xf32>
  %first = tensor.generate %m {
  ^bb0(%j: index):
    %weight = tensor.extract %weights[%j] : tensor<?xf32>
    tensor.yield %weight : f32
  } : tensor<?xf32>
  %start = arith.constant dense<0.0> : tensor<16xf32>
  %result = linalg.vecmat ins(%first, %v : tensor<?xf32>, tensor<?x16xf32>) outs(%start : tensor<16xf32>) -> tensor<16xf32>
  return %result : tensor<16xf32>
}
