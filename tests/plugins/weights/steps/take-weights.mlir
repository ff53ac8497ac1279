// STEP: memref:take-weights
// The data leaves the IR, and the global becomes the declaration of a symbol that the link defines.
memref.global "private" constant @w : memref<4xi8> = dense_resource<w>
func.func @at(%i: index) -> i8 {
  %w = memref.get_global @w : memref<4xi8>
  %x = memref.load %w[%i] : memref<4xi8>
  return %x : i8
}
{-# dialect_resources: { builtin: { w: "0x0100000001020304" } } #-}

// CHECK: memref.global "private" constant @w : memref<4xi8> {{{.*}}gpubuild.symbol = "[[SYMBOL:gb_weight_.*]]"}
// CHECK: weights[0]{{.*}}[[SYMBOL]]
