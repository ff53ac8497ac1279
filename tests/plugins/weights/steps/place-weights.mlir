// STEP: link:place-weights
// FLAGS: --set stage.link.weights=safetensors
memref.global "private" constant @w : memref<4xi8> = dense_resource<w>
func.func @at(%i: index) -> i8 {
  %w = memref.get_global @w : memref<4xi8>
  %x = memref.load %w[%i] : memref<4xi8>
  return %x : i8
}
{-# dialect_resources: { builtin: { w: "0x0100000041424344" } } #-}

// The library gets a table of the weights, and their bytes go to the file beside it.
// CHECK: objects[weight_table] = {{.*}}main/w
// CHECK: outputs[weights] = {{.*}}{"main/w":{"dtype":"I8","shape":[4],"data_offsets":[0,4]}} {{ *}}ABCD
