memref.global "private" constant @flags : memref<10xi1> =
    dense<[true, false, true, true, false, false, false, true, true, false]>
memref.global "private" @nibbles : memref<4xi4> = dense<[-8, -1, 3, 7]>
memref.global "private" @ones : memref<3xi2> = dense<1>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c10 = arith.constant 10 : index
  %c64 = arith.constant 64 : index
  %true = arith.constant true
  %false = arith.constant false
  %flags = memref.get_global @flags : memref<10xi1>
  %nibbles = memref.get_global @nibbles : memref<4xi4>

  // Neighbouring threads write neighbouring elements, through shared memory.
  // CHECK: ( 1, 0, 0, 1, 1, 1, 0, 0, 1, 0 )
  %out = memref.alloc() : memref<10xi1>
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c10, %sy = %c1, %sz = %c1)
             workgroup(%stage : memref<10xi1, 3>) {
    %x = memref.load %flags[%tx] : memref<10xi1>
    %mirror = affine.apply affine_map<(i) -> (9 - i)>(%tx)
    memref.store %x, %stage[%mirror] : memref<10xi1, 3>
    gpu.barrier
    %y = memref.load %stage[%tx] : memref<10xi1, 3>
    %z = arith.xori %y, %true : i1
    memref.store %z, %out[%tx] : memref<10xi1>
    gpu.terminator
  }
  %all = vector.load %out[%c0] : memref<10xi1>, vector<10xi1>
  vector.print %all : vector<10xi1>

  // CHECK-NEXT: ( 1, 0, 1, 0 )
  %tail = vector.transfer_read %flags[%c0], %false : memref<10xi1>, vector<3xi1>
  vector.transfer_write %tail, %out[%c0] : vector<3xi1>, memref<10xi1>
  memref.store %false, %out[%c3] : memref<10xi1>
  %head = vector.load %out[%c0] : memref<10xi1>, vector<4xi1>
  vector.print %head : vector<4xi1>

  // CHECK-NEXT: ( 1, 0, 1, 1, 0, 0, 0, 1, 1, 0 )
  %device = gpu.alloc () : memref<10xi1>
  gpu.memset %device, %true : memref<10xi1>, i1
  gpu.memcpy %out, %device : memref<10xi1>, memref<10xi1>
  linalg.map { arith.andi } ins(%flags, %out : memref<10xi1>, memref<10xi1>) outs(%out : memref<10xi1>)
  %same = vector.load %out[%c0] : memref<10xi1>, vector<10xi1>
  vector.print %same : vector<10xi1>

  // Atomics wrap at four bits, and know the sign: -8 + 64 * 3, max(-1, 3), minu(3, 15), 7 | 15.
  // CHECK-NEXT: ( -8, 3, 3, -1 )
  %three = arith.constant 3 : i4
  %minus = arith.constant -1 : i4
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    %a = memref.atomic_rmw addi %three, %nibbles[%c0] : (i4, memref<4xi4>) -> i4
    %b = memref.atomic_rmw maxs %three, %nibbles[%c1] : (i4, memref<4xi4>) -> i4
    %c = memref.atomic_rmw minu %minus, %nibbles[%c2] : (i4, memref<4xi4>) -> i4
    %d = memref.atomic_rmw ori %minus, %nibbles[%c3] : (i4, memref<4xi4>) -> i4
    gpu.terminator
  }
  %four = vector.load %nibbles[%c0] : memref<4xi4>, vector<4xi4>
  %wide = arith.extsi %four : vector<4xi4> to vector<4xi32>
  vector.print %wide : vector<4xi32>

  // An element has its own byte, and its sign is extended.
  // CHECK-NEXT: ( -1, -1, 3, -1 )
  %bytes = memref.alloc() : memref<4xi8>
  %view = memref.view %bytes[%c0][] : memref<4xi8> to memref<4xi4>
  gpu.memset %view, %minus : memref<4xi4>, i4
  memref.store %three, %view[%c2] : memref<4xi4>
  %raw = vector.load %bytes[%c0] : memref<4xi8>, vector<4xi8>
  vector.print %raw : vector<4xi8>

  // CHECK-NEXT: 1
  %ones = memref.get_global @ones : memref<3xi2>
  %one = memref.load %ones[%c2] : memref<3xi2>
  %n = arith.extui %one : i2 to i32
  vector.print %n : i32
  return
}
