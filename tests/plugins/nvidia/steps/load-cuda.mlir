// STEP: foreign:load-cuda
// FLAGS: --target=sm_80 --target=sm_90 --profile=debug --set=library.main.sources=[\"main.mlir\",\"hand/scale.cu\"]
gpu.module @scale {
  func.func private @scale_all(memref<?xf32>, f32) attributes {gpu.kernel}
}

// The PTX is for the family's oldest chip, and for as old a driver as can be.
// CHECK: kernels[0] = Kernel(name='scale_all', {{.*}}shared=128, {{.*}}source='hand/scale.cu', {{.*}}by_address=True
// CHECK: .version 8.0
// CHECK-NEXT: .target sm_80
// CHECK-NOT: __gb
// CHECK: .entry scale_all(
// CHECK: .file 1 "hand/scale.cu"

//--- hand/scale.cu
extern "C" __global__ void scale_all(float *x, float a) {
  __shared__ float tile[32];
  tile[threadIdx.x] = a * x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = tile[31 - threadIdx.x];
}
