// Element (i, j) of every matrix starts as 10 i + j. Each line of output is a sum of the elements
// weighted by their logical positions, so it changes if any element is misplaced.
#tiles = affine_map<(i, j) -> (i floordiv 4, j floordiv 2, i mod 4, j mod 2)>
!tiled = memref<5x3xi32, #tiles>
!dynamic = memref<?x?xi32, #tiles>
!any_tile = memref<?x3xi32, affine_map<(i, j)[s] -> (i floordiv s, j, i mod s)>>
!by_column = memref<5x3xi32, affine_map<(i, j) -> (j, i)>>
!dynamic_columns = memref<?x?xi32, affine_map<(i, j) -> (j + 1, i + 2)>>
!padded = memref<5x3xi32, affine_map<(i, j) -> (i * 8 + j + 3)>>
!backwards = memref<5x3xi32, strided<[-4, 1], offset: 17>>
!chosen = memref<5x3xi32, strided<[?, 2], offset: ?>>
!plain = memref<5x3xi32>
!shared = memref<5x3xi32, #tiles, #gpu.address_space<workgroup>>
!own = memref<5x3xi32, affine_map<(i, j) -> (j, i)>, #gpu.address_space<private>>

module attributes {gpu.container_module} {
memref.global "private" constant @plain : !plain =
    dense<[[0, 1, 2], [10, 11, 12], [20, 21, 22], [30, 31, 32], [40, 41, 42]]>
memref.global "private" @tiled : !tiled =
    dense<[[0, 1, 2], [10, 11, 12], [20, 21, 22], [30, 31, 32], [40, 41, 42]]>
memref.global "private" constant @by_column : !by_column =
    dense<[[0, 1, 2], [10, 11, 12], [20, 21, 22], [30, 31, 32], [40, 41, 42]]>
memref.global "private" constant @halves : memref<3xbf16, affine_map<(i) -> (i mod 2, i floordiv 2)>> =
    dense<[1.5, 2.5, 3.5]>

gpu.module @kernels {
  gpu.func @add_rows(%m: !dynamic) workgroup(%stage: !shared) private(%own: !own) kernel {
    %c0 = arith.constant 0 : index
    %i = gpu.thread_id x
    %j = gpu.thread_id y
    %x = memref.load %m[%i, %j] : !dynamic
    memref.store %x, %stage[%i, %j] : !shared
    gpu.barrier
    %y = memref.load %stage[%i, %j] : !shared
    memref.store %y, %own[%i, %j] : !own
    %z = memref.load %own[%i, %j] : !own
    %rows = memref.dim %m, %c0 : !dynamic
    %n = arith.index_cast %rows : index to i32
    memref.store %z, %m[%i, %j] : !dynamic
    %old = memref.atomic_rmw addi %n, %m[%i, %j] : (i32, !dynamic) -> i32
    gpu.return
  }
}

func.func private @show(%m: !plain) {
  %zero = arith.constant 0 : i32
  %sum = affine.for %k = 0 to 15 iter_args(%s = %zero) -> i32 {
    %x = affine.load %m[%k floordiv 3, %k mod 3] : !plain
    %w = arith.index_cast %k : index to i32
    %p = arith.muli %x, %w : i32
    %t = arith.addi %s, %p : i32
    affine.yield %t : i32
  }
  vector.print %sum : i32
  return
}

func.func private @show_tiled(%m: !tiled) {
  %out = memref.alloca() : !plain
  memref.copy %m, %out : !tiled to !plain
  func.call @show(%out) : (!plain) -> ()
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %c7 = arith.constant 7 : index
  %seven = arith.constant 7 : i32
  %plain = memref.get_global @plain : !plain
  %out = memref.alloc() : !plain

  // Globals.
  // CHECK: 3115
  %tiled = memref.get_global @tiled : !tiled
  func.call @show_tiled(%tiled) : (!tiled) -> ()
  // CHECK-NEXT: 3115
  %by_column = memref.get_global @by_column : !by_column
  memref.copy %by_column, %out : !by_column to !plain
  func.call @show(%out) : (!plain) -> ()
  // CHECK-NEXT: 2.5
  %halves = memref.get_global @halves : memref<3xbf16, affine_map<(i) -> (i mod 2, i floordiv 2)>>
  %half = memref.load %halves[%c1] : memref<3xbf16, affine_map<(i) -> (i mod 2, i floordiv 2)>>
  vector.print %half : bf16

  // A chain of copies through every kind of layout, on the host and on the device.
  // CHECK-NEXT: 3115
  %padded = gpu.alloc () : !padded
  %backwards = memref.alloc() : !backwards
  %chosen = gpu.alloc ()[%c3, %c7] : !chosen
  %device = gpu.alloc () : !tiled
  %stack = memref.alloca() : !by_column
  gpu.memcpy %padded, %tiled : !padded, !tiled
  gpu.memcpy %backwards, %padded : !backwards, !padded
  gpu.memcpy %chosen, %backwards : !chosen, !backwards
  %t0 = gpu.wait async
  %t1 = gpu.memcpy async [%t0] %device, %chosen : !tiled, !chosen
  %t2 = gpu.memcpy async [%t1] %stack, %device : !by_column, !tiled
  gpu.wait [%t2]
  memref.copy %stack, %out : !by_column to !plain
  func.call @show(%out) : (!plain) -> ()
  gpu.dealloc %padded : !padded
  gpu.dealloc %chosen : !chosen
  memref.dealloc %backwards : !backwards

  // Dynamic sizes are the logical ones, in a kernel too: 5 is added to each element.
  // CHECK-NEXT: 3640
  %dynamic = gpu.alloc (%c5, %c3) : !dynamic
  %cast = memref.cast %device : !tiled to !dynamic
  gpu.memcpy %dynamic, %cast : !dynamic, !dynamic
  gpu.launch_func @kernels::@add_rows blocks in (%c1, %c1, %c1) threads in (%c5, %c3, %c1)
      args(%dynamic : !dynamic)
  %back = memref.cast %dynamic : !dynamic to !tiled
  %host = memref.alloc() : !tiled
  gpu.memcpy %host, %back : !tiled, !tiled
  func.call @show_tiled(%host) : (!tiled) -> ()
  // CHECK-NEXT: 5
  // CHECK-NEXT: 3
  scf.for %axis = %c0 to %c2 step %c1 {
    %size = memref.dim %dynamic, %axis : !dynamic
    vector.print %size : index
  }

  // CHECK-NEXT: 735
  gpu.memset %device, %seven : !tiled, i32
  gpu.memcpy %host, %device : !tiled, !tiled
  func.call @show_tiled(%host) : (!tiled) -> ()

  // Linalg between layouts, and buffers that a loop swaps: the elements double three times.
  // CHECK-NEXT: 24920
  %other = memref.alloc() : !tiled
  linalg.copy ins(%by_column : !by_column) outs(%host : !tiled)
  %last:2 = scf.for %k = %c0 to %c3 step %c1 iter_args(%a = %host, %b = %other) -> (!tiled, !tiled) {
    linalg.add ins(%a, %a : !tiled, !tiled) outs(%b : !tiled)
    scf.yield %b, %a : !tiled, !tiled
  }
  func.call @show_tiled(%last#0) : (!tiled) -> ()

  // A tile size that is a symbol, and padding around dynamic sizes.
  // CHECK-NEXT: 3115
  %any = memref.alloc(%c5)[%c2] : !any_tile
  %columns = memref.alloc(%c5, %c3) : !dynamic_columns
  affine.for %i = 0 to 5 {
    affine.for %j = 0 to 3 {
      %x = affine.load %tiled[%i, %j] : !tiled
      affine.store %x, %any[%i, %j] : !any_tile
    }
  }
  memref.copy %any, %columns : !any_tile to !dynamic_columns
  memref.copy %columns, %out : !dynamic_columns to !plain
  func.call @show(%out) : (!plain) -> ()

  // Vectors hold logical neighbours.
  // CHECK-NEXT: ( ( 31, 32, 7 ), ( 41, 42, 7 ) )
  %v = vector.transfer_read %tiled[%c3, %c1], %seven : !tiled, vector<2x3xi32>
  vector.print %v : vector<2x3xi32>
  // CHECK-NEXT: ( 20, 21, 22 )
  %row = affine.vector_load %by_column[2, 0] : !by_column, vector<3xi32>
  vector.print %row : vector<3xi32>
  // CHECK-NEXT: ( 31, 32, 7, 30, 40 )
  vector.transfer_write %v, %tiled[%c0, %c0] {permutation_map = affine_map<(i, j) -> (j, i)>}
      : vector<2x3xi32>, !tiled
  %column = vector.transfer_read %tiled[%c0, %c0], %seven
      {permutation_map = affine_map<(i, j) -> (i)>} : !tiled, vector<5xi32>
  vector.print %column : vector<5xi32>
  return
}
}
