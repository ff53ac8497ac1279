!barrier = !nvgpu.mbarrier.group<memorySpace = #gpu.address_space<workgroup>>
!tile = memref<64x64xf16, #gpu.address_space<workgroup>>
!map = !nvgpu.tensormap.descriptor<tensor = !tile, swizzle = swizzle_128b, l2promo = l2promo_128b,
                                   oob = nan, interleave = none>
!operand = !nvgpu.warpgroup.descriptor<tensor = !tile>
!sums = !nvgpu.warpgroup.accumulator<fragmented = vector<64x64xf32>>
!view = memref<?x?xf16, strided<[?, ?], offset: ?>>

func.func private @describe(%view: !view, %width: index) -> !map {
  %c64 = arith.constant 64 : index
  %any = memref.cast %view : !view to memref<*xf16>
  %map = nvgpu.tma.create.descriptor %any box[%c64, %width] : memref<*xf16> -> !map
  return %map : !map
}

// Squares a tile of `from`, and copies it to `to`.
func.func @copy(%from: !view, %to: !view, %width: index, %times: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %bytes = arith.constant 8192 : index
  %dynamic = arith.constant 16384 : i32
  %source = func.call @describe(%from, %width) : (!view, index) -> !map
  %target = func.call @describe(%to, %width) : (!view, index) -> !map
  scf.for %turn = %c0 to %times step %c1 {
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
        threads(%t, %ty, %tz) in (%sx = %c128, %sy = %c1, %sz = %c1)
        dynamic_shared_memory_size %dynamic workgroup(%tile: !tile) {
      %barrier = nvgpu.mbarrier.create -> !barrier
      %first = arith.cmpi eq, %t, %c0 : index
      nvgpu.mbarrier.init %barrier[%c0], %c1, predicate = %first : !barrier
      gpu.barrier
      scf.if %first {
        nvgpu.tma.fence.descriptor %source : !map
        nvgpu.mbarrier.arrive.expect_tx %barrier[%c0], %bytes : !barrier
        nvgpu.tma.async.load %source[%c0, %c0], %barrier[%c0] to %tile : !map, !barrier -> !tile
      }
      %even = arith.constant false
      nvgpu.mbarrier.try_wait.parity %barrier[%c0], %even, %bytes : !barrier
      %a = nvgpu.warpgroup.generate.descriptor %tile, %source : !tile, !map -> !operand
      %zeros = nvgpu.warpgroup.mma.init.accumulator -> !sums
      %sums = scf.for %k = %c0 to %times step %c1 iter_args(%old = %zeros) -> !sums {
        %new = nvgpu.warpgroup.mma %a, %a, %old {transposeB} : !operand, !operand, !sums -> !sums
        scf.yield %new : !sums
      }
      %memory = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      %square = memref.view %memory[%c0][] : memref<?xi8, #gpu.address_space<workgroup>>
          to memref<64x64xf32, #gpu.address_space<workgroup>>
      nvgpu.warpgroup.mma.store %sums, %square
          : !sums to memref<64x64xf32, #gpu.address_space<workgroup>>
      scf.if %first {
        nvgpu.tma.async.store %tile to %target[%c0, %c0] : !tile -> !map
        nvvm.cp.async.bulk.commit.group
        nvvm.cp.async.bulk.wait_group 0
      }
      gpu.terminator
    }
  }
  return
}
