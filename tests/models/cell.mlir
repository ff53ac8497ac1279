#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d1)>
#map3 = affine_map<(d0, d1) -> ()>
module {
  func.func @cell(%arg0: tensor<?x6xf32>, %arg1: tensor<?x4xf32>, %arg2: tensor<?x4xf32>) -> (tensor<?x4xf32>, tensor<?x4xf32>, tensor<f32>, tensor<?x6xf32>) {
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 1.000000e+00 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_16_6_torch.float32> : tensor<16x6xf32>
    %cst_2 = arith.constant dense_resource<torch_tensor_16_4_torch.float32> : tensor<16x4xf32>
    %cst_3 = arith.constant dense_resource<torch_tensor_16_torch.float32> : tensor<16xf32>
    %0 = tensor.empty() : tensor<16xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel"]} ins(%cst_3 : tensor<16xf32>) outs(%0 : tensor<16xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = arith.mulf %in, %cst : f32
      linalg.yield %28 : f32
    } -> tensor<16xf32>
    %2 = tensor.empty() : tensor<4x16xf32>
    %transposed = linalg.transpose ins(%cst_2 : tensor<16x4xf32>) outs(%2 : tensor<4x16xf32>) permutation = [1, 0] 
    %dim = tensor.dim %arg1, %c0 : tensor<?x4xf32>
    %3 = tensor.empty(%dim) : tensor<?x16xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %5 = linalg.matmul ins(%arg1, %transposed : tensor<?x4xf32>, tensor<4x16xf32>) outs(%4 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %6 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%5, %1 : tensor<?x16xf32>, tensor<16xf32>) outs(%3 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %28 = arith.addf %in, %in_10 : f32
      linalg.yield %28 : f32
    } -> tensor<?x16xf32>
    %7 = tensor.empty() : tensor<6x16xf32>
    %transposed_4 = linalg.transpose ins(%cst_1 : tensor<16x6xf32>) outs(%7 : tensor<6x16xf32>) permutation = [1, 0] 
    %dim_5 = tensor.dim %arg0, %c0 : tensor<?x6xf32>
    %8 = tensor.empty(%dim_5) : tensor<?x16xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %10 = linalg.matmul ins(%arg0, %transposed_4 : tensor<?x6xf32>, tensor<6x16xf32>) outs(%9 : tensor<?x16xf32>) -> tensor<?x16xf32>
    %11 = linalg.generic {indexing_maps = [#map1, #map2, #map1], iterator_types = ["parallel", "parallel"]} ins(%10, %cst_3 : tensor<?x16xf32>, tensor<16xf32>) outs(%8 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %28 = arith.addf %in, %in_10 : f32
      linalg.yield %28 : f32
    } -> tensor<?x16xf32>
    %12 = arith.cmpi eq, %dim, %dim_5 : index
    cf.assert %12, "mismatched size for broadcast"
    %13 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%6, %11 : tensor<?x16xf32>, tensor<?x16xf32>) outs(%3 : tensor<?x16xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %28 = arith.addf %in, %in_10 : f32
      linalg.yield %28 : f32
    } -> tensor<?x16xf32>
    %extracted_slice = tensor.extract_slice %13[0, 0] [%dim, 4] [1, 1] : tensor<?x16xf32> to tensor<?x4xf32>
    %extracted_slice_6 = tensor.extract_slice %13[0, 4] [%dim, 4] [1, 1] : tensor<?x16xf32> to tensor<?x4xf32>
    %extracted_slice_7 = tensor.extract_slice %13[0, 8] [%dim, 4] [1, 1] : tensor<?x16xf32> to tensor<?x4xf32>
    %extracted_slice_8 = tensor.extract_slice %13[0, 12] [%dim, 4] [1, 1] : tensor<?x16xf32> to tensor<?x4xf32>
    %14 = tensor.empty(%dim) : tensor<?x4xf32>
    %15 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice : tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = arith.negf %in : f32
      %29 = math.exp %28 : f32
      %30 = arith.addf %29, %cst_0 : f32
      %31 = arith.divf %cst_0, %30 : f32
      linalg.yield %31 : f32
    } -> tensor<?x4xf32>
    %16 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice_6 : tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = arith.negf %in : f32
      %29 = math.exp %28 : f32
      %30 = arith.addf %29, %cst_0 : f32
      %31 = arith.divf %cst_0, %30 : f32
      linalg.yield %31 : f32
    } -> tensor<?x4xf32>
    %17 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice_7 : tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = math.tanh %in : f32
      linalg.yield %28 : f32
    } -> tensor<?x4xf32>
    %18 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%extracted_slice_8 : tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = arith.negf %in : f32
      %29 = math.exp %28 : f32
      %30 = arith.addf %29, %cst_0 : f32
      %31 = arith.divf %cst_0, %30 : f32
      linalg.yield %31 : f32
    } -> tensor<?x4xf32>
    %dim_9 = tensor.dim %arg2, %c0 : tensor<?x4xf32>
    %19 = arith.cmpi eq, %dim, %dim_9 : index
    cf.assert %19, "mismatched size for broadcast"
    %20 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%16, %arg2 : tensor<?x4xf32>, tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %28 = arith.mulf %in, %in_10 : f32
      linalg.yield %28 : f32
    } -> tensor<?x4xf32>
    %21 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%15, %17 : tensor<?x4xf32>, tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %28 = arith.mulf %in, %in_10 : f32
      linalg.yield %28 : f32
    } -> tensor<?x4xf32>
    %22 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%20, %21 : tensor<?x4xf32>, tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %28 = arith.addf %in, %in_10 : f32
      linalg.yield %28 : f32
    } -> tensor<?x4xf32>
    %23 = linalg.generic {indexing_maps = [#map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%22 : tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = math.tanh %in : f32
      linalg.yield %28 : f32
    } -> tensor<?x4xf32>
    %24 = linalg.generic {indexing_maps = [#map1, #map1, #map1], iterator_types = ["parallel", "parallel"]} ins(%18, %23 : tensor<?x4xf32>, tensor<?x4xf32>) outs(%14 : tensor<?x4xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %28 = arith.mulf %in, %in_10 : f32
      linalg.yield %28 : f32
    } -> tensor<?x4xf32>
    %25 = tensor.empty() : tensor<f32>
    %26 = linalg.fill ins(%cst : f32) outs(%25 : tensor<f32>) -> tensor<f32>
    %27 = linalg.generic {indexing_maps = [#map1, #map3], iterator_types = ["reduction", "reduction"]} ins(%22 : tensor<?x4xf32>) outs(%26 : tensor<f32>) {
    ^bb0(%in: f32, %out: f32):
      %28 = arith.addf %in, %out : f32
      linalg.yield %28 : f32
    } -> tensor<f32>
    return %24, %22, %27, %arg0 : tensor<?x4xf32>, tensor<?x4xf32>, tensor<f32>, tensor<?x6xf32>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_16_6_torch.float32: "0x0400000069F0303E9155D23E0C2F293EDBCD26BF67C5E73E358B643EC47589BE28C4943E3CA93A3E8998163EC3D5683C62F58B3E4188BCBEDED1A6BD58D876BEFC4D993EA6B3A23CE4BC15BE272BC8BEB4AE03BEC866853BD31B0DBEE2A3253F58DC003FB083ADBF30CB71BF75F7B2BD572958BE3BC5DA3DA489DE3DAC8A873FB2560EBF725541BEC5BC823F548EA53E85BEA93EEC9583BE21F452BFE17BAB3DC7425F3DDF191DBFF1E7AEBEA38B13BD3EDBF1BEC44149BD9B8C433DE0C2913C559C81BEE0FF973E8423E43E3B46243E8977D1BE904DBB3E605E80BEAC10E13E543009BF861AEA3E1D5C24BC01D71FBF6EB720BE5A9ADD3C4EAB0B3EAE70FBBE66BE0DBFE35FCC3DCEF96EBE6228F13DDF6FC23E770B53BF293F023E3BC11C3F705518BE8B91CFBE0D93C03EBEC3013E9858E53E1DC030BE39AC3DBF534D61BD964364BE9F7BC63EB047C63DABBF50BF1BFB18BF0040E23E1505AE3EFDE6A3BEC67709BA3822643EB1D26F3E6951E03E1652033E5C3542BDBC8704BE9522073FFF0D90BF",
      torch_tensor_16_4_torch.float32: "0x04000000A9FB8DBD1E2B873CD67136BF8C662A3E5ABAA6BE2FC9DC3E369B80BDA04DAB3E11031C3F590F443E432FE0BE31D541BFE46E603F29ED63BDCB45B0BE21B8933D5501C4BDFF25DA3E47F88A3CEF45E13BB2EEB6BE3B6B703EBF5504BFBB77AA3E6210433FE92843BFB3D69DBFC4EB9D3EC210A33F4E1E00BFCC1620BFABC6963E8839D7BEE38A81BE743C32BE4A31883ECB834FBEA9460E3E22C5B4BD5E3CD8BE44C023BE644DF3BEAA7B553BD9DA0FBFF6E30BBFBA7D3A3FB2D7D9BC5FC8DCBC0DF4823E927A57BE2D05EABD18AD593ECF98103ED66314BFF155D53EBF2697BE982D07BF8985E6BE8FF547BE604B503FF67716BFEFEAA33D1DD288BF8D614DBA",
      torch_tensor_16_torch.float32: "0x04000000FC49E63EDF57F2BD671DA1BE3D11ED3D253DB33E76E5A93E067A7C3FFF2FD63D30A897BEB00081BD1E7A14BDB5B15E3DE3FC75BC2124B23D6ADE55BF9062D43E"
    }
  }
#-}
