func.func @matmul(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %a, %c0 : tensor<?x?xf32>
  %n = tensor.dim %b, %c1 : tensor<?x?xf32>
  %empty = tensor.empty(%m, %n) : tensor<?x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<?x?xf32>) -> tensor<?x?xf32>
  %c = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>)
      outs(%zeros : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %c : tensor<?x?xf32>
}

func.func @reshaped(%x: tensor<?x?xbf16>) -> (tensor<?xbf16>, tensor<?xbf16>, index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x?xbf16> into tensor<?xbf16>
  %n = tensor.dim %flat, %c0 : tensor<?xbf16>
  %half = arith.divsi %n, %c2 : index
  %front = tensor.extract_slice %flat[0] [%half] [1] : tensor<?xbf16> to tensor<?xbf16>
  %both = tensor.concat dim(0) %flat, %front : (tensor<?xbf16>, tensor<?xbf16>) -> tensor<?xbf16>
  return %flat, %both, %n : tensor<?xbf16>, tensor<?xbf16>, index
}

func.func @axpy(%a: f32, %x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]} ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%xi: f32, %yi: f32):
    %r = math.fma %a, %xi, %yi : f32
    linalg.yield %r : f32
  }
  return
}

func.func @full(%n: i32, %value: f32) -> tensor<?xf32> {
  %size = arith.index_cast %n : i32 to index
  %y = tensor.splat %value[%size] : tensor<?xf32>
  return %y : tensor<?xf32>
}

func.func @first(%x: tensor<?xbf16>, %count: tensor<i64>) -> tensor<?xbf16> {
  %n = tensor.extract %count[] : tensor<i64>
  %size = arith.index_cast %n : i64 to index
  %y = tensor.extract_slice %x[0] [%size] [1] : tensor<?xbf16> to tensor<?xbf16>
  return %y : tensor<?xbf16>
}

func.func @peek(%address: !llvm.ptr) -> i32 {
  %value = llvm.load %address : !llvm.ptr -> i32
  return %value : i32
}
