// Tensors through every kind of control flow and boundary. Each case prints one line.

!v = tensor<?xi32>

func.func private @printI64(i64)
func.func private @printComma()
func.func private @printNewline()

func.func @show(%t: !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %n = tensor.dim %t, %c0 : !v
  scf.for %i = %c0 to %n step %c1 {
    %x = tensor.extract %t[%i] : !v
    %wide = arith.extsi %x : i32 to i64
    func.call @printI64(%wide) : (i64) -> ()
    func.call @printComma() : () -> ()
  }
  call @printNewline() : () -> ()
  return
}

func.func @iota(%n: index) -> !v {
  %t = tensor.generate %n {
  ^bb0(%i: index):
    %x = arith.index_cast %i : index to i32
    tensor.yield %x : i32
  } : !v
  return %t : !v
}

func.func @double(%t: !v) -> !v {
  %r = arith.addi %t, %t : !v
  return %r : !v
}

func.func @poke(%t: !v, %x: i32) -> !v {
  %c0 = arith.constant 0 : index
  %r = tensor.insert %x into %t[%c0] : !v
  return %r : !v
}

func.func @aliases(%t: !v) -> (!v, !v, !v, !v, !v) {
  %new = call @double(%t) : (!v) -> !v
  %constant = arith.constant dense<[7, 8]> : tensor<2xi32>
  %cast = tensor.cast %constant : tensor<2xi32> to !v
  %slice = tensor.extract_slice %new[1] [2] [2] : !v to tensor<2xi32>
  %strided = tensor.cast %slice : tensor<2xi32> to !v
  return %t, %new, %new, %cast, %strided : !v, !v, !v, !v, !v
}

func.func @results(%a: !v) {
  %nine = arith.constant 9 : i32
  %c0 = arith.constant 0 : index
  %poked = call @poke(%a, %nine) : (!v, i32) -> !v
  // CHECK: 9, 1, 2, 3,
  call @show(%poked) : (!v) -> ()
  %r:5 = call @aliases(%a) : (!v) -> (!v, !v, !v, !v, !v)
  %w0 = tensor.insert %nine into %r#0[%c0] : !v
  %w1 = tensor.insert %nine into %r#1[%c0] : !v
  %w3 = tensor.insert %nine into %r#3[%c0] : !v
  // CHECK-NEXT: 9, 1, 2, 3,
  call @show(%w0) : (!v) -> ()
  // CHECK-NEXT: 9, 2, 4, 6,
  call @show(%w1) : (!v) -> ()
  // CHECK-NEXT: 0, 2, 4, 6,
  call @show(%r#2) : (!v) -> ()
  // CHECK-NEXT: 9, 8,
  call @show(%w3) : (!v) -> ()
  // CHECK-NEXT: 2, 6,
  call @show(%r#4) : (!v) -> ()
  // CHECK-NEXT: 0, 1, 2, 3,
  call @show(%a) : (!v) -> ()
  %f = constant @double : (!v) -> !v
  %indirect = call_indirect %f(%a) : (!v) -> !v
  // CHECK-NEXT: 0, 2, 4, 6,
  call @show(%indirect) : (!v) -> ()
  return
}

func.func @fibonacci(%a: !v, %n: index) -> !v {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a, %y = %a) -> (!v, !v) {
    %sum = arith.addi %x, %y : !v
    scf.yield %y, %sum : !v, !v
  }
  return %r#1 : !v
}

// Doubles on odd rounds only, so the loop carries old and new buffers in turn.
func.func @sometimes(%a: !v, %n: index) -> !v {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a) -> !v {
    %odd = arith.index_cast %i : index to i1
    %next = scf.if %odd -> !v {
      %d = func.call @double(%x) : (!v) -> !v
      scf.yield %d : !v
    } else {
      scf.yield %x : !v
    }
    scf.yield %next : !v
  }
  return %r : !v
}

func.func @until(%a: !v, %limit: i32) -> !v {
  %c1 = arith.constant 1 : index
  %r = scf.while (%x = %a) : (!v) -> !v {
    %e = tensor.extract %x[%c1] : !v
    %more = arith.cmpi slt, %e, %limit : i32
    scf.condition(%more) %x : !v
  } do {
  ^bb0(%x: !v):
    %d = func.call @double(%x) : (!v) -> !v
    scf.yield %d : !v
  }
  return %r : !v
}

func.func @branches(%a: !v, %limit: i32) -> !v {
  %c1 = arith.constant 1 : index
  cf.br ^test(%a : !v)
^test(%x: !v):
  %e = tensor.extract %x[%c1] : !v
  %more = arith.cmpi slt, %e, %limit : i32
  cf.cond_br %more, ^body, ^done
^body:
  %d = call @double(%x) : (!v) -> !v
  cf.br ^test(%d : !v)
^done:
  return %x : !v
}

func.func @choose(%a: !v, %which: index, %flag: i1) -> !v {
  %d = call @double(%a) : (!v) -> !v
  %picked = arith.select %flag, %a, %d : !v
  %r = scf.index_switch %which -> !v
  case 0 {
    scf.yield %picked : !v
  }
  case 1 {
    %q = func.call @double(%d) : (!v) -> !v
    scf.yield %q : !v
  }
  default {
    scf.yield %d : !v
  }
  return %r : !v
}

func.func @slices(%a: !v, %flag: i1) -> !v {
  %r = scf.if %flag -> tensor<2xi32> {
    %d = func.call @double(%a) : (!v) -> !v
    %s = tensor.extract_slice %d[1] [2] [2] : !v to tensor<2xi32>
    scf.yield %s : tensor<2xi32>
  } else {
    %s = tensor.extract_slice %a[1] [2] [2] : !v to tensor<2xi32>
    scf.yield %s : tensor<2xi32>
  }
  %cast = tensor.cast %r : tensor<2xi32> to !v
  return %cast : !v
}

func.func @recurse(%a: !v, %n: index) -> !v {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %n, %c0 : index
  cf.cond_br %done, ^base, ^step
^base:
  return %a : !v
^step:
  %d = call @double(%a) : (!v) -> !v
  %less = arith.subi %n, %c1 : index
  %r = call @recurse(%d, %less) : (!v, index) -> !v
  return %r : !v
}

func.func @control_flow(%a: !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0 : i32
  %ten = arith.constant 10 : i32
  %true = arith.constant true
  %false = arith.constant false
  // CHECK-NEXT: 0, 13, 26, 39,
  %0 = call @fibonacci(%a, %c5) : (!v, index) -> !v
  call @show(%0) : (!v) -> ()
  // CHECK-NEXT: 0, 1, 2, 3,
  %1 = call @fibonacci(%a, %c0) : (!v, index) -> !v
  call @show(%1) : (!v) -> ()
  // CHECK-NEXT: 0, 4, 8, 12,
  %2 = call @sometimes(%a, %c5) : (!v, index) -> !v
  call @show(%2) : (!v) -> ()
  // CHECK-NEXT: 0, 16, 32, 48,
  %3 = call @until(%a, %ten) : (!v, i32) -> !v
  call @show(%3) : (!v) -> ()
  // CHECK-NEXT: 0, 1, 2, 3,
  %4 = call @until(%a, %zero) : (!v, i32) -> !v
  call @show(%4) : (!v) -> ()
  // CHECK-NEXT: 0, 16, 32, 48,
  %5 = call @branches(%a, %ten) : (!v, i32) -> !v
  call @show(%5) : (!v) -> ()
  // CHECK-NEXT: 0, 1, 2, 3,
  %6 = call @choose(%a, %c0, %true) : (!v, index, i1) -> !v
  call @show(%6) : (!v) -> ()
  // CHECK-NEXT: 0, 2, 4, 6,
  %7 = call @choose(%a, %c0, %false) : (!v, index, i1) -> !v
  call @show(%7) : (!v) -> ()
  // CHECK-NEXT: 0, 4, 8, 12,
  %8 = call @choose(%a, %c1, %true) : (!v, index, i1) -> !v
  call @show(%8) : (!v) -> ()
  // CHECK-NEXT: 0, 2, 4, 6,
  %9 = call @choose(%a, %c2, %true) : (!v, index, i1) -> !v
  call @show(%9) : (!v) -> ()
  // CHECK-NEXT: 2, 6,
  %10 = call @slices(%a, %true) : (!v, i1) -> !v
  call @show(%10) : (!v) -> ()
  // CHECK-NEXT: 1, 3,
  %11 = call @slices(%a, %false) : (!v, i1) -> !v
  call @show(%11) : (!v) -> ()
  // CHECK-NEXT: 0, 4, 8, 12,
  %12 = call @recurse(%a, %c2) : (!v, index) -> !v
  call @show(%12) : (!v) -> ()
  return
}

func.func @as_memref(%a: !v) -> memref<?xi32> {
  %d = call @double(%a) : (!v) -> !v
  %m = bufferization.to_buffer %d : !v to memref<?xi32>
  return %m : memref<?xi32>
}

func.func @beside_memrefs(%a: !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %five = arith.constant 5 : i32
  %host = memref.alloc(%c4) : memref<?xi32>
  %device = gpu.alloc (%c4) : memref<?xi32>
  %d = call @double(%a) : (!v) -> !v
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %e = tensor.extract %d[%x] : !v
    %more = arith.addi %e, %five : i32
    memref.store %more, %device[%x] : memref<?xi32>
    gpu.terminator
  }
  gpu.memcpy %host, %device : memref<?xi32>, memref<?xi32>
  %before = bufferization.to_tensor %host : memref<?xi32> to !v
  memref.store %five, %host[%c1] : memref<?xi32>
  // CHECK-NEXT: 5, 7, 9, 11,
  call @show(%before) : (!v) -> ()
  %q = call @double(%before) : (!v) -> !v
  bufferization.materialize_in_destination %q in writable %host : (!v, memref<?xi32>) -> ()
  %after = bufferization.to_tensor %host restrict : memref<?xi32> to !v
  // CHECK-NEXT: 10, 14, 18, 22,
  call @show(%after) : (!v) -> ()
  gpu.dealloc %device : memref<?xi32>
  memref.dealloc %host : memref<?xi32>

  %mine = call @as_memref(%a) : (!v) -> memref<?xi32>
  %view = bufferization.to_tensor %mine restrict : memref<?xi32> to !v
  // CHECK-NEXT: 0, 2, 4, 6,
  call @show(%view) : (!v) -> ()
  memref.dealloc %mine : memref<?xi32>

  %copy = bufferization.alloc_tensor() copy(%a) : !v
  %freed = bufferization.to_buffer %copy : !v to memref<?xi32>
  memref.dealloc %freed : memref<?xi32>
  %other = call @double(%a) : (!v) -> !v
  bufferization.dealloc_tensor %other : !v
  return
}

func.func @asynchronous(%a: !v) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %five = arith.constant 5 : i32
  %out = memref.alloc(%c4) : memref<?xi32>
  %d = call @double(%a) : (!v) -> !v
  %start = gpu.wait async
  %done = gpu.launch async [%start] blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                     threads(%x, %y, %z) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %e = tensor.extract %d[%x] : !v
    memref.store %e, %out[%x] : memref<?xi32>
    gpu.terminator
  }
  %changed = tensor.insert %five into %d[%c0] : !v
  // CHECK-NEXT: 5, 2, 4, 6,
  call @show(%changed) : (!v) -> ()
  gpu.wait [%done]
  %seen = bufferization.to_tensor %out restrict : memref<?xi32> to !v
  // CHECK-NEXT: 0, 2, 4, 6,
  call @show(%seen) : (!v) -> ()
  memref.dealloc %out : memref<?xi32>
  return
}

func.func @tiles(%a: !v) {
  %empty = tensor.empty() : tensor<4xi32>
  %r = scf.forall (%i) = (0) to (4) step (2) shared_outs(%out = %empty) -> tensor<4xi32> {
    %in = tensor.extract_slice %a[%i] [2] [1] : !v to tensor<2xi32>
    %squares = arith.muli %in, %in : tensor<2xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %squares into %out[%i] [2] [1] : tensor<2xi32> into tensor<4xi32>
    }
  }
  %cast = tensor.cast %r : tensor<4xi32> to !v
  // CHECK-NEXT: 0, 1, 4, 9,
  call @show(%cast) : (!v) -> ()
  return
}

ml_program.global private mutable @state(dense<[1, 2]> : tensor<2xi32>) : tensor<2xi32>

func.func @step() -> !v {
  %old = ml_program.global_load @state : tensor<2xi32>
  %new = arith.addi %old, %old : tensor<2xi32>
  ml_program.global_store @state = %new : tensor<2xi32>
  %cast = tensor.cast %old : tensor<2xi32> to !v
  return %cast : !v
}

func.func @main() {
  %c4 = arith.constant 4 : index
  %a = call @iota(%c4) : (index) -> !v
  call @results(%a) : (!v) -> ()
  call @control_flow(%a) : (!v) -> ()
  call @beside_memrefs(%a) : (!v) -> ()
  call @asynchronous(%a) : (!v) -> ()
  call @tiles(%a) : (!v) -> ()
  %first = call @step() : () -> !v
  %second = call @step() : () -> !v
  // CHECK-NEXT: 1, 2,
  call @show(%first) : (!v) -> ()
  // CHECK-NEXT: 2, 4,
  call @show(%second) : (!v) -> ()
  return
}
