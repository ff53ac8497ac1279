// STEP: read:run-generator
// FLAGS: --set 'library.main.sources=["sizes.py"]'
// CHECK: data = func.func private @f2(memref<2xf32>)
// CHECK-NEXT: func.func private @f4(memref<4xf32>)

//--- sizes.py
for size in (2, 4):
    print(f"func.func private @f{size}(memref<{size}xf32>)")
