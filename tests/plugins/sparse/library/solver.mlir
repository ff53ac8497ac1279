// Ten products by one host matrix, then the square of a device one in the asynchronous ops that
// MLIR's own sparsifier emits.
func.func private @gb_sparse_has(i32) -> i32
llvm.func @mgpuCreateSparseEnv()
llvm.func @mgpuDestroySparseEnv()

memref.global "private" constant @positions : memref<4xi32> = dense<[0, 2, 3, 4]>
memref.global "private" constant @columns : memref<4xi32> = dense<[0, 1, 2, 0]>
memref.global "private" @values : memref<4xf32> = dense<[1.0, 1.0, 1.0, -1.0]>
memref.global "private" @x : memref<3xf32> = dense<[1.0, 2.0, 3.0]>
memref.global "private" @y : memref<3xf32> = dense<0.0>

func.func private @accumulate() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c10 = arith.constant 10 : index
  %positions = memref.get_global @positions : memref<4xi32>
  %columns = memref.get_global @columns : memref<4xi32>
  %values = memref.get_global @values : memref<4xf32>
  %x = memref.get_global @x : memref<3xf32>
  %y = memref.get_global @y : memref<3xf32>
  %none = memref.alloca() : memref<0xi8>
  %library = arith.constant 0 : i32
  scf.for %turn = %c0 to %c10 step %c1 {
    %has = func.call @gb_sparse_has(%library) : (i32) -> i32
    %yes = arith.trunci %has : i32 to i1
    scf.if %yes {
      %a = gpu.create_csr %c3, %c3, %c4, %positions, %columns, %values
          : memref<4xi32>, memref<4xi32>, memref<4xf32>
      %dx = gpu.create_dn_tensor %x, %c3 : index into memref<3xf32>
      %dy = gpu.create_dn_tensor %y, %c3 : index into memref<3xf32>
      gpu.spmv %a, %dx, %dy, %none : memref<0xi8> into f32
      gpu.destroy_sp_mat %a
      gpu.destroy_dn_tensor %dx
      gpu.destroy_dn_tensor %dy
    }
  }
  %result = vector.load %y[%c0] : memref<3xf32>, vector<3xf32>
  vector.print %result : vector<3xf32>
  return
}

func.func private @square() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %positions = memref.get_global @positions : memref<4xi32>
  %columns = memref.get_global @columns : memref<4xi32>
  %values = memref.get_global @values : memref<4xf32>
  %held, %t0 = gpu.alloc async [] () : memref<4xf32>
  %t1 = gpu.memcpy async [%t0] %held, %values : memref<4xf32>, memref<4xf32>
  %a, %t2 = gpu.create_csr async [%t1] %c3, %c3, %c4, %positions, %columns, %held
      : memref<4xi32>, memref<4xi32>, memref<4xf32>
  %starts, %t3 = gpu.alloc async [%t2] () : memref<4xi32>
  %no_columns, %t4 = gpu.alloc async [%t3] (%c0) : memref<?xi32>
  %no_values, %t5 = gpu.alloc async [%t4] (%c0) : memref<?xf32>
  %c, %t6 = gpu.create_csr async [%t5] %c3, %c3, %c0, %starts, %no_columns, %no_values
      : memref<4xi32>, memref<?xi32>, memref<?xf32>
  %work, %t7 = gpu.spgemm_create_descr async [%t6]
  %estimate, %t8 = gpu.spgemm_work_estimation_or_compute async [%t7] {WORK_ESTIMATION}
      %a, %a, %c, %work, %c0, %no_values : f32 into memref<?xf32>
  %bytes, %t9 = gpu.spgemm_work_estimation_or_compute async [%t8] {COMPUTE}
      %a, %a, %c, %work, %c0, %no_values : f32 into memref<?xf32>
  %buffer, %t10 = gpu.alloc async [%t9] (%bytes) : memref<?xi8>
  %used, %t11 = gpu.spgemm_work_estimation_or_compute async [%t10] {COMPUTE}
      %a, %a, %c, %work, %bytes, %buffer : f32 into memref<?xi8>
  %m, %n, %entries, %t12 = gpu.spmat_get_size async [%t11] %c
  %found = memref.alloc(%entries) : memref<?xi32>
  %products = memref.alloc(%entries) : memref<?xf32>
  %t13 = gpu.set_csr_pointers async [%t12] %c, %starts, %found, %products
      : memref<4xi32>, memref<?xi32>, memref<?xf32>
  %t14 = gpu.spgemm_copy async [%t13] %a, %a, %c, %work : f32
  %t15 = gpu.spgemm_destroy_descr async [%t14] %work
  %t16 = gpu.destroy_sp_mat async [%t15] %c
  gpu.wait [%t16]
  vector.print %entries : index
  %where = vector.load %found[%c0] : memref<?xi32>, vector<6xi32>
  vector.print %where : vector<6xi32>
  %what = vector.load %products[%c0] : memref<?xf32>, vector<6xf32>
  vector.print %what : vector<6xf32>
  memref.dealloc %found : memref<?xi32>
  memref.dealloc %products : memref<?xf32>
  return
}

func.func @main() {
  llvm.call @mgpuCreateSparseEnv() : () -> ()
  call @accumulate() : () -> ()
  llvm.call @mgpuDestroySparseEnv() : () -> ()
  call @square() : () -> ()
  return
}
