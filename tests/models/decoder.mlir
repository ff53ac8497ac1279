#map = affine_map<(d0, d1, d2) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map3 = affine_map<()[s0] -> (s0 * 6)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map7 = affine_map<(d0) -> (d0)>
#map8 = affine_map<(d0, d1) -> (0, d1)>
#map9 = affine_map<(d0, d1) -> (d0, 0)>
#map10 = affine_map<(d0, d1, d2, d3) -> (d0, d1, 0, d3)>
#map11 = affine_map<()[s0] -> (s0 * 2)>
#map12 = affine_map<(d0, d1, d2, d3) -> (d0, 0, d2, d3)>
#map13 = affine_map<(d0, d1, d2, d3) -> ()>
#map14 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map15 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
#map16 = affine_map<(d0, d1, d2) -> (d2)>
#map17 = affine_map<(d0, d1) -> (d0)>
module {
  func.func @decoder(%arg0: tensor<?x6xi64>, %arg1: tensor<?x6xi1>) -> (tensor<?x6x20xf32>, tensor<?xi64>) {
    %c0_i64 = arith.constant 0 : i64
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c6 = arith.constant 6 : index
    %c20 = arith.constant 20 : index
    %c2 = arith.constant 2 : index
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant 0xFF800000 : f32
    %cst_2 = arith.constant 1.000000e+00 : f32
    %cst_3 = arith.constant 5.000000e-01 : f32
    %cst_4 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_5 = arith.constant dense<true> : tensor<6x6xi1>
    %cst_6 = arith.constant dense_resource<torch_tensor_20_12_torch.float32> : tensor<20x12xf32>
    %cst_7 = arith.constant dense_resource<torch_tensor_12_8_torch.float32> : tensor<12x8xf32>
    %cst_8 = arith.constant 9.9999999999999995E-7 : f64
    %cst_9 = arith.constant dense_resource<torch_tensor_8_torch.float32> : tensor<8xf32>
    %cst_10 = arith.constant dense_resource<torch_tensor_6_4_torch.float32> : tensor<6x4xf32>
    %cst_11 = arith.constant dense_resource<torch_tensor_24_8_torch.float32> : tensor<24x8xf32>
    %cst_12 = arith.constant 1.000000e-05 : f64
    %cst_13 = arith.constant dense_resource<torch_tensor_20_8_torch.float32> : tensor<20x8xf32>
    %cst_14 = arith.constant 8.000000e+00 : f64
    %cst_15 = arith.constant 8.000000e+00 : f32
    %cst_16 = arith.constant 2.000000e+00 : f32
    %cst_17 = arith.constant 1.41421354 : f32
    %dim = tensor.dim %arg1, %c0 : tensor<?x6xi1>
    %0 = arith.index_cast %dim : index to i64
    %dim_18 = tensor.dim %arg0, %c0 : tensor<?x6xi64>
    %1 = tensor.empty(%dim_18) : tensor<?x6x8xf32>
    %2 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<?x6xi64>) outs(%1 : tensor<?x6x8xf32>) {
    ^bb0(%in: i64, %out: f32):
      %114 = arith.index_cast %in : i64 to index
      %115 = linalg.index 2 : index
      %116 = arith.cmpi slt, %114, %c20 : index
      cf.assert %116, "index must be smaller than dim size"
      %117 = arith.cmpi sge, %in, %c0_i64 : i64
      cf.assert %117, "index must be larger or equal to 0"
      %extracted = tensor.extract %cst_13[%114, %115] : tensor<20x8xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x6x8xf32>
    %3 = tensor.empty(%dim_18) : tensor<?x6x8xf64>
    %4 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2 : tensor<?x6x8xf32>) outs(%3 : tensor<?x6x8xf64>) {
    ^bb0(%in: f32, %out: f64):
      %114 = arith.extf %in : f32 to f64
      linalg.yield %114 : f64
    } -> tensor<?x6x8xf64>
    %5 = tensor.empty(%dim_18) : tensor<?x6x1xf64>
    %6 = linalg.fill ins(%cst : f64) outs(%5 : tensor<?x6x1xf64>) -> tensor<?x6x1xf64>
    %7 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%4 : tensor<?x6x8xf64>) outs(%6 : tensor<?x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %114 = arith.addf %in, %out : f64
      linalg.yield %114 : f64
    } -> tensor<?x6x1xf64>
    %8 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%7 : tensor<?x6x1xf64>) outs(%5 : tensor<?x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %114 = arith.divf %in, %cst_14 : f64
      linalg.yield %114 : f64
    } -> tensor<?x6x1xf64>
    %9 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4, %8 : tensor<?x6x8xf64>, tensor<?x6x1xf64>) outs(%3 : tensor<?x6x8xf64>) {
    ^bb0(%in: f64, %in_55: f64, %out: f64):
      %114 = arith.subf %in, %in_55 : f64
      linalg.yield %114 : f64
    } -> tensor<?x6x8xf64>
    %10 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9, %9 : tensor<?x6x8xf64>, tensor<?x6x8xf64>) outs(%3 : tensor<?x6x8xf64>) {
    ^bb0(%in: f64, %in_55: f64, %out: f64):
      %114 = arith.mulf %in, %in_55 : f64
      linalg.yield %114 : f64
    } -> tensor<?x6x8xf64>
    %11 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%10 : tensor<?x6x8xf64>) outs(%6 : tensor<?x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %114 = arith.addf %in, %out : f64
      linalg.yield %114 : f64
    } -> tensor<?x6x1xf64>
    %12 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11 : tensor<?x6x1xf64>) outs(%5 : tensor<?x6x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %114 = arith.divf %in, %cst_14 : f64
      linalg.yield %114 : f64
    } -> tensor<?x6x1xf64>
    %13 = tensor.empty(%dim_18) : tensor<?x6x1xf32>
    %14 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%12 : tensor<?x6x1xf64>) outs(%13 : tensor<?x6x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %114 = arith.truncf %in : f64 to f32
      linalg.yield %114 : f32
    } -> tensor<?x6x1xf32>
    %15 = linalg.fill ins(%cst_0 : f32) outs(%13 : tensor<?x6x1xf32>) -> tensor<?x6x1xf32>
    %16 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<?x6x8xf32>) outs(%15 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.addf %in, %out : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x1xf32>
    %17 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%16 : tensor<?x6x1xf32>) outs(%13 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.divf %in, %cst_15 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x1xf32>
    %18 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%14 : tensor<?x6x1xf32>) outs(%13 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.truncf %cst_12 : f64 to f32
      %115 = arith.addf %in, %114 : f32
      linalg.yield %115 : f32
    } -> tensor<?x6x1xf32>
    %19 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%18 : tensor<?x6x1xf32>) outs(%13 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = math.rsqrt %in : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x1xf32>
    %20 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %17 : tensor<?x6x8xf32>, tensor<?x6x1xf32>) outs(%1 : tensor<?x6x8xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.subf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x8xf32>
    %21 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%20, %19 : tensor<?x6x8xf32>, tensor<?x6x1xf32>) outs(%1 : tensor<?x6x8xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x8xf32>
    %22 = tensor.empty() : tensor<8x24xf32>
    %transposed = linalg.transpose ins(%cst_11 : tensor<24x8xf32>) outs(%22 : tensor<8x24xf32>) permutation = [1, 0] 
    %collapsed = tensor.collapse_shape %21 [[0, 1], [2]] : tensor<?x6x8xf32> into tensor<?x8xf32>
    %23 = affine.apply #map3()[%dim_18]
    %24 = tensor.empty(%23) : tensor<?x24xf32>
    %25 = linalg.fill ins(%cst_0 : f32) outs(%24 : tensor<?x24xf32>) -> tensor<?x24xf32>
    %26 = linalg.matmul ins(%collapsed, %transposed : tensor<?x8xf32>, tensor<8x24xf32>) outs(%25 : tensor<?x24xf32>) -> tensor<?x24xf32>
    %27 = arith.divsi %23, %c6 : index
    %expanded = tensor.expand_shape %26 [[0, 1], [2]] output_shape [%27, 6, 24] : tensor<?x24xf32> into tensor<?x6x24xf32>
    %extracted_slice = tensor.extract_slice %expanded[0, 0, 0] [%27, 6, 8] [1, 1, 1] : tensor<?x6x24xf32> to tensor<?x6x8xf32>
    %extracted_slice_19 = tensor.extract_slice %expanded[0, 0, 8] [%27, 6, 8] [1, 1, 1] : tensor<?x6x24xf32> to tensor<?x6x8xf32>
    %extracted_slice_20 = tensor.extract_slice %expanded[0, 0, 16] [%27, 6, 8] [1, 1, 1] : tensor<?x6x24xf32> to tensor<?x6x8xf32>
    %expanded_21 = tensor.expand_shape %extracted_slice [[0], [1], [2, 3]] output_shape [%27, 6, 2, 4] : tensor<?x6x8xf32> into tensor<?x6x2x4xf32>
    %28 = tensor.empty(%27) : tensor<?x2x6x4xf32>
    %transposed_22 = linalg.transpose ins(%expanded_21 : tensor<?x6x2x4xf32>) outs(%28 : tensor<?x2x6x4xf32>) permutation = [0, 2, 1, 3] 
    %expanded_23 = tensor.expand_shape %extracted_slice_19 [[0], [1], [2, 3]] output_shape [%27, 6, 2, 4] : tensor<?x6x8xf32> into tensor<?x6x2x4xf32>
    %transposed_24 = linalg.transpose ins(%expanded_23 : tensor<?x6x2x4xf32>) outs(%28 : tensor<?x2x6x4xf32>) permutation = [0, 2, 1, 3] 
    %expanded_25 = tensor.expand_shape %extracted_slice_20 [[0], [1], [2, 3]] output_shape [%27, 6, 2, 4] : tensor<?x6x8xf32> into tensor<?x6x2x4xf32>
    %transposed_26 = linalg.transpose ins(%expanded_25 : tensor<?x6x2x4xf32>) outs(%28 : tensor<?x2x6x4xf32>) permutation = [0, 2, 1, 3] 
    %29 = tensor.empty() : tensor<6x4xf32>
    %30 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%cst_10 : tensor<6x4xf32>) outs(%29 : tensor<6x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = math.cos %in : f32
      linalg.yield %114 : f32
    } -> tensor<6x4xf32>
    %31 = linalg.generic {indexing_maps = [#map5, #map6, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_22, %30 : tensor<?x2x6x4xf32>, tensor<6x4xf32>) outs(%28 : tensor<?x2x6x4xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x4xf32>
    %extracted_slice_27 = tensor.extract_slice %transposed_22[0, 0, 0, 2] [%27, 2, 6, 2] [1, 1, 1, 1] : tensor<?x2x6x4xf32> to tensor<?x2x6x2xf32>
    %32 = tensor.empty(%27) : tensor<?x2x6x2xf32>
    %33 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_27 : tensor<?x2x6x2xf32>) outs(%32 : tensor<?x2x6x2xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.negf %in : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x2xf32>
    %extracted_slice_28 = tensor.extract_slice %transposed_22[0, 0, 0, 0] [%27, 2, 6, 2] [1, 1, 1, 1] : tensor<?x2x6x4xf32> to tensor<?x2x6x2xf32>
    %concat = tensor.concat dim(3) %33, %extracted_slice_28 : (tensor<?x2x6x2xf32>, tensor<?x2x6x2xf32>) -> tensor<?x2x6x4xf32>
    %34 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%cst_10 : tensor<6x4xf32>) outs(%29 : tensor<6x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = math.sin %in : f32
      linalg.yield %114 : f32
    } -> tensor<6x4xf32>
    %dim_29 = tensor.dim %33, %c0 : tensor<?x2x6x2xf32>
    %35 = tensor.empty(%dim_29) : tensor<?x2x6x4xf32>
    %36 = linalg.generic {indexing_maps = [#map5, #map6, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat, %34 : tensor<?x2x6x4xf32>, tensor<6x4xf32>) outs(%35 : tensor<?x2x6x4xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x4xf32>
    %37 = arith.cmpi eq, %27, %dim_29 : index
    cf.assert %37, "mismatched size for broadcast"
    %38 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%31, %36 : tensor<?x2x6x4xf32>, tensor<?x2x6x4xf32>) outs(%28 : tensor<?x2x6x4xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.addf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x4xf32>
    %39 = linalg.generic {indexing_maps = [#map5, #map6, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_24, %30 : tensor<?x2x6x4xf32>, tensor<6x4xf32>) outs(%28 : tensor<?x2x6x4xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x4xf32>
    %extracted_slice_30 = tensor.extract_slice %transposed_24[0, 0, 0, 2] [%27, 2, 6, 2] [1, 1, 1, 1] : tensor<?x2x6x4xf32> to tensor<?x2x6x2xf32>
    %40 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%extracted_slice_30 : tensor<?x2x6x2xf32>) outs(%32 : tensor<?x2x6x2xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.negf %in : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x2xf32>
    %extracted_slice_31 = tensor.extract_slice %transposed_24[0, 0, 0, 0] [%27, 2, 6, 2] [1, 1, 1, 1] : tensor<?x2x6x4xf32> to tensor<?x2x6x2xf32>
    %concat_32 = tensor.concat dim(3) %40, %extracted_slice_31 : (tensor<?x2x6x2xf32>, tensor<?x2x6x2xf32>) -> tensor<?x2x6x4xf32>
    %dim_33 = tensor.dim %40, %c0 : tensor<?x2x6x2xf32>
    %41 = tensor.empty(%dim_33) : tensor<?x2x6x4xf32>
    %42 = linalg.generic {indexing_maps = [#map5, #map6, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%concat_32, %34 : tensor<?x2x6x4xf32>, tensor<6x4xf32>) outs(%41 : tensor<?x2x6x4xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x4xf32>
    %43 = arith.cmpi eq, %27, %dim_33 : index
    cf.assert %43, "mismatched size for broadcast"
    %44 = linalg.generic {indexing_maps = [#map5, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%39, %42 : tensor<?x2x6x4xf32>, tensor<?x2x6x4xf32>) outs(%28 : tensor<?x2x6x4xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.addf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x4xf32>
    %45 = tensor.empty() : tensor<6xi64>
    %46 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel"]} outs(%45 : tensor<6xi64>) {
    ^bb0(%out: i64):
      %114 = linalg.index 0 : index
      %115 = arith.index_cast %114 : index to i64
      linalg.yield %115 : i64
    } -> tensor<6xi64>
    %expanded_34 = tensor.expand_shape %46 [[0, 1]] output_shape [1, 6] : tensor<6xi64> into tensor<1x6xi64>
    %expanded_35 = tensor.expand_shape %46 [[0, 1]] output_shape [6, 1] : tensor<6xi64> into tensor<6x1xi64>
    %47 = tensor.empty() : tensor<6x6xi64>
    %48 = linalg.generic {indexing_maps = [#map8, #map9, #map4], iterator_types = ["parallel", "parallel"]} ins(%expanded_34, %expanded_35 : tensor<1x6xi64>, tensor<6x1xi64>) outs(%47 : tensor<6x6xi64>) {
    ^bb0(%in: i64, %in_55: i64, %out: i64):
      %114 = arith.subi %in, %in_55 : i64
      linalg.yield %114 : i64
    } -> tensor<6x6xi64>
    %49 = tensor.empty() : tensor<6x6xi1>
    %50 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%48 : tensor<6x6xi64>) outs(%49 : tensor<6x6xi1>) {
    ^bb0(%in: i64, %out: i1):
      %114 = arith.cmpi sle, %in, %c0_i64 : i64
      linalg.yield %114 : i1
    } -> tensor<6x6xi1>
    %51 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%50, %cst_5 : tensor<6x6xi1>, tensor<6x6xi1>) outs(%49 : tensor<6x6xi1>) {
    ^bb0(%in: i1, %in_55: i1, %out: i1):
      %114 = arith.andi %in, %in_55 : i1
      linalg.yield %114 : i1
    } -> tensor<6x6xi1>
    %expanded_36 = tensor.expand_shape %arg1 [[0], [1, 2, 3]] output_shape [%dim, 1, 1, 6] : tensor<?x6xi1> into tensor<?x1x1x6xi1>
    %52 = tensor.empty(%dim) : tensor<?x1x6x6xi1>
    %53 = linalg.generic {indexing_maps = [#map6, #map10, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%51, %expanded_36 : tensor<6x6xi1>, tensor<?x1x1x6xi1>) outs(%52 : tensor<?x1x6x6xi1>) {
    ^bb0(%in: i1, %in_55: i1, %out: i1):
      %114 = arith.andi %in, %in_55 : i1
      linalg.yield %114 : i1
    } -> tensor<?x1x6x6xi1>
    %54 = tensor.empty(%27) : tensor<?x2x4x6xf32>
    %transposed_37 = linalg.transpose ins(%44 : tensor<?x2x6x4xf32>) outs(%54 : tensor<?x2x4x6xf32>) permutation = [0, 1, 3, 2] 
    %55 = arith.cmpi sge, %0, %c0_i64 : i64
    cf.assert %55, "unimplemented: dynamic negative broadcast sizes"
    %56 = tensor.empty(%dim) : tensor<?x2x6x4xf32>
    %57 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%56 : tensor<?x2x6x4xf32>) {
    ^bb0(%out: f32):
      %114 = linalg.index 0 : index
      %115 = linalg.index 1 : index
      %116 = linalg.index 2 : index
      %117 = linalg.index 3 : index
      %118 = arith.cmpi eq, %27, %c1 : index
      %119 = arith.select %118, %c0, %114 : index
      %extracted = tensor.extract %38[%119, %115, %116, %117] : tensor<?x2x6x4xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x2x6x4xf32>
    %collapsed_38 = tensor.collapse_shape %57 [[0, 1], [2], [3]] : tensor<?x2x6x4xf32> into tensor<?x6x4xf32>
    cf.assert %55, "unimplemented: dynamic negative broadcast sizes"
    %58 = tensor.empty(%dim) : tensor<?x2x4x6xf32>
    %59 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%58 : tensor<?x2x4x6xf32>) {
    ^bb0(%out: f32):
      %114 = linalg.index 0 : index
      %115 = linalg.index 1 : index
      %116 = linalg.index 2 : index
      %117 = linalg.index 3 : index
      %118 = arith.cmpi eq, %27, %c1 : index
      %119 = arith.select %118, %c0, %114 : index
      %extracted = tensor.extract %transposed_37[%119, %115, %116, %117] : tensor<?x2x4x6xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x2x4x6xf32>
    %collapsed_39 = tensor.collapse_shape %59 [[0, 1], [2], [3]] : tensor<?x2x4x6xf32> into tensor<?x4x6xf32>
    %60 = affine.apply #map11()[%dim]
    %61 = tensor.empty(%60) : tensor<?x6x6xf32>
    %62 = linalg.fill ins(%cst_0 : f32) outs(%61 : tensor<?x6x6xf32>) -> tensor<?x6x6xf32>
    %63 = linalg.batch_matmul ins(%collapsed_38, %collapsed_39 : tensor<?x6x4xf32>, tensor<?x4x6xf32>) outs(%62 : tensor<?x6x6xf32>) -> tensor<?x6x6xf32>
    %64 = arith.divsi %60, %c2 : index
    %expanded_40 = tensor.expand_shape %63 [[0, 1], [2], [3]] output_shape [%64, 2, 6, 6] : tensor<?x6x6xf32> into tensor<?x2x6x6xf32>
    %65 = tensor.empty(%64) : tensor<?x2x6x6xf32>
    %66 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_40 : tensor<?x2x6x6xf32>) outs(%65 : tensor<?x2x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.divf %in, %cst_16 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x6xf32>
    %67 = arith.cmpi eq, %dim, %64 : index
    cf.assert %67, "mismatched size for broadcast"
    %68 = tensor.empty(%dim) : tensor<?x2x6x6xf32>
    %69 = linalg.generic {indexing_maps = [#map12, #map5, #map13, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%53, %66, %cst_4 : tensor<?x1x6x6xi1>, tensor<?x2x6x6xf32>, tensor<f32>) outs(%68 : tensor<?x2x6x6xf32>) {
    ^bb0(%in: i1, %in_55: f32, %in_56: f32, %out: f32):
      %114 = arith.select %in, %in_55, %in_56 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x6xf32>
    %70 = tensor.empty(%dim) : tensor<?x2x6xi64>
    %71 = linalg.fill ins(%c0_i64 : i64) outs(%70 : tensor<?x2x6xi64>) -> tensor<?x2x6xi64>
    %72 = tensor.empty(%dim) : tensor<?x2x6xf32>
    %73 = linalg.fill ins(%cst_1 : f32) outs(%72 : tensor<?x2x6xf32>) -> tensor<?x2x6xf32>
    %74:2 = linalg.generic {indexing_maps = [#map5, #map14, #map14], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%69 : tensor<?x2x6x6xf32>) outs(%73, %71 : tensor<?x2x6xf32>, tensor<?x2x6xi64>) {
    ^bb0(%in: f32, %out: f32, %out_55: i64):
      %114 = linalg.index 3 : index
      %115 = arith.index_cast %114 : index to i64
      %116 = arith.maximumf %in, %out : f32
      %117 = arith.cmpf ogt, %in, %out : f32
      %118 = arith.select %117, %115, %out_55 : i64
      linalg.yield %116, %118 : f32, i64
    } -> (tensor<?x2x6xf32>, tensor<?x2x6xi64>)
    %expanded_41 = tensor.expand_shape %74#0 [[0], [1], [2, 3]] output_shape [%dim, 2, 6, 1] : tensor<?x2x6xf32> into tensor<?x2x6x1xf32>
    %75 = linalg.generic {indexing_maps = [#map5, #map15, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%69, %expanded_41 : tensor<?x2x6x6xf32>, tensor<?x2x6x1xf32>) outs(%68 : tensor<?x2x6x6xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.subf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x6xf32>
    %76 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%75 : tensor<?x2x6x6xf32>) outs(%68 : tensor<?x2x6x6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = math.exp %in : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x6xf32>
    %77 = tensor.empty(%dim) : tensor<?x2x6x1xf32>
    %78 = linalg.fill ins(%cst_0 : f32) outs(%77 : tensor<?x2x6x1xf32>) -> tensor<?x2x6x1xf32>
    %79 = linalg.generic {indexing_maps = [#map5, #map15], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%76 : tensor<?x2x6x6xf32>) outs(%78 : tensor<?x2x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.addf %in, %out : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x1xf32>
    %80 = linalg.generic {indexing_maps = [#map5, #map15, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%76, %79 : tensor<?x2x6x6xf32>, tensor<?x2x6x1xf32>) outs(%68 : tensor<?x2x6x6xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.divf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x2x6x6xf32>
    cf.assert %55, "unimplemented: dynamic negative broadcast sizes"
    %81 = tensor.empty(%dim) : tensor<?x2x6x6xf32>
    %82 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%81 : tensor<?x2x6x6xf32>) {
    ^bb0(%out: f32):
      %114 = linalg.index 0 : index
      %115 = linalg.index 1 : index
      %116 = linalg.index 2 : index
      %117 = linalg.index 3 : index
      %118 = arith.cmpi eq, %dim, %c1 : index
      %119 = arith.select %118, %c0, %114 : index
      %extracted = tensor.extract %80[%119, %115, %116, %117] : tensor<?x2x6x6xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x2x6x6xf32>
    %collapsed_42 = tensor.collapse_shape %82 [[0, 1], [2], [3]] : tensor<?x2x6x6xf32> into tensor<?x6x6xf32>
    cf.assert %55, "unimplemented: dynamic negative broadcast sizes"
    %83 = linalg.generic {indexing_maps = [#map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} outs(%56 : tensor<?x2x6x4xf32>) {
    ^bb0(%out: f32):
      %114 = linalg.index 0 : index
      %115 = linalg.index 1 : index
      %116 = linalg.index 2 : index
      %117 = linalg.index 3 : index
      %118 = arith.cmpi eq, %27, %c1 : index
      %119 = arith.select %118, %c0, %114 : index
      %extracted = tensor.extract %transposed_26[%119, %115, %116, %117] : tensor<?x2x6x4xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x2x6x4xf32>
    %collapsed_43 = tensor.collapse_shape %83 [[0, 1], [2], [3]] : tensor<?x2x6x4xf32> into tensor<?x6x4xf32>
    %84 = tensor.empty(%60) : tensor<?x6x4xf32>
    %85 = linalg.fill ins(%cst_0 : f32) outs(%84 : tensor<?x6x4xf32>) -> tensor<?x6x4xf32>
    %86 = linalg.batch_matmul ins(%collapsed_42, %collapsed_43 : tensor<?x6x6xf32>, tensor<?x6x4xf32>) outs(%85 : tensor<?x6x4xf32>) -> tensor<?x6x4xf32>
    %expanded_44 = tensor.expand_shape %86 [[0, 1], [2], [3]] output_shape [%64, 2, 6, 4] : tensor<?x6x4xf32> into tensor<?x2x6x4xf32>
    %87 = tensor.empty(%64) : tensor<?x6x2x4xf32>
    %transposed_45 = linalg.transpose ins(%expanded_44 : tensor<?x2x6x4xf32>) outs(%87 : tensor<?x6x2x4xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_46 = tensor.collapse_shape %transposed_45 [[0], [1], [2, 3]] : tensor<?x6x2x4xf32> into tensor<?x6x8xf32>
    %88 = arith.cmpi eq, %dim_18, %64 : index
    cf.assert %88, "mismatched size for broadcast"
    %89 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%2, %collapsed_46 : tensor<?x6x8xf32>, tensor<?x6x8xf32>) outs(%1 : tensor<?x6x8xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.addf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x8xf32>
    %90 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%89, %89 : tensor<?x6x8xf32>, tensor<?x6x8xf32>) outs(%1 : tensor<?x6x8xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x8xf32>
    %91 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "parallel", "reduction"]} ins(%90 : tensor<?x6x8xf32>) outs(%15 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.addf %in, %out : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x1xf32>
    %92 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%91 : tensor<?x6x1xf32>) outs(%13 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.divf %in, %cst_15 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x1xf32>
    %93 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%92 : tensor<?x6x1xf32>) outs(%13 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.truncf %cst_8 : f64 to f32
      %115 = arith.addf %in, %114 : f32
      linalg.yield %115 : f32
    } -> tensor<?x6x1xf32>
    %94 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%93 : tensor<?x6x1xf32>) outs(%13 : tensor<?x6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = math.rsqrt %in : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x1xf32>
    %95 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%89, %94 : tensor<?x6x8xf32>, tensor<?x6x1xf32>) outs(%1 : tensor<?x6x8xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x8xf32>
    %96 = linalg.generic {indexing_maps = [#map1, #map16, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%95, %cst_9 : tensor<?x6x8xf32>, tensor<8xf32>) outs(%1 : tensor<?x6x8xf32>) {
    ^bb0(%in: f32, %in_55: f32, %out: f32):
      %114 = arith.mulf %in, %in_55 : f32
      linalg.yield %114 : f32
    } -> tensor<?x6x8xf32>
    %97 = tensor.empty() : tensor<8x12xf32>
    %transposed_47 = linalg.transpose ins(%cst_7 : tensor<12x8xf32>) outs(%97 : tensor<8x12xf32>) permutation = [1, 0] 
    %collapsed_48 = tensor.collapse_shape %96 [[0, 1], [2]] : tensor<?x6x8xf32> into tensor<?x8xf32>
    %98 = tensor.empty(%23) : tensor<?x12xf32>
    %99 = linalg.fill ins(%cst_0 : f32) outs(%98 : tensor<?x12xf32>) -> tensor<?x12xf32>
    %100 = linalg.matmul ins(%collapsed_48, %transposed_47 : tensor<?x8xf32>, tensor<8x12xf32>) outs(%99 : tensor<?x12xf32>) -> tensor<?x12xf32>
    %expanded_49 = tensor.expand_shape %100 [[0, 1], [2]] output_shape [%27, 6, 12] : tensor<?x12xf32> into tensor<?x6x12xf32>
    %101 = tensor.empty(%27) : tensor<?x6x12xf32>
    %102 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_49 : tensor<?x6x12xf32>) outs(%101 : tensor<?x6x12xf32>) {
    ^bb0(%in: f32, %out: f32):
      %114 = arith.divf %in, %cst_17 : f32
      %115 = math.erf %114 : f32
      %116 = arith.addf %115, %cst_2 : f32
      %117 = arith.mulf %116, %cst_3 : f32
      %118 = arith.mulf %in, %117 : f32
      linalg.yield %118 : f32
    } -> tensor<?x6x12xf32>
    %103 = tensor.empty() : tensor<12x20xf32>
    %transposed_50 = linalg.transpose ins(%cst_6 : tensor<20x12xf32>) outs(%103 : tensor<12x20xf32>) permutation = [1, 0] 
    %collapsed_51 = tensor.collapse_shape %102 [[0, 1], [2]] : tensor<?x6x12xf32> into tensor<?x12xf32>
    %104 = affine.apply #map3()[%27]
    %105 = tensor.empty(%104) : tensor<?x20xf32>
    %106 = linalg.fill ins(%cst_0 : f32) outs(%105 : tensor<?x20xf32>) -> tensor<?x20xf32>
    %107 = linalg.matmul ins(%collapsed_51, %transposed_50 : tensor<?x12xf32>, tensor<12x20xf32>) outs(%106 : tensor<?x20xf32>) -> tensor<?x20xf32>
    %108 = arith.divsi %104, %c6 : index
    %expanded_52 = tensor.expand_shape %107 [[0, 1], [2]] output_shape [%108, 6, 20] : tensor<?x20xf32> into tensor<?x6x20xf32>
    %extracted_slice_53 = tensor.extract_slice %expanded_52[0, 5, 0] [%108, 1, 20] [1, 1, 1] : tensor<?x6x20xf32> to tensor<?x1x20xf32>
    %collapsed_54 = tensor.collapse_shape %extracted_slice_53 [[0, 1], [2]] : tensor<?x1x20xf32> into tensor<?x20xf32>
    %109 = tensor.empty(%108) : tensor<?xi64>
    %110 = linalg.fill ins(%c0_i64 : i64) outs(%109 : tensor<?xi64>) -> tensor<?xi64>
    %111 = tensor.empty(%108) : tensor<?xf32>
    %112 = linalg.fill ins(%cst_1 : f32) outs(%111 : tensor<?xf32>) -> tensor<?xf32>
    %113:2 = linalg.generic {indexing_maps = [#map4, #map17, #map17], iterator_types = ["parallel", "reduction"]} ins(%collapsed_54 : tensor<?x20xf32>) outs(%112, %110 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_55: i64):
      %114 = linalg.index 1 : index
      %115 = arith.index_cast %114 : index to i64
      %116 = arith.maximumf %in, %out : f32
      %117 = arith.cmpf ogt, %in, %out : f32
      %118 = arith.select %117, %115, %out_55 : i64
      linalg.yield %116, %118 : f32, i64
    } -> (tensor<?xf32>, tensor<?xi64>)
    return %expanded_52, %113#1 : tensor<?x6x20xf32>, tensor<?xi64>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_20_12_torch.float32: "0x04000000384FC83DD3FE6A3F0020D53CE9BD2D3F153D623F0566213D5BCC4D3F0206B73E30C755BEADC5073E436A3B3C48EAEDBD4F8DCBBD9BAB933DFE4C5E3E9E87E2BEB5CE99BB88DC42BFFD86053E37A49F3EC7E3A73D585B123E8306973E0D44AABE39C9F4BDC9CB823ECB3D003F23334A3E0C62A33F401B3BBDBFE9FF3E2224223FF6FA88BD220DD2BE885F17BFF12BA63D0C1E0E3F1F180B3E2F01B13D522842BEA59F8F3E75B188BF41F3ED3D2569663C4F672FBFFF3C8B3FC29631BF31EC09BFE2B519BF88200E3F8859E3BE112DAB3E1167963E85F3043EBF5E27BF01B39CBEA228563F713725BF57E7D4BEF423A6BDF919CF3EDAD6003E9BF6BD3E199D08BFE1DCF13EDFAB913EB11A4CBFF91B453FA6B6923F7CC1C4BE35F4E33CBEDE323F48993DBFBEB37EBF440226BF4A2B91BECA1494BE1B7B9B3E997D093E767F1FBFD03F913EE6E16F3F1339193F38B9FD3E2F4C253C44CFFB3E7B54F7BE7F42C03E4DAF32BD85C1103FEF986E3E2E810BBF9610833DAEEE1B3FBC8A10BFCB238FBEC1C7C4BE54713FBFAD15F63EC2CE273FA2CFCC3E5A64F83DDC1ED5BC1C20F53D4047BBBE11D3E43EB1D2053F2CBBEE3E39EC87BE7592203D72C2A9BD05F0643F4802B83DB3E770BFEF084C3E1AEE703FAD67AF3E9525E13EFBB4933C7E567CBF87B667BF377B1FBF42E081BD1FB81E3E727DB03E84502EBE51F9F43E3B3B0FBE6D59B4BE3105DA3E1119EABE54A9AEBFAAAC07BFB8D6403DA221C5BFCCDA36BEBF072ABE1C9636BFACC23DBFD0C76CBEC20E8CBE0245213F0DEE3F3E79594ABF70CADABE2884B43E5EAF723F43E3453EB7151F3E232D6E3F77B939BC7B421EBE56E534BF065583BE08708B3F9FFB35BF6C5DB73B134434BF268F833DD93CE33E357FF9BD0AF8BA3E3989B83E70E0643E04AE5B3FE661C73EA9231CBE744AAEBEFF65D8BEE6A4733EDEBE25BEACAAAE3F53D56B3F2EACDBBDE48328BEB557583FEF1171BFB33167BECF64F33E3A7FE9BE0F2374BEC6C833BEBF2AA93ED9D38C3D67DE4D3E8464983E0441753C08270E3F0C9DBABED4D237BF897063BF407D4FBF99EE8CBE94D8033FC558B23D5A3A99BE07F108BF0D6587BE5CAD4EBE5BAA90BE9D5D37BF159D73BE8431023FCB2C8BBF1F62F6BD2CC487BFD570BB3D775BBFBEE87B85BFF33C4E3DBDA0683F86025F3D95B5143FE67012BDF8158ABFA7207B3EB52856BE99253BBF0EEBC83EFFDE123E3F8186BECC39DE3E1C40DFBEFBB7A43E04C2F0BE42B1883E4FE50CBFB89D3E3F9834023E7468373FD28BD2BEB1C373BE46F4D63E1099AFBF9A8C08BF243F043FCF226E3EA190FA3EFB981EBE4362903E",
      torch_tensor_12_8_torch.float32: "0x0400000050A2AC3EF2B8003FDA69BCBE01D6D1BCE38E9F3CF046183F23E7B53E49111CBFA14B6A3E2BBEBE3E70EC873F5CEE56BF624E89BEE8AB2A3FF2722DBFED8719BF805F843E375B023FA52EABBEC6458A3E3F866F3D5E66423F620647BAD980FD3EBB32E7BEE250BDBDFC0C46BD4ACE113F8561943EE572C0BE7095AE3E1748C53E83A664BD51EC03BE5C74C6BD83F558BFD945C13D3235F03D4793DDBEF510BE3E61BD2FBF9B438DBEEA4F73BEB9667E3F10B24CBF8908903EFE2EF13E3F65413E7C45173FB55900BFC2EF91BF2D4EC43EE61019BFE21D27BE6DE416BF23B3063F7C7ADD3E1856B8BE3E4BE73E3660783DF2BB8EBDBC2DEB3C879DCFBDFC709D3EE0E51E3E5CED32BEFDCC003FAA899CBEF7E8123EC024583E8D493D3F9B6481BE531D5F3F9664B43DE2A1C6BD2D27ACBE5317963E5370C83C12430DBF9B5E10BF82368EBEBB0EADBE078F0B3FA411303FEC59DE3E973A373E0A425BBECA29DF3C297CE23ED961883FC3B3E93E2E920FBE2FC09B3C201077BE464BC8BEEFA9BCBD",
      torch_tensor_8_torch.float32: "0x0400000047FAD73E851E553E2998DF3E6F5A2CBE1102D43EFAD007BF82EB913E21137BBE",
      torch_tensor_6_4_torch.float32: "0x04000000000000000000000000000000000000000000803F0AD7233C0000803F0AD7233C000000400AD7A33C000000400AD7A33C000040408FC2F53C000040408FC2F53C000080400AD7233D000080400AD7233D0000A040CDCC4C3D0000A040CDCC4C3D",
      torch_tensor_24_8_torch.float32: "0x04000000FC49E63EDF57F2BD671DA1BE3D11ED3D253DB33E76E5A93E067A7C3FFF2FD63D30A897BEB00081BD1E7A14BDB5B15E3DE3FC75BC2124B23D6ADE55BF9062D43E1D2293BE102A16BFA943A33E239E283F306E7C3EF206A53DFDA5EEBEC2C7B73FA158E13E68D411BF5A96C7BE2D22323D6E0147BF73ADAC3D6D0B6BBE6FF61C3FC54FF63EB385ADBF55D0AA3C2D094FBF9E080E3FF223AC3D4D648C3E025608BF010A6A3FE248813F6B4A08BFA0E13E3E8C5DACBEBD1541BC640022BFA0FE6E3F261CF8BE4C9817BE2F61803E89C6A5BE510EF5BDB34A90BEF0A988BD57D415BFF93F60BEBDDBD3BD23DE2ABEBA33E83C7E1116BE76D2C03EF07925BEDFED8BBD1C2FAABEADC986BEE6DA21BF17CF843E083E12BF72F0BEBEEAEE373E191E4E3ED7DB4CBEA73B81BF854D573E80E5043EE8C834BFD433C53E477BB3BEEF2610BF770E443DF4C0B6BDAB7CCF3D27894DBF28F7673FD6479ABE8E1345BF716C9E3EE3A835BEDA53263E28E12DBE4FB2F4BCE0ABFB3DA524BFBEE1C1AD3EBF9670BED1A3DEBE2DC31D3D73DC633EC693EABD19CEDCBE44AA9E3E745261BF5BF303BFC1E2A13C32372EBF3A54653C26B8E0BCD013E63EB32FEABE693BA0BECA962A3EB9489DBF1867C63FC6DAB2BE78D6BABEDA72DC3EB726A3BC51C463BF507EA03E0BFADA3E5C5F66BEEC2D10BEF9D2783ED3A5E8BE7774603EE914CC3D62C8ACBE653032BF3705E7BDAC1BE0BE362E003F1D8B933DB136C83E55DA893DFA9A063E9E72C8BE2805AB3EFE70643F5E8F1EBE12C097BEF29FA1BD5F6A76BE2694B3BEA2828D3D25F314BE032D383F1E70D338CAD7253EB5B7F33EACFC19BEFCE6373F3FF8A1BE90EECEBE5A873BBEF4F06ABD655E33BF8CBF8FBC337055BF9731323FBBE125BD5757A4BED988E8BE12D444BEF26EE4BD89B205BFB177EBBECEAABFBD155285BE4570F03EBDA5113FE63E033CA57B723E74E72ABFCF2DA33E2F8A7ABC7226783E78D84C3F93F991BF009B053EEFAF0CBF349A973EA81A28BF03A57DBE7099CF3DF30E9D3EA52D193DF8F6CABE4AB48DBEC86EE23E1F3634BB3B8757BF",
      torch_tensor_20_8_torch.float32: "0x0400000069F0303E9155D23E0C2F293EDBCD26BF67C5E73E358B643EC47589BE28C4943E3CA93A3E8998163EC3D5683C62F58B3E4188BCBEDED1A6BD58D876BEFC4D993EA6B3A23CE4BC15BE272BC8BEB4AE03BEC866853BD31B0DBEE2A3253F58DC003FB083ADBF30CB71BF75F7B2BD572958BE3BC5DA3DA489DE3DAC8A873FB2560EBF725541BEC5BC823F548EA53E85BEA93EEC9583BE21F452BFE17BAB3DC7425F3DDF191DBFF1E7AEBEA38B13BD3EDBF1BEC44149BD9B8C433DE0C2913C559C81BEE0FF973E8423E43E3B46243E8977D1BE904DBB3E605E80BEAC10E13E543009BF861AEA3E1D5C24BC01D71FBF6EB720BE5A9ADD3C4EAB0B3EAE70FBBE66BE0DBFE35FCC3DCEF96EBE6228F13DDF6FC23E770B53BF293F023E3BC11C3F705518BE8B91CFBE0D93C03EBEC3013E9858E53E1DC030BE39AC3DBF534D61BD964364BE9F7BC63EB047C63DABBF50BF1BFB18BF0040E23E1505AE3EFDE6A3BEC67709BA3822643EB1D26F3E6951E03E1652033E5C3542BDBC8704BE9522073FFF0D90BFA9FB8DBD1E2B873CD67136BF8C662A3E5ABAA6BE2FC9DC3E369B80BDA04DAB3E11031C3F590F443E432FE0BE31D541BFE46E603F29ED63BDCB45B0BE21B8933D5501C4BDFF25DA3E47F88A3CEF45E13BB2EEB6BE3B6B703EBF5504BFBB77AA3E6210433FE92843BFB3D69DBFC4EB9D3EC210A33F4E1E00BFCC1620BFABC6963E8839D7BEE38A81BE743C32BE4A31883ECB834FBEA9460E3E22C5B4BD5E3CD8BE44C023BE644DF3BEAA7B553BD9DA0FBFF6E30BBFBA7D3A3FB2D7D9BC5FC8DCBC0DF4823E927A57BE2D05EABD18AD593ECF98103ED66314BFF155D53EBF2697BE982D07BF8985E6BE8FF547BE604B503FF67716BFEFEAA33D1DD288BF8D614DBA"
    }
  }
#-}
