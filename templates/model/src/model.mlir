#loc1 = loc("torch/nn/modules/sparse.py":189:0)
#loc2 = loc("export.py":19:0)
#loc3 = loc("torch/nn/modules/linear.py":134:0)
#map = affine_map<(d0, d1, d2) -> (d0, d1)>
#map1 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map3 = affine_map<(d0, d1) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d1)>
#map5 = affine_map<(d0, d1) -> (d0)>
#map6 = affine_map<(d0, d1) -> (d0, 0)>
#loc4 = loc(callsite(#loc1 at #loc2))
#loc5 = loc(callsite(#loc3 at #loc2))
module {
  func.func @forward(%arg0: tensor<?x4xi64> loc(callsite(#loc1 at #loc2))) -> tensor<?x3xf32> {
    %c0 = arith.constant 0 : index loc(#loc)
    %c32 = arith.constant 32 : index loc(#loc)
    %c0_i64 = arith.constant 0 : i64 loc(#loc)
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc)
    %cst_0 = arith.constant 0xFF800000 : f32 loc(#loc2)
    %cst_1 = arith.constant dense_resource<torch_tensor_3_torch.float32> : tensor<3xf32> loc(#loc5)
    %cst_2 = arith.constant dense_resource<torch_tensor_3_8_torch.float32> : tensor<3x8xf32> loc(#loc5)
    %cst_3 = arith.constant dense_resource<torch_tensor_32_8_torch.float32> : tensor<32x8xf32> loc(#loc4)
    %cst_4 = arith.constant 4.000000e+00 : f32 loc(#loc)
    %dim = tensor.dim %arg0, %c0 : tensor<?x4xi64> loc(#loc4)
    %0 = tensor.empty(%dim) : tensor<?x4x8xf32> loc(#loc4)
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0 : tensor<?x4xi64>) outs(%0 : tensor<?x4x8xf32>) {
    ^bb0(%in: i64 loc(callsite(#loc1 at #loc2)), %out: f32 loc(callsite(#loc1 at #loc2))):
      %23 = arith.index_cast %in : i64 to index loc(#loc4)
      %24 = linalg.index 2 : index loc(#loc4)
      %25 = arith.cmpi slt, %23, %c32 : index loc(#loc4)
      cf.assert %25, "index must be smaller than dim size" loc(#loc4)
      %26 = arith.cmpi sge, %in, %c0_i64 : i64 loc(#loc4)
      cf.assert %26, "index must be larger or equal to 0" loc(#loc4)
      %extracted = tensor.extract %cst_3[%23, %24] : tensor<32x8xf32> loc(#loc4)
      linalg.yield %extracted : f32 loc(#loc4)
    } -> tensor<?x4x8xf32> loc(#loc4)
    %2 = tensor.empty(%dim) : tensor<?x8xf32> loc(#loc2)
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<?x8xf32>) -> tensor<?x8xf32> loc(#loc2)
    %4 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "reduction", "parallel"]} ins(%1 : tensor<?x4x8xf32>) outs(%3 : tensor<?x8xf32>) {
    ^bb0(%in: f32 loc(callsite(#loc1 at #loc2)), %out: f32 loc("export.py":19:0)):
      %23 = arith.addf %in, %out : f32 loc(#loc2)
      linalg.yield %23 : f32 loc(#loc2)
    } -> tensor<?x8xf32> loc(#loc2)
    %5 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<?x8xf32>) outs(%2 : tensor<?x8xf32>) {
    ^bb0(%in: f32 loc("export.py":19:0), %out: f32 loc("export.py":19:0)):
      %23 = arith.divf %in, %cst_4 : f32 loc(#loc2)
      linalg.yield %23 : f32 loc(#loc2)
    } -> tensor<?x8xf32> loc(#loc2)
    %6 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<?x8xf32>) outs(%2 : tensor<?x8xf32>) {
    ^bb0(%in: f32 loc("export.py":19:0), %out: f32 loc("export.py":19:0)):
      %23 = arith.cmpf ugt, %in, %cst : f32 loc(#loc2)
      %24 = arith.select %23, %in, %cst : f32 loc(#loc2)
      linalg.yield %24 : f32 loc(#loc2)
    } -> tensor<?x8xf32> loc(#loc2)
    %7 = tensor.empty() : tensor<8x3xf32> loc(#loc5)
    %transposed = linalg.transpose ins(%cst_2 : tensor<3x8xf32>) outs(%7 : tensor<8x3xf32>) permutation = [1, 0]  loc(#loc5)
    %8 = tensor.empty(%dim) : tensor<?x3xf32> loc(#loc5)
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<?x3xf32>) -> tensor<?x3xf32> loc(#loc5)
    %10 = linalg.matmul ins(%6, %transposed : tensor<?x8xf32>, tensor<8x3xf32>) outs(%9 : tensor<?x3xf32>) -> tensor<?x3xf32> loc(#loc5)
    %11 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel"]} ins(%10, %cst_1 : tensor<?x3xf32>, tensor<3xf32>) outs(%8 : tensor<?x3xf32>) {
    ^bb0(%in: f32 loc(callsite(#loc3 at #loc2)), %in_5: f32 loc(callsite(#loc3 at #loc2)), %out: f32 loc(callsite(#loc3 at #loc2))):
      %23 = arith.addf %in, %in_5 : f32 loc(#loc5)
      linalg.yield %23 : f32 loc(#loc5)
    } -> tensor<?x3xf32> loc(#loc5)
    %12 = tensor.empty(%dim) : tensor<?xi64> loc(#loc2)
    %13 = linalg.fill ins(%c0_i64 : i64) outs(%12 : tensor<?xi64>) -> tensor<?xi64> loc(#loc2)
    %14 = tensor.empty(%dim) : tensor<?xf32> loc(#loc2)
    %15 = linalg.fill ins(%cst_0 : f32) outs(%14 : tensor<?xf32>) -> tensor<?xf32> loc(#loc2)
    %16:2 = linalg.generic {indexing_maps = [#map3, #map5, #map5], iterator_types = ["parallel", "reduction"]} ins(%11 : tensor<?x3xf32>) outs(%15, %13 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32 loc(callsite(#loc3 at #loc2)), %out: f32 loc("export.py":19:0), %out_5: i64 loc("export.py":19:0)):
      %23 = linalg.index 1 : index loc(#loc2)
      %24 = arith.index_cast %23 : index to i64 loc(#loc2)
      %25 = arith.maximumf %in, %out : f32 loc(#loc2)
      %26 = arith.cmpf ogt, %in, %out : f32 loc(#loc2)
      %27 = arith.select %26, %24, %out_5 : i64 loc(#loc2)
      linalg.yield %25, %27 : f32, i64 loc(#loc2)
    } -> (tensor<?xf32>, tensor<?xi64>) loc(#loc2)
    %expanded = tensor.expand_shape %16#0 [[0, 1]] output_shape [%dim, 1] : tensor<?xf32> into tensor<?x1xf32> loc(#loc2)
    %17 = linalg.generic {indexing_maps = [#map3, #map6, #map3], iterator_types = ["parallel", "parallel"]} ins(%11, %expanded : tensor<?x3xf32>, tensor<?x1xf32>) outs(%8 : tensor<?x3xf32>) {
    ^bb0(%in: f32 loc(callsite(#loc3 at #loc2)), %in_5: f32 loc("export.py":19:0), %out: f32 loc("export.py":19:0)):
      %23 = arith.subf %in, %in_5 : f32 loc(#loc2)
      linalg.yield %23 : f32 loc(#loc2)
    } -> tensor<?x3xf32> loc(#loc2)
    %18 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel"]} ins(%17 : tensor<?x3xf32>) outs(%8 : tensor<?x3xf32>) {
    ^bb0(%in: f32 loc("export.py":19:0), %out: f32 loc("export.py":19:0)):
      %23 = math.exp %in : f32 loc(#loc2)
      linalg.yield %23 : f32 loc(#loc2)
    } -> tensor<?x3xf32> loc(#loc2)
    %19 = tensor.empty(%dim) : tensor<?x1xf32> loc(#loc2)
    %20 = linalg.fill ins(%cst : f32) outs(%19 : tensor<?x1xf32>) -> tensor<?x1xf32> loc(#loc2)
    %21 = linalg.generic {indexing_maps = [#map3, #map6], iterator_types = ["parallel", "reduction"]} ins(%18 : tensor<?x3xf32>) outs(%20 : tensor<?x1xf32>) {
    ^bb0(%in: f32 loc("export.py":19:0), %out: f32 loc("export.py":19:0)):
      %23 = arith.addf %in, %out : f32 loc(#loc2)
      linalg.yield %23 : f32 loc(#loc2)
    } -> tensor<?x1xf32> loc(#loc2)
    %22 = linalg.generic {indexing_maps = [#map3, #map6, #map3], iterator_types = ["parallel", "parallel"]} ins(%18, %21 : tensor<?x3xf32>, tensor<?x1xf32>) outs(%8 : tensor<?x3xf32>) {
    ^bb0(%in: f32 loc("export.py":19:0), %in_5: f32 loc("export.py":19:0), %out: f32 loc("export.py":19:0)):
      %23 = arith.divf %in, %in_5 : f32 loc(#loc2)
      linalg.yield %23 : f32 loc(#loc2)
    } -> tensor<?x3xf32> loc(#loc2)
    return %22 : tensor<?x3xf32> loc(#loc2)
  } loc(#loc4)
} loc(#loc)
#loc = loc(unknown)

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_3_torch.float32: "0x040000000A8B383CF59B73BE655292BE",
      torch_tensor_3_8_torch.float32: "0x04000000C16AB3BE0D6C233EC1DF2DBE5D9A71BE2C9250BE0528503EE5B93F3EB1EF8A3EDE51033E0AD0F1BD9257CABD04EAD53DDECD943EF8DEC43D034C2BBEAA2F2ABEEF25ABBE7A6F9C3D762B4BBE7864A1BE4ABB9E3EAA1C6BBE8BBE24BD8871CF3D",
      torch_tensor_32_8_torch.float32: "0x04000000851B90BF8A8093BFD64B80BE5D25DEBE1545593F8327313F6DCCA1BEC15F07C03801A53EF4B4A1BFFF30B33EBBC39D3E776FF53D936B9E3F8EF28E3F7C367DBEC223ADBF4614D9BF0410113F5D234B3F8B4D193F5B0DC7BFCAC6AEBE4E2FED3F6B0C403F2BE315BFEB8E31BEA4E13B3EC0D6B13F000DCB3F9C40723F33FB57BFC8131DBF6467013D2840FCBE70607E3ED01FE13ED637E63DF80A243F3CDFE13EB987D1BD9CDD4A3F534F94BE1712573D2FDA053F55571340B704BCBF9E18CBBF9F4F2CBFDE715F3FF415873FAA1C363E10DD6BBE0894C8BE5D150B3F1752CABE9476E4BE24783E3F75AFC23FAD455A40D9FDC3BF23F89DBFC2ECE83FFC300DBF3EBA11BF3F836B3F392F8E3F981AA53FCE34BDBF8B4D2440C23CF2BE4FCDAB3EC18DD0BF00BC0CBFD6ACF5BE42D6FFBED09288BF57B68E3F2C0C10BEDE454E3F5C2DBFBD86E22F3FD69B56BF25C9693A5F86573F47D1CCBE170D853FD85FB73EACE77BBE6E5C134031DBF0BF90AE4BBDDCC185BF3DDD74BFB458093D3CC8353FC5ABD23F041AAEBFE16AB03E0D16053FAD4027C01326D9BF37B869BE43568F3E46DA7C3EEF769D3D190FAD3E59A7E83E0FF4E93EFA885DBFCC03483F12426DBFF01560BE1CD81BC0555495BD55350BBD9967763F2EC6B23EEFE46BBF812C66BD2B691FBFFE6CEDBEF7FCF53F731ACEBE95C0FD3DA017953F35626C3FE492B13FEA2462BFD47BD6BE1C094EBFCBCB103FDB401C3F5C0BEF3E22AFF93F9D1388BFF75C9EBD6A62EE3DC80F18BF0A399FBFF115D1BD504B84BF3212A0BE30AF7B3EBDEF84BEB25AF23D74D0793EA211953F41C0933E24F0C53EB3E34DBEB483F1BDD4CF443E13AC45BF843EF3BF4FD0053E9C4C34BF1B23A13E9A2B213E434EC53EDC96773F99B77DBF076C9A3EFAC8DBBDDA9A7F3F8B57FFBE2AD8423FF7481E3FF9CAA03EF7735A3E36DDF5BD2D8EB83E32C9A0BE1B138ABF0897763E93B7B2BF887687BD517AB7BE41E1C7BFCE93B5BE96608A3F2FA2063EB469C93FCB0B483F77118ABF8C8D38BFEF42BC3F08208D3E2AB22A3F52907EBF143D98BFDF1499BFEB430FBF9C91083F7153D03E3F07CA3E92A02F3E7844603F1FFD92BE1AC5823F5D5C98BDFCCD8BBFB0B7C83EDD32183FCB8A293F1E689ABF2B811B3F78120CBF3EE6953F0EACC73DB79F763F6C1F573FC277A0BF4AA17C3F6D43FDBEC13AA4BF6B89743F464CA43FE0752ABF9AAC103FDC4D933EFFB308BDF6EB87BF4558EABDB6C9AFBE351FC93FB136443EBD87C23E303B14BEEC3A233F460590BE5939AABF476B11BEC7BD08BF2BFC05BF8B8B5C3F051063BFF0B9563F1192933FAA6BE1BFAD26BDBFD5B9E0BFF8FC9B3DAD0F8ABF225DB83F357FE2BD1DAD133FF93B2DBE791F83BD21EB843F9625683F8D76F3BE0DE95EBF7B37143ECD90F33FF5E1C73E"
    }
  }
#-}
