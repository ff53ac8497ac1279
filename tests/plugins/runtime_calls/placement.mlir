// Each case prints a line, and has buffers of a size of its own so that its copies can be told
// apart in the trace.
!any = memref<?xi32, strided<[?], offset: ?>>

func.func private @bump(!any)
func.func private @fresh(index) -> memref<?xi32>
func.func private @printMemrefI32(memref<*xi32>)
func.func private @atoi(index) -> i32
memref.global "private" @counters : memref<25xi32> = dense<5>

func.func private @fill(%m: !any, %x: i32) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %m, %c0 : !any
  %end = scf.while (%i = %c0) : (index) -> index {
    %more = arith.cmpi ult, %i, %n : index
    scf.condition(%more) %i : index
  } do {
  ^bb0(%i: index):
    memref.store %x, %m[%i] : !any
    %c1 = arith.constant 1 : index
    %next = arith.addi %i, %c1 : index
    scf.yield %next : index
  }
  return
}

func.func private @last(%m: !any) -> i32 {
  %c0 = arith.constant 0 : index
  %n = memref.dim %m, %c0 : !any
  %x = affine.load %m[symbol(%n) - 1] : !any
  return %x : i32
}

func.func private @show(%m: !any) {
  %x = func.call @last(%m) : (!any) -> i32
  vector.print %x : i32
  return
}

func.func private @heap(%n: index, %x: i32) -> !any {
  %m = memref.alloc(%n) : memref<?xi32>
  %any = memref.cast %m : memref<?xi32> to !any
  func.call @fill(%any, %x) : (!any, i32) -> ()
  return %any : !any
}

func.func private @on_stack(%x: i32) {
  %m = memref.alloca() : memref<11xi32>
  %any = memref.cast %m : memref<11xi32> to !any
  func.call @fill(%any, %x) : (!any, i32) -> ()
  func.call @bump(%any) : (!any) -> ()
  func.call @show(%any) : (!any) -> ()
  func.call @bump(%any) : (!any) -> ()
  return
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c100 = arith.constant 100 : index
  %zero = arith.constant 0 : i32
  %seven = arith.constant 7 : i32

  // prints: 107
  %c10 = arith.constant 10 : index
  %heap = func.call @heap(%c10, %seven) : (index, i32) -> !any
  scf.for %k = %c0 to %c100 step %c1 {
    func.call @bump(%heap) : (!any) -> ()
  }
  func.call @show(%heap) : (!any) -> ()

  // The second buffer lies where the first did.
  // prints: 8
  // prints: 1
  func.call @on_stack(%seven) : (i32) -> ()
  func.call @on_stack(%zero) : (i32) -> ()

  // prints: 105
  scf.for %k = %c0 to %c100 step %c1 {
    %g = memref.get_global @counters : memref<25xi32>
    %any = memref.cast %g : memref<25xi32> to !any
    func.call @bump(%any) : (!any) -> ()
  }
  %g = memref.get_global @counters : memref<25xi32>
  %gx = memref.load %g[%c3] : memref<25xi32>
  vector.print %gx : i32

  // A buffer that a kernel in another file made, and that never needs uploading.
  // prints: 13
  %c13 = arith.constant 13 : index
  %fresh = func.call @fresh(%c13) : (index) -> memref<?xi32>
  %fresh_any = memref.cast %fresh : memref<?xi32> to !any
  func.call @bump(%fresh_any) : (!any) -> ()
  func.call @show(%fresh_any) : (!any) -> ()
  memref.dealloc %fresh : memref<?xi32>

  // Swapped in a loop, and then selected.
  // prints: 57
  // prints: 50
  %c14 = arith.constant 14 : index
  %a = func.call @heap(%c14, %seven) : (index, i32) -> !any
  %b = func.call @heap(%c14, %zero) : (index, i32) -> !any
  %ends:2 = scf.for %k = %c0 to %c100 step %c1 iter_args(%p = %a, %q = %b) -> (!any, !any) {
    func.call @bump(%p) : (!any) -> ()
    scf.yield %q, %p : !any, !any
  }
  func.call @show(%ends#0) : (!any) -> ()
  %is_more = arith.cmpi sgt, %gx, %seven : i32
  %chosen = arith.select %is_more, %b, %a : !any
  func.call @show(%chosen) : (!any) -> ()

  // The host and kernels take turns on views that interleave.
  // prints: [3, 9, 3, 9, 3, 9, 3, 9, 3, 9, 3, 9, 3, 9, 3, 9, 3, 9]
  %c18 = arith.constant 18 : index
  %both = func.call @heap(%c18, %zero) : (index, i32) -> !any
  scf.for %k = %c0 to %c3 step %c1 {
    %odd = memref.subview %both[1] [9] [2] : !any to memref<9xi32, strided<[?], offset: ?>>
    %odd_any = memref.cast %odd : memref<9xi32, strided<[?], offset: ?>> to !any
    func.call @fill(%odd_any, %seven) : (!any, i32) -> ()
    func.call @bump(%both) : (!any) -> ()
    func.call @bump(%odd_any) : (!any) -> ()
  }
  // C code that is called indirectly sees the result.
  %print = func.constant @printMemrefI32 : (memref<*xi32>) -> ()
  %other = func.constant @ignore : (memref<*xi32>) -> ()
  %callee = arith.select %is_more, %print, %other : (memref<*xi32>) -> ()
  %unranked = memref.cast %both : !any to memref<*xi32>
  func.call_indirect %callee(%unranked) : (memref<*xi32>) -> ()

  // Views that are rebuilt from a buffer's base, in a kernel and in a loop on the host.
  // prints: 14
  // prints: 14
  %c15 = arith.constant 15 : index
  %whole = func.call @heap(%c15, %seven) : (index, i32) -> !any
  %base, %offset, %size, %stride = memref.extract_strided_metadata %whole
      : !any -> memref<i32>, index, index, index
  gpu.launch blocks(%bx, %by, %bz) in (%nx = %size, %ny = %c1, %nz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
    %one = memref.reinterpret_cast %base to offset: [%bx], sizes: [], strides: []
        : memref<i32> to memref<i32, strided<[], offset: ?>>
    %old = memref.atomic_rmw addi %seven, %one[] : (i32, memref<i32, strided<[], offset: ?>>) -> i32
    gpu.terminator
  }
  scf.for %k = %c13 to %c15 step %c1 {
    %one = memref.reinterpret_cast %base to offset: [%k], sizes: [], strides: []
        : memref<i32> to memref<i32, strided<[], offset: ?>>
    %x = memref.load %one[] : memref<i32, strided<[], offset: ?>>
    vector.print %x : i32
  }

  // Tasks work on one buffer in turn.
  // prints: 9
  %c16 = arith.constant 16 : index
  %shared = func.call @heap(%c16, %seven) : (index, i32) -> !any
  %first = async.execute {
    func.call @bump(%shared) : (!any) -> ()
    async.yield
  }
  %second = async.execute [%first] {
    func.call @bump(%shared) : (!any) -> ()
    async.yield
  }
  async.await %second : !async.token
  func.call @show(%shared) : (!any) -> ()

  // C code that gets an address as a number: '7' becomes '8'.
  // prints: 8
  %digit = arith.constant 55 : i32
  %text = func.call @heap(%c1, %digit) : (index, i32) -> !any
  func.call @bump(%text) : (!any) -> ()
  %address = memref.extract_aligned_pointer_as_index %text : !any -> index
  %parsed = func.call @atoi(%address) : (index) -> i32
  vector.print %parsed : i32

  // A stack buffer that outlives its branch.
  // prints: 8
  %branch = scf.if %is_more -> !any {
    %m = memref.alloca() : memref<17xi32>
    %any = memref.cast %m : memref<17xi32> to !any
    func.call @fill(%any, %seven) : (!any, i32) -> ()
    scf.yield %any : !any
  } else {
    scf.yield %heap : !any
  }
  func.call @bump(%branch) : (!any) -> ()
  func.call @show(%branch) : (!any) -> ()

  // Strided fills and copies of wide and odd elements.
  // prints: ( 0, 81985529216486895, 0, 81985529216486895, 0, 81985529216486895 )
  %none = arith.constant 0 : i64
  %wide = arith.constant 0x0123456789ABCDEF : i64
  %device = gpu.alloc () : memref<3x2xi64>
  %column = memref.subview %device[0, 0] [3, 1] [1, 1] : memref<3x2xi64> to memref<3xi64, strided<[2]>>
  gpu.memset %column, %wide : memref<3xi64, strided<[2]>>, i64
  %words = memref.alloc() : memref<6xi64>
  gpu.memset %words, %none : memref<6xi64>, i64
  %odd_words = memref.subview %words[1] [3] [2] : memref<6xi64> to memref<3xi64, strided<[2], offset: 1>>
  gpu.memcpy %odd_words, %column : memref<3xi64, strided<[2], offset: 1>>, memref<3xi64, strided<[2]>>
  %v = vector.load %words[%c0] : memref<6xi64>, vector<6xi64>
  vector.print %v : vector<6xi64>
  // prints: 1193046
  %triple = arith.constant 0x123456 : i24
  %triples = memref.alloc() : memref<7xi24, strided<[3], offset: 1>>
  gpu.memset %triples, %triple : memref<7xi24, strided<[3], offset: 1>>, i24
  %t = memref.load %triples[%c3] : memref<7xi24, strided<[3], offset: 1>>
  %printable = arith.extui %t : i24 to i32
  vector.print %printable : i32
  return
}

func.func private @ignore(%m: memref<*xi32>) {
  return
}
