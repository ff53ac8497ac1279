#map = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, 0)>
#map2 = affine_map<(d0, d1, d2) -> (d2)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @model(%arg0: tensor<1x32x128xf32>) -> tensor<1x32x128xf32> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f64
    %cst_0 = arith.constant 0.000000e+00 : f32
    %cst_1 = arith.constant 0xFF800000 : f32
    %true = arith.constant true
    %cst_2 = arith.constant dense<0.000000e+00> : tensor<1x4x32x32xf32>
    %cst_3 = arith.constant dense_resource<down1_bias> : tensor<128xf32>
    %cst_4 = arith.constant dense_resource<down1> : tensor<128x512xf32>
    %cst_5 = arith.constant dense_resource<up1_bias> : tensor<512xf32>
    %cst_6 = arith.constant dense_resource<up1> : tensor<512x128xf32>
    %cst_7 = arith.constant dense_resource<second1_bias> : tensor<128xf32>
    %cst_8 = arith.constant dense_resource<second1> : tensor<128xf32>
    %cst_9 = arith.constant dense_resource<mix1_bias> : tensor<128xf32>
    %cst_10 = arith.constant dense_resource<mix1> : tensor<128x128xf32>
    %cst_11 = arith.constant dense_resource<qkv1_bias> : tensor<384xf32>
    %cst_12 = arith.constant dense_resource<qkv1> : tensor<384x128xf32>
    %cst_13 = arith.constant dense_resource<first1_bias> : tensor<128xf32>
    %cst_14 = arith.constant dense_resource<first1> : tensor<128xf32>
    %cst_15 = arith.constant dense_resource<down0_bias> : tensor<128xf32>
    %cst_16 = arith.constant dense_resource<down0> : tensor<128x512xf32>
    %cst_17 = arith.constant dense_resource<up0_bias> : tensor<512xf32>
    %cst_18 = arith.constant dense_resource<up0> : tensor<512x128xf32>
    %cst_19 = arith.constant dense_resource<second0_bias> : tensor<128xf32>
    %cst_20 = arith.constant dense_resource<second0> : tensor<128xf32>
    %cst_21 = arith.constant dense_resource<mix0_bias> : tensor<128xf32>
    %cst_22 = arith.constant dense_resource<mix0> : tensor<128x128xf32>
    %cst_23 = arith.constant 0xFFF0000000000000 : f64
    %cst_24 = arith.constant 0.42044820762685725 : f64
    %cst_25 = arith.constant dense_resource<qkv0_bias> : tensor<384xf32>
    %cst_26 = arith.constant dense_resource<qkv0> : tensor<384x128xf32>
    %cst_27 = arith.constant dense_resource<first0_bias> : tensor<128xf32>
    %cst_28 = arith.constant dense_resource<first0> : tensor<128xf32>
    %cst_29 = arith.constant 1.000000e-05 : f64
    %cst_30 = arith.constant 1.280000e+02 : f64
    %cst_31 = arith.constant 1.280000e+02 : f32
    %0 = tensor.empty() : tensor<1x32x128xf64>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<1x32x128xf32>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f32, %out: f64):
      %140 = arith.extf %in : f32 to f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %2 = tensor.empty() : tensor<1x32x1xf64>
    %3 = linalg.fill ins(%cst : f64) outs(%2 : tensor<1x32x1xf64>) -> tensor<1x32x1xf64>
    %4 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%1 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %5 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%4 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %6 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1, %5 : tensor<1x32x128xf64>, tensor<1x32x1xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.subf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %7 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%6, %6 : tensor<1x32x128xf64>, tensor<1x32x128xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.mulf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %8 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%7 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%8 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %10 = tensor.empty() : tensor<1x32x1xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%9 : tensor<1x32x1xf64>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %140 = arith.truncf %in : f64 to f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %12 = linalg.fill ins(%cst_0 : f32) outs(%10 : tensor<1x32x1xf32>) -> tensor<1x32x1xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0 : tensor<1x32x128xf32>) outs(%12 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.addf %in, %out : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %14 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%13 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.divf %in, %cst_31 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%11 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_29 : f64 to f32
      %141 = arith.addf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x32x1xf32>
    %16 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%15 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = math.rsqrt %in : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %17 = tensor.empty() : tensor<1x32x128xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %14 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.subf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%18, %16 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %20 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%19, %cst_28 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%20, %cst_27 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %collapsed = tensor.collapse_shape %21 [[0, 1], [2]] : tensor<1x32x128xf32> into tensor<32x128xf32>
    %22 = tensor.empty() : tensor<128x384xf32>
    %transposed = linalg.transpose ins(%cst_26 : tensor<384x128xf32>) outs(%22 : tensor<128x384xf32>) permutation = [1, 0] 
    %23 = tensor.empty() : tensor<32x384xf32>
    %24 = linalg.fill ins(%cst_0 : f32) outs(%23 : tensor<32x384xf32>) -> tensor<32x384xf32>
    %25 = linalg.matmul ins(%collapsed, %transposed : tensor<32x128xf32>, tensor<128x384xf32>) outs(%24 : tensor<32x384xf32>) -> tensor<32x384xf32>
    %26 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%25, %cst_25 : tensor<32x384xf32>, tensor<384xf32>) outs(%23 : tensor<32x384xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x384xf32>
    %expanded = tensor.expand_shape %26 [[0, 1], [2]] output_shape [1, 32, 384] : tensor<32x384xf32> into tensor<1x32x384xf32>
    %extracted_slice = tensor.extract_slice %expanded[0, 0, 0] [1, 32, 128] [1, 1, 1] : tensor<1x32x384xf32> to tensor<1x32x128xf32>
    %extracted_slice_32 = tensor.extract_slice %expanded[0, 0, 128] [1, 32, 128] [1, 1, 1] : tensor<1x32x384xf32> to tensor<1x32x128xf32>
    %extracted_slice_33 = tensor.extract_slice %expanded[0, 0, 256] [1, 32, 128] [1, 1, 1] : tensor<1x32x384xf32> to tensor<1x32x128xf32>
    %expanded_34 = tensor.expand_shape %extracted_slice [[0], [1], [2, 3]] output_shape [1, 32, 4, 32] : tensor<1x32x128xf32> into tensor<1x32x4x32xf32>
    %27 = tensor.empty() : tensor<1x4x32x32xf32>
    %transposed_35 = linalg.transpose ins(%expanded_34 : tensor<1x32x4x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) permutation = [0, 2, 1, 3] 
    %expanded_36 = tensor.expand_shape %extracted_slice_32 [[0], [1], [2, 3]] output_shape [1, 32, 4, 32] : tensor<1x32x128xf32> into tensor<1x32x4x32xf32>
    %expanded_37 = tensor.expand_shape %extracted_slice_33 [[0], [1], [2, 3]] output_shape [1, 32, 4, 32] : tensor<1x32x128xf32> into tensor<1x32x4x32xf32>
    %transposed_38 = linalg.transpose ins(%expanded_37 : tensor<1x32x4x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) permutation = [0, 2, 1, 3] 
    %28 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_35 : tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_24 : f64 to f32
      %141 = arith.mulf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x4x32x32xf32>
    %transposed_39 = linalg.transpose ins(%expanded_36 : tensor<1x32x4x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) permutation = [0, 2, 3, 1] 
    %29 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_39 : tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_24 : f64 to f32
      %141 = arith.mulf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x4x32x32xf32>
    %collapsed_40 = tensor.collapse_shape %28 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %collapsed_41 = tensor.collapse_shape %29 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %30 = tensor.empty() : tensor<4x32x32xf32>
    %31 = linalg.fill ins(%cst_0 : f32) outs(%30 : tensor<4x32x32xf32>) -> tensor<4x32x32xf32>
    %32 = linalg.batch_matmul ins(%collapsed_40, %collapsed_41 : tensor<4x32x32xf32>, tensor<4x32x32xf32>) outs(%31 : tensor<4x32x32xf32>) -> tensor<4x32x32xf32>
    %expanded_42 = tensor.expand_shape %32 [[0, 1], [2], [3]] output_shape [1, 4, 32, 32] : tensor<4x32x32xf32> into tensor<1x4x32x32xf32>
    %33 = tensor.empty() : tensor<1x4x32xi64>
    %34 = linalg.fill ins(%c0_i64 : i64) outs(%33 : tensor<1x4x32xi64>) -> tensor<1x4x32xi64>
    %35 = tensor.empty() : tensor<1x4x32xf32>
    %36 = linalg.fill ins(%cst_1 : f32) outs(%35 : tensor<1x4x32xf32>) -> tensor<1x4x32xf32>
    %37:2 = linalg.generic {indexing_maps = [#map5, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%expanded_42 : tensor<1x4x32x32xf32>) outs(%36, %34 : tensor<1x4x32xf32>, tensor<1x4x32xi64>) {
    ^bb0(%in: f32, %out: f32, %out_86: i64):
      %140 = linalg.index 3 : index
      %141 = arith.index_cast %140 : index to i64
      %142 = arith.maximumf %in, %out : f32
      %143 = arith.cmpf ogt, %in, %out : f32
      %144 = arith.select %143, %141, %out_86 : i64
      linalg.yield %142, %144 : f32, i64
    } -> (tensor<1x4x32xf32>, tensor<1x4x32xi64>)
    %expanded_43 = tensor.expand_shape %37#0 [[0], [1], [2, 3]] output_shape [1, 4, 32, 1] : tensor<1x4x32xf32> into tensor<1x4x32x1xf32>
    %38 = linalg.generic {indexing_maps = [#map5, #map7, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_42, %expanded_43 : tensor<1x4x32x32xf32>, tensor<1x4x32x1xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.subf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %39 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%38 : tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = math.exp %in : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %40 = tensor.empty() : tensor<1x4x32x1xf32>
    %41 = linalg.fill ins(%cst_0 : f32) outs(%40 : tensor<1x4x32x1xf32>) -> tensor<1x4x32x1xf32>
    %42 = linalg.generic {indexing_maps = [#map5, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%39 : tensor<1x4x32x32xf32>) outs(%41 : tensor<1x4x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.addf %in, %out : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x1xf32>
    %43 = linalg.generic {indexing_maps = [#map5, #map7, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%39, %42 : tensor<1x4x32x32xf32>, tensor<1x4x32x1xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.divf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %44 = tensor.empty() : tensor<1x4x32x32xi1>
    %45 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_42 : tensor<1x4x32x32xf32>) outs(%44 : tensor<1x4x32x32xi1>) {
    ^bb0(%in: f32, %out: i1):
      %140 = arith.extf %in : f32 to f64
      %141 = arith.cmpf oeq, %140, %cst_23 : f64
      linalg.yield %141 : i1
    } -> tensor<1x4x32x32xi1>
    %46 = tensor.empty() : tensor<1x4x32x1xi1>
    %47 = linalg.fill ins(%true : i1) outs(%46 : tensor<1x4x32x1xi1>) -> tensor<1x4x32x1xi1>
    %48 = linalg.generic {indexing_maps = [#map5, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%45 : tensor<1x4x32x32xi1>) outs(%47 : tensor<1x4x32x1xi1>) {
    ^bb0(%in: i1, %out: i1):
      %140 = arith.andi %in, %out : i1
      linalg.yield %140 : i1
    } -> tensor<1x4x32x1xi1>
    %49 = linalg.generic {indexing_maps = [#map7, #map5, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%48, %cst_2, %43 : tensor<1x4x32x1xi1>, tensor<1x4x32x32xf32>, tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: i1, %in_86: f32, %in_87: f32, %out: f32):
      %140 = arith.select %in, %in_86, %in_87 : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %collapsed_44 = tensor.collapse_shape %49 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %collapsed_45 = tensor.collapse_shape %transposed_38 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %50 = linalg.batch_matmul ins(%collapsed_44, %collapsed_45 : tensor<4x32x32xf32>, tensor<4x32x32xf32>) outs(%31 : tensor<4x32x32xf32>) -> tensor<4x32x32xf32>
    %expanded_46 = tensor.expand_shape %50 [[0, 1], [2], [3]] output_shape [1, 4, 32, 32] : tensor<4x32x32xf32> into tensor<1x4x32x32xf32>
    %51 = tensor.empty() : tensor<1x32x4x32xf32>
    %transposed_47 = linalg.transpose ins(%expanded_46 : tensor<1x4x32x32xf32>) outs(%51 : tensor<1x32x4x32xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_48 = tensor.collapse_shape %transposed_47 [[0, 1], [2, 3]] : tensor<1x32x4x32xf32> into tensor<32x128xf32>
    %52 = tensor.empty() : tensor<128x128xf32>
    %transposed_49 = linalg.transpose ins(%cst_22 : tensor<128x128xf32>) outs(%52 : tensor<128x128xf32>) permutation = [1, 0] 
    %53 = tensor.empty() : tensor<32x128xf32>
    %54 = linalg.fill ins(%cst_0 : f32) outs(%53 : tensor<32x128xf32>) -> tensor<32x128xf32>
    %55 = linalg.matmul ins(%collapsed_48, %transposed_49 : tensor<32x128xf32>, tensor<128x128xf32>) outs(%54 : tensor<32x128xf32>) -> tensor<32x128xf32>
    %56 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%55, %cst_21 : tensor<32x128xf32>, tensor<128xf32>) outs(%53 : tensor<32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x128xf32>
    %expanded_50 = tensor.expand_shape %56 [[0, 1], [2]] output_shape [1, 32, 128] : tensor<32x128xf32> into tensor<1x32x128xf32>
    %57 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %expanded_50 : tensor<1x32x128xf32>, tensor<1x32x128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %58 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%57 : tensor<1x32x128xf32>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f32, %out: f64):
      %140 = arith.extf %in : f32 to f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %59 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%58 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %60 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%59 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %61 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%58, %60 : tensor<1x32x128xf64>, tensor<1x32x1xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.subf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %62 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%61, %61 : tensor<1x32x128xf64>, tensor<1x32x128xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.mulf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %63 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%62 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %64 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%63 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %65 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%64 : tensor<1x32x1xf64>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %140 = arith.truncf %in : f64 to f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %66 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%57 : tensor<1x32x128xf32>) outs(%12 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.addf %in, %out : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %67 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%66 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.divf %in, %cst_31 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %68 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%65 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_29 : f64 to f32
      %141 = arith.addf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x32x1xf32>
    %69 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%68 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = math.rsqrt %in : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %70 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%57, %67 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.subf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %71 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%70, %69 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %72 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%71, %cst_20 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %73 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%72, %cst_19 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %collapsed_51 = tensor.collapse_shape %73 [[0, 1], [2]] : tensor<1x32x128xf32> into tensor<32x128xf32>
    %74 = tensor.empty() : tensor<128x512xf32>
    %transposed_52 = linalg.transpose ins(%cst_18 : tensor<512x128xf32>) outs(%74 : tensor<128x512xf32>) permutation = [1, 0] 
    %75 = tensor.empty() : tensor<32x512xf32>
    %76 = linalg.fill ins(%cst_0 : f32) outs(%75 : tensor<32x512xf32>) -> tensor<32x512xf32>
    %77 = linalg.matmul ins(%collapsed_51, %transposed_52 : tensor<32x128xf32>, tensor<128x512xf32>) outs(%76 : tensor<32x512xf32>) -> tensor<32x512xf32>
    %78 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%77, %cst_17 : tensor<32x512xf32>, tensor<512xf32>) outs(%75 : tensor<32x512xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x512xf32>
    %expanded_53 = tensor.expand_shape %78 [[0, 1], [2]] output_shape [1, 32, 512] : tensor<32x512xf32> into tensor<1x32x512xf32>
    %79 = tensor.empty() : tensor<1x32x512xf32>
    %80 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_53 : tensor<1x32x512xf32>) outs(%79 : tensor<1x32x512xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.cmpf ugt, %in, %cst_0 : f32
      %141 = arith.select %140, %in, %cst_0 : f32
      linalg.yield %141 : f32
    } -> tensor<1x32x512xf32>
    %collapsed_54 = tensor.collapse_shape %80 [[0, 1], [2]] : tensor<1x32x512xf32> into tensor<32x512xf32>
    %81 = tensor.empty() : tensor<512x128xf32>
    %transposed_55 = linalg.transpose ins(%cst_16 : tensor<128x512xf32>) outs(%81 : tensor<512x128xf32>) permutation = [1, 0] 
    %82 = linalg.matmul ins(%collapsed_54, %transposed_55 : tensor<32x512xf32>, tensor<512x128xf32>) outs(%54 : tensor<32x128xf32>) -> tensor<32x128xf32>
    %83 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%82, %cst_15 : tensor<32x128xf32>, tensor<128xf32>) outs(%53 : tensor<32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x128xf32>
    %expanded_56 = tensor.expand_shape %83 [[0, 1], [2]] output_shape [1, 32, 128] : tensor<32x128xf32> into tensor<1x32x128xf32>
    %84 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%57, %expanded_56 : tensor<1x32x128xf32>, tensor<1x32x128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %85 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%84 : tensor<1x32x128xf32>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f32, %out: f64):
      %140 = arith.extf %in : f32 to f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %86 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%85 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %87 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%86 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %88 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%85, %87 : tensor<1x32x128xf64>, tensor<1x32x1xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.subf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %89 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%88, %88 : tensor<1x32x128xf64>, tensor<1x32x128xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.mulf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %90 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%89 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %91 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%90 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %92 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%91 : tensor<1x32x1xf64>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %140 = arith.truncf %in : f64 to f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %93 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%84 : tensor<1x32x128xf32>) outs(%12 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.addf %in, %out : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %94 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%93 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.divf %in, %cst_31 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %95 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%92 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_29 : f64 to f32
      %141 = arith.addf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x32x1xf32>
    %96 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%95 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = math.rsqrt %in : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %97 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%84, %94 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.subf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %98 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%97, %96 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %99 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%98, %cst_14 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %100 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%99, %cst_13 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %collapsed_57 = tensor.collapse_shape %100 [[0, 1], [2]] : tensor<1x32x128xf32> into tensor<32x128xf32>
    %transposed_58 = linalg.transpose ins(%cst_12 : tensor<384x128xf32>) outs(%22 : tensor<128x384xf32>) permutation = [1, 0] 
    %101 = linalg.matmul ins(%collapsed_57, %transposed_58 : tensor<32x128xf32>, tensor<128x384xf32>) outs(%24 : tensor<32x384xf32>) -> tensor<32x384xf32>
    %102 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%101, %cst_11 : tensor<32x384xf32>, tensor<384xf32>) outs(%23 : tensor<32x384xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x384xf32>
    %expanded_59 = tensor.expand_shape %102 [[0, 1], [2]] output_shape [1, 32, 384] : tensor<32x384xf32> into tensor<1x32x384xf32>
    %extracted_slice_60 = tensor.extract_slice %expanded_59[0, 0, 0] [1, 32, 128] [1, 1, 1] : tensor<1x32x384xf32> to tensor<1x32x128xf32>
    %extracted_slice_61 = tensor.extract_slice %expanded_59[0, 0, 128] [1, 32, 128] [1, 1, 1] : tensor<1x32x384xf32> to tensor<1x32x128xf32>
    %extracted_slice_62 = tensor.extract_slice %expanded_59[0, 0, 256] [1, 32, 128] [1, 1, 1] : tensor<1x32x384xf32> to tensor<1x32x128xf32>
    %expanded_63 = tensor.expand_shape %extracted_slice_60 [[0], [1], [2, 3]] output_shape [1, 32, 4, 32] : tensor<1x32x128xf32> into tensor<1x32x4x32xf32>
    %transposed_64 = linalg.transpose ins(%expanded_63 : tensor<1x32x4x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) permutation = [0, 2, 1, 3] 
    %expanded_65 = tensor.expand_shape %extracted_slice_61 [[0], [1], [2, 3]] output_shape [1, 32, 4, 32] : tensor<1x32x128xf32> into tensor<1x32x4x32xf32>
    %expanded_66 = tensor.expand_shape %extracted_slice_62 [[0], [1], [2, 3]] output_shape [1, 32, 4, 32] : tensor<1x32x128xf32> into tensor<1x32x4x32xf32>
    %transposed_67 = linalg.transpose ins(%expanded_66 : tensor<1x32x4x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) permutation = [0, 2, 1, 3] 
    %103 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_64 : tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_24 : f64 to f32
      %141 = arith.mulf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x4x32x32xf32>
    %transposed_68 = linalg.transpose ins(%expanded_65 : tensor<1x32x4x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) permutation = [0, 2, 3, 1] 
    %104 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%transposed_68 : tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_24 : f64 to f32
      %141 = arith.mulf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x4x32x32xf32>
    %collapsed_69 = tensor.collapse_shape %103 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %collapsed_70 = tensor.collapse_shape %104 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %105 = linalg.batch_matmul ins(%collapsed_69, %collapsed_70 : tensor<4x32x32xf32>, tensor<4x32x32xf32>) outs(%31 : tensor<4x32x32xf32>) -> tensor<4x32x32xf32>
    %expanded_71 = tensor.expand_shape %105 [[0, 1], [2], [3]] output_shape [1, 4, 32, 32] : tensor<4x32x32xf32> into tensor<1x4x32x32xf32>
    %106:2 = linalg.generic {indexing_maps = [#map5, #map6, #map6], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%expanded_71 : tensor<1x4x32x32xf32>) outs(%36, %34 : tensor<1x4x32xf32>, tensor<1x4x32xi64>) {
    ^bb0(%in: f32, %out: f32, %out_86: i64):
      %140 = linalg.index 3 : index
      %141 = arith.index_cast %140 : index to i64
      %142 = arith.maximumf %in, %out : f32
      %143 = arith.cmpf ogt, %in, %out : f32
      %144 = arith.select %143, %141, %out_86 : i64
      linalg.yield %142, %144 : f32, i64
    } -> (tensor<1x4x32xf32>, tensor<1x4x32xi64>)
    %expanded_72 = tensor.expand_shape %106#0 [[0], [1], [2, 3]] output_shape [1, 4, 32, 1] : tensor<1x4x32xf32> into tensor<1x4x32x1xf32>
    %107 = linalg.generic {indexing_maps = [#map5, #map7, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_71, %expanded_72 : tensor<1x4x32x32xf32>, tensor<1x4x32x1xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.subf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %108 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%107 : tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = math.exp %in : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %109 = linalg.generic {indexing_maps = [#map5, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%108 : tensor<1x4x32x32xf32>) outs(%41 : tensor<1x4x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.addf %in, %out : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x1xf32>
    %110 = linalg.generic {indexing_maps = [#map5, #map7, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%108, %109 : tensor<1x4x32x32xf32>, tensor<1x4x32x1xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.divf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %111 = linalg.generic {indexing_maps = [#map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_71 : tensor<1x4x32x32xf32>) outs(%44 : tensor<1x4x32x32xi1>) {
    ^bb0(%in: f32, %out: i1):
      %140 = arith.extf %in : f32 to f64
      %141 = arith.cmpf oeq, %140, %cst_23 : f64
      linalg.yield %141 : i1
    } -> tensor<1x4x32x32xi1>
    %112 = linalg.generic {indexing_maps = [#map5, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%111 : tensor<1x4x32x32xi1>) outs(%47 : tensor<1x4x32x1xi1>) {
    ^bb0(%in: i1, %out: i1):
      %140 = arith.andi %in, %out : i1
      linalg.yield %140 : i1
    } -> tensor<1x4x32x1xi1>
    %113 = linalg.generic {indexing_maps = [#map7, #map5, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%112, %cst_2, %110 : tensor<1x4x32x1xi1>, tensor<1x4x32x32xf32>, tensor<1x4x32x32xf32>) outs(%27 : tensor<1x4x32x32xf32>) {
    ^bb0(%in: i1, %in_86: f32, %in_87: f32, %out: f32):
      %140 = arith.select %in, %in_86, %in_87 : f32
      linalg.yield %140 : f32
    } -> tensor<1x4x32x32xf32>
    %collapsed_73 = tensor.collapse_shape %113 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %collapsed_74 = tensor.collapse_shape %transposed_67 [[0, 1], [2], [3]] : tensor<1x4x32x32xf32> into tensor<4x32x32xf32>
    %114 = linalg.batch_matmul ins(%collapsed_73, %collapsed_74 : tensor<4x32x32xf32>, tensor<4x32x32xf32>) outs(%31 : tensor<4x32x32xf32>) -> tensor<4x32x32xf32>
    %expanded_75 = tensor.expand_shape %114 [[0, 1], [2], [3]] output_shape [1, 4, 32, 32] : tensor<4x32x32xf32> into tensor<1x4x32x32xf32>
    %transposed_76 = linalg.transpose ins(%expanded_75 : tensor<1x4x32x32xf32>) outs(%51 : tensor<1x32x4x32xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_77 = tensor.collapse_shape %transposed_76 [[0, 1], [2, 3]] : tensor<1x32x4x32xf32> into tensor<32x128xf32>
    %transposed_78 = linalg.transpose ins(%cst_10 : tensor<128x128xf32>) outs(%52 : tensor<128x128xf32>) permutation = [1, 0] 
    %115 = linalg.matmul ins(%collapsed_77, %transposed_78 : tensor<32x128xf32>, tensor<128x128xf32>) outs(%54 : tensor<32x128xf32>) -> tensor<32x128xf32>
    %116 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%115, %cst_9 : tensor<32x128xf32>, tensor<128xf32>) outs(%53 : tensor<32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x128xf32>
    %expanded_79 = tensor.expand_shape %116 [[0, 1], [2]] output_shape [1, 32, 128] : tensor<32x128xf32> into tensor<1x32x128xf32>
    %117 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%84, %expanded_79 : tensor<1x32x128xf32>, tensor<1x32x128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %118 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%117 : tensor<1x32x128xf32>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f32, %out: f64):
      %140 = arith.extf %in : f32 to f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %119 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%118 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %120 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%119 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %121 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%118, %120 : tensor<1x32x128xf64>, tensor<1x32x1xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.subf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %122 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%121, %121 : tensor<1x32x128xf64>, tensor<1x32x128xf64>) outs(%0 : tensor<1x32x128xf64>) {
    ^bb0(%in: f64, %in_86: f64, %out: f64):
      %140 = arith.mulf %in, %in_86 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x128xf64>
    %123 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%122 : tensor<1x32x128xf64>) outs(%3 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.addf %in, %out : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %124 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%123 : tensor<1x32x1xf64>) outs(%2 : tensor<1x32x1xf64>) {
    ^bb0(%in: f64, %out: f64):
      %140 = arith.divf %in, %cst_30 : f64
      linalg.yield %140 : f64
    } -> tensor<1x32x1xf64>
    %125 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%124 : tensor<1x32x1xf64>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %140 = arith.truncf %in : f64 to f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %126 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "reduction"]} ins(%117 : tensor<1x32x128xf32>) outs(%12 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.addf %in, %out : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %127 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%126 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.divf %in, %cst_31 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %128 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%125 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.truncf %cst_29 : f64 to f32
      %141 = arith.addf %in, %140 : f32
      linalg.yield %141 : f32
    } -> tensor<1x32x1xf32>
    %129 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%128 : tensor<1x32x1xf32>) outs(%10 : tensor<1x32x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = math.rsqrt %in : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x1xf32>
    %130 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%117, %127 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.subf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %131 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%130, %129 : tensor<1x32x128xf32>, tensor<1x32x1xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %132 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%131, %cst_8 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.mulf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %133 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%132, %cst_7 : tensor<1x32x128xf32>, tensor<128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    %collapsed_80 = tensor.collapse_shape %133 [[0, 1], [2]] : tensor<1x32x128xf32> into tensor<32x128xf32>
    %transposed_81 = linalg.transpose ins(%cst_6 : tensor<512x128xf32>) outs(%74 : tensor<128x512xf32>) permutation = [1, 0] 
    %134 = linalg.matmul ins(%collapsed_80, %transposed_81 : tensor<32x128xf32>, tensor<128x512xf32>) outs(%76 : tensor<32x512xf32>) -> tensor<32x512xf32>
    %135 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%134, %cst_5 : tensor<32x512xf32>, tensor<512xf32>) outs(%75 : tensor<32x512xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x512xf32>
    %expanded_82 = tensor.expand_shape %135 [[0, 1], [2]] output_shape [1, 32, 512] : tensor<32x512xf32> into tensor<1x32x512xf32>
    %136 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded_82 : tensor<1x32x512xf32>) outs(%79 : tensor<1x32x512xf32>) {
    ^bb0(%in: f32, %out: f32):
      %140 = arith.cmpf ugt, %in, %cst_0 : f32
      %141 = arith.select %140, %in, %cst_0 : f32
      linalg.yield %141 : f32
    } -> tensor<1x32x512xf32>
    %collapsed_83 = tensor.collapse_shape %136 [[0, 1], [2]] : tensor<1x32x512xf32> into tensor<32x512xf32>
    %transposed_84 = linalg.transpose ins(%cst_4 : tensor<128x512xf32>) outs(%81 : tensor<512x128xf32>) permutation = [1, 0] 
    %137 = linalg.matmul ins(%collapsed_83, %transposed_84 : tensor<32x512xf32>, tensor<512x128xf32>) outs(%54 : tensor<32x128xf32>) -> tensor<32x128xf32>
    %138 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%137, %cst_3 : tensor<32x128xf32>, tensor<128xf32>) outs(%53 : tensor<32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<32x128xf32>
    %expanded_85 = tensor.expand_shape %138 [[0, 1], [2]] output_shape [1, 32, 128] : tensor<32x128xf32> into tensor<1x32x128xf32>
    %139 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel", "parallel"]} ins(%117, %expanded_85 : tensor<1x32x128xf32>, tensor<1x32x128xf32>) outs(%17 : tensor<1x32x128xf32>) {
    ^bb0(%in: f32, %in_86: f32, %out: f32):
      %140 = arith.addf %in, %in_86 : f32
      linalg.yield %140 : f32
    } -> tensor<1x32x128xf32>
    return %139 : tensor<1x32x128xf32>
  }
}
