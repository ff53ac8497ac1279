// STEP: memref:align
// FLAGS: --set=stage.memref.alignment=128
memref.global @table : memref<3xi8> = dense<1>

func.func @f() -> memref<3xi8> {
  %buffer = memref.alloc() : memref<3xi8>
  return %buffer : memref<3xi8>
}

// CHECK: memref.global @table {{.*}}alignment = 128
// CHECK: memref.alloc() {alignment = 128
