!shared = memref<8xi32, #gpu.address_space<workgroup>>
!own = memref<?xi32, #gpu.address_space<private>>
!global = memref<8xi32, #gpu.address_space<global>>
!bytes = memref<?xi8, #gpu.address_space<workgroup>>

func.func private @sum(%m: memref<?xi32>) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %n = memref.dim %m, %c0 : memref<?xi32>
  %sum = scf.for %i = %c0 to %n step %c1 iter_args(%s = %zero) -> i32 {
    %x = memref.load %m[%i] : memref<?xi32>
    %t = arith.addi %s, %x : i32
    scf.yield %t : i32
  }
  return %sum : i32
}

func.func private @rotate(%x: i32, %me: index) -> i32 {
  %stage = memref.alloca() : memref<8xi32, 3>
  memref.store %x, %stage[%me] : memref<8xi32, 3>
  gpu.barrier
  %next = affine.apply affine_map<(i) -> ((i + 1) mod 8)>(%me)
  %y = memref.load %stage[%next] : memref<8xi32, 3>
  gpu.barrier
  return %y : i32
}

func.func private @show(%device: !global) {
  %c0 = arith.constant 0 : index
  %plain = memref.memory_space_cast %device : !global to memref<8xi32>
  %host = memref.alloca() : memref<8xi32>
  gpu.memcpy %host, %plain : memref<8xi32>, memref<8xi32>
  %v = vector.load %host[%c0] : memref<8xi32>, vector<8xi32>
  vector.print %v : vector<8xi32>
  return
}

memref.global "private" @table : memref<16xi32> =
    dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c7 = arith.constant 7 : index
  %c8 = arith.constant 8 : index
  %many = arith.constant 100000 : index
  %table = memref.get_global @table : memref<16xi32>
  %out = gpu.alloc () : !global

  // One thread copies a strided view to a buffer that the whole block then sees.
  // CHECK: ( 15, 13, 11, 9, 7, 5, 3, 1 )
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %stage = memref.alloc() : !shared
    %first = arith.cmpi eq, %tx, %c0 : index
    scf.if %first {
      %odd = memref.subview %table[1] [8] [2] : memref<16xi32> to memref<8xi32, strided<[2], offset: 1>>
      memref.copy %odd, %stage : memref<8xi32, strided<[2], offset: 1>> to !shared
    }
    gpu.barrier
    %mirror = arith.subi %c7, %tx : index
    %x = vector.load %stage[%mirror] : !shared, vector<1xi32>
    vector.store %x, %out[%tx] : !global, vector<1xi32>
    memref.dealloc %stage : !shared
    gpu.terminator
  }
  func.call @show(%out) : (!global) -> ()

  // Each thread has a buffer of its own size; a helper has a shared one.
  // CHECK-NEXT: ( 1, 3, 6, 10, 15, 21, 28, 0 )
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1) {
    %n = arith.addi %tx, %c1 : index
    %own = memref.alloc(%n) : !own
    %head = memref.subview %table[0] [%n] [1] : memref<16xi32> to memref<?xi32, strided<[1]>>
    memref.copy %head, %own : memref<?xi32, strided<[1]>> to !own
    %plain = memref.memory_space_cast %own : !own to memref<?xi32>
    %sum = func.call @sum(%plain) : (memref<?xi32>) -> i32
    memref.dealloc %own : !own
    %x = func.call @rotate(%sum, %tx) : (i32, index) -> i32
    memref.store %x, %out[%tx] : !global
    gpu.terminator
  }
  func.call @show(%out) : (!global) -> ()

  // A size with no bound comes from the heap, and a loop's stack buffers do not pile up.
  // CHECK-NEXT: ( 0, 1, 4, 9, 16, 25, 36, 49 )
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1)
             private(%mine : memref<1xi32, 5>) {
    %x = memref.load %table[%tx] : memref<16xi32>
    %n = arith.index_cast %x : i32 to index
    scf.for %k = %c0 to %many step %c1 {
      %fixed = memref.alloca() : memref<64xi32, 1>
      %varying = memref.alloca(%n) : memref<?xi32>
      memref.store %x, %fixed[%tx] : memref<64xi32, 1>
      linalg.fill ins(%x : i32) outs(%varying : memref<?xi32>)
      %y = memref.load %fixed[%tx] : memref<64xi32, 1>
      %z = func.call @sum(%varying) : (memref<?xi32>) -> i32
      %least = arith.minsi %y, %z : i32
      memref.store %least, %mine[%c0] : memref<1xi32, 5>
    }
    %kept = memref.load %mine[%c0] : memref<1xi32, 5>
    %heap = memref.alloc(%n) : memref<?xi32>
    linalg.fill ins(%kept : i32) outs(%heap : memref<?xi32>)
    %sum = func.call @sum(%heap) : (memref<?xi32>) -> i32
    memref.dealloc %heap : memref<?xi32>
    memref.store %sum, %out[%tx] : !global
    gpu.terminator
  }
  func.call @show(%out) : (!global) -> ()

  // Dynamic shared memory, an attribution with no space, and two buffers that a loop swaps.
  // CHECK-NEXT: ( 2, 3, 4, 5, 6, 7, 0, 1 )
  %size = arith.constant 64 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c8, %sy = %c1, %sz = %c1)
             dynamic_shared_memory_size %size workgroup(%other : memref<8xi32>) {
    %bytes = gpu.dynamic_shared_memory : !bytes
    %c32 = arith.constant 32 : index
    %view = memref.view %bytes[%c32][] : !bytes to !shared
    %plain = memref.memory_space_cast %view : !shared to memref<8xi32>
    %x = memref.load %table[%tx] : memref<16xi32>
    %c = vector.broadcast %x : i32 to vector<1xi32>
    vector.transfer_write %c, %view[%tx] : vector<1xi32>, !shared
    %next = affine.apply affine_map<(i) -> ((i + 1) mod 8)>(%tx)
    %last:2 = scf.for %k = %c0 to %c2 step %c1 iter_args(%a = %plain, %b = %other)
        -> (memref<8xi32>, memref<8xi32>) {
      gpu.barrier
      %y = memref.load %a[%next] : memref<8xi32>
      memref.store %y, %b[%tx] : memref<8xi32>
      scf.yield %b, %a : memref<8xi32>, memref<8xi32>
    }
    %z = memref.load %last#0[%tx] : memref<8xi32>
    memref.store %z, %out[%tx] : !global
    gpu.terminator
  }
  func.call @show(%out) : (!global) -> ()
  return
}
