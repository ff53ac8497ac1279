// Kernels in the styles of real CUDA code. Each reads `in` and writes `out`.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/pipeline>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

namespace cg = cooperative_groups;
using namespace nvcuda;

#define KERNEL(name, In, Out, ...)                                                                 \
  __device__ __forceinline__ void name##_body(const In *in, Out *out, int t);                      \
  extern "C" __global__ void __VA_ARGS__ name(char *in, char *out, char *) {                       \
    name##_body((const In *)in, (Out *)out, threadIdx.x);                                          \
  }                                                                                                \
  __device__ __forceinline__ void name##_body(const In *in, Out *out, int t)

template <class Out, class... T> __device__ void put(Out *out, T... values) {
  out += (blockIdx.x * blockDim.x + threadIdx.x) * sizeof...(T);
  ((*out++ = (Out)values), ...);
}

template <class T> __device__ void library(T x, T *out) {
  T size = fabs(x);
  put(out, sin(x), tan(x), exp(x / 99), log(size), pow(size, T(1.5)), atan2(x, T(3)), erf(x),
      cbrt(x), fmod(x, T(3)), tanh(x), lgamma(size + 3), rsqrt(size), hypot(x, T(2)), round(x));
}
KERNEL(libdevice_f32, float, float) { library(in[t], out); }
KERNEL(libdevice_f64, double, double) { library(in[t], out); }

KERNEL(narrow_floats, float, float) {
  float x = in[t];
  __half h = x;
  __nv_bfloat16 b = x;
  __half2 pair = __hfma2(__floats2half2_rn(x, -x), __half2half2(2), __half2half2(1));
  put(out, h * h, hexp(h), hsqrt(__habs(h)), h / __half(3), __hmax(pair.x, pair.y), h > __half(1),
      b + b, hlog(__habs(b)), __nv_fp8_e4m3(x), __nv_fp8_e5m2(x), __shfl_xor_sync(~0u, h, 1));
}

struct Record {
  char tag;
  double weight;
  short parts[3];
};
__device__ __noinline__ Record shifted(Record r, int by) {
  r.parts[by % 3] += r.tag;
  r.weight *= by;
  return r;
}
struct Shape {
  __device__ virtual int area(int side) const { return side * side; }
};
struct Wedge : Shape {
  __device__ int area(int side) const override { return side * side / 2; }
};
__device__ __noinline__ int area_of(const Shape &shape, int side) { return shape.area(side); }
__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ int negated(int x) { return -x; }
__device__ int (*functions[])(int) = {fibonacci, negated};
__constant__ short primes[2][3] = {{2, 3}, {5, 7, 11}};
__device__ const char *words[] = {"zero", "one"};
__device__ struct __attribute__((packed)) {
  char tag;
  const char *text;
} packed = {7, &"packed"[1]};

KERNEL(language, int, long long) {
  int x = in[t], steps = 0, chosen, own[5] = {};
  Record r = shifted({(char)-t, 1.5, {1, 2, 3}}, x);
  for (int n = x + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2, own[n % 5]++;
  switch (x % 8) {
  case 0: chosen = in[1]; break;
  case 1: chosen = x * x; break;
  case 2: x++;
  case 3: chosen = x + in[2]; break;
  case 5: chosen = 77 / x; break;
  default: chosen = -1;
  }
  x = in[t];
  Shape square;
  Wedge wedge;
  int *heap = new int[2]{x, t}, sum = heap[0] + heap[t % 2];
  delete[] heap;
  put(out, r.parts[x % 3], r.weight * 2, steps, own[1], chosen, area_of(t % 2 ? wedge : square, x),
      functions[t % 2](x % 12), primes[t % 2][x % 3], words[t % 2][x % 3], packed.text[x % 5], sum,
      ((long long)x << 40) / (t + 3));
}

KERNEL(groups, int, int) {
  cg::thread_block block = cg::this_thread_block();
  auto tile = cg::tiled_partition<8>(block);
  auto warp = cg::tiled_partition<32>(block);
  auto alike = cg::labeled_partition(warp, in[t] % 3);
  int x = in[t], rank = -1, first = -1;
  if (x % 2) {
    cg::coalesced_group odd = cg::coalesced_threads();
    rank = odd.thread_rank(), first = odd.shfl(x, odd.size() - 1);
  }
  put(out, cg::reduce(tile, x, cg::plus<int>()), cg::inclusive_scan(tile, x), tile.ballot(x % 2),
      cg::reduce(alike, (float)x, cg::plus<float>()), rank, first, __syncthreads_count(x % 2),
      __syncthreads_or(x == 5), cg::this_grid().thread_rank());
}

KERNEL(wide_tiles, int, int) {
  __shared__ cg::block_tile_memory<128> scratch;
  auto tile = cg::tiled_partition<64>(cg::this_thread_block(scratch));
  put(out, cg::reduce(tile, in[t], cg::plus<int>()), tile.shfl(in[t], 40));
}

KERNEL(cub_blocks, int, int) {
  using Sort = cub::BlockRadixSort<int, 64, 2>;
  using Scan = cub::BlockScan<int, 64>;
  __shared__ union {
    Sort::TempStorage sort;
    Scan::TempStorage scan;
  } room;
  int keys[] = {in[2 * t], in[2 * t + 1]}, sums[2];
  Sort(room.sort).Sort(keys);
  __syncthreads();
  Scan(room.scan).InclusiveSum(keys, sums);
  put(out, sums[0], sums[1]);
}

#pragma nv_diag_suppress static_var_with_dynamic_init
KERNEL(staged, int, int) {
  cg::thread_block block = cg::this_thread_block();
  __shared__ alignas(16) int stages[2][64], last[64];
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  if (t == 0) init(&full, blockDim.x);
  auto pipeline = cuda::make_pipeline(block, &state);
  int sum = 0;
  for (int used = 0, fetched = 0; used < 4; used++) {
    for (; fetched < 4 && fetched < used + 2; fetched++) {
      pipeline.producer_acquire();
      cuda::memcpy_async(block, stages[fetched % 2], in + 64 * fetched, sizeof *stages, pipeline);
      pipeline.producer_commit();
    }
    pipeline.consumer_wait();
    sum += stages[used % 2][63 - t];
    pipeline.consumer_release();
  }
  cuda::memcpy_async(block, last, in, cuda::aligned_size_t<16>(sizeof last), full);
  full.arrive_and_wait();
  int other = last[t ^ 33];
  block.sync();
  cg::memcpy_async(block, last, in + 64, sizeof last);
  cg::wait(block);
  put(out, sum, other, last[t ^ 33]);
}

// The lanes of one warp wait for each other's turn at the lock.
KERNEL(locked, int, int) {
  cuda::atomic_ref<int, cuda::thread_scope_device> lock(out[0]);
  while (lock.exchange(1, cuda::memory_order_acquire)) {}
  out[1] += in[t];
  lock.store(0, cuda::memory_order_release);
  cuda::atomic_ref<short, cuda::thread_scope_device>(*(short *)&out[2]).fetch_add(in[t]);
}

template <class T, class Stored, class Sum, int M, int N, int K>
__device__ void multiply(const float *in, float *&out) {
  __shared__ alignas(32) Stored a[M * K], b[K * N];
  __shared__ alignas(32) Sum c[M * N];
  for (int at = threadIdx.x; at < M * K; at += 32) a[at] = (int)in[at];
  for (int at = threadIdx.x; at < K * N; at += 32) b[at] = (int)in[at];
  __syncwarp();
  wmma::fragment<wmma::matrix_a, M, N, K, T, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, M, N, K, T, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, M, N, K, Sum> sums;
  wmma::load_matrix_sync(left, a, K);
  wmma::load_matrix_sync(right, b, N);
  wmma::fill_fragment(sums, 1);
  wmma::mma_sync(sums, left, right, sums);
  wmma::store_matrix_sync(c, sums, M, wmma::mem_col_major);
  __syncwarp();
  for (int at = threadIdx.x; at < M * N; at += 32) out[at] = c[at];
  out += 256;
}
KERNEL(tensor_cores, float, float) {
  multiply<__half, __half, __half, 16, 16, 16>(in, out);
  multiply<__nv_bfloat16, __nv_bfloat16, float, 8, 32, 16>(in, out);
  multiply<signed char, signed char, int, 16, 16, 16>(in, out);
  multiply<wmma::precision::tf32, float, float, 16, 16, 8>(in, out);
  multiply<double, double, double, 8, 8, 4>(in, out);
}

KERNEL(clusters, int, int, __cluster_dims__(2, 1, 1)) {
  cg::cluster_group cluster = cg::this_cluster();
  __shared__ int own[32], total;
  own[t] = in[t] + blockIdx.x;
  if (t == 0) total = 0;
  cluster.sync();
  int *other = cluster.map_shared_rank(own, cluster.block_rank() ^ 1), theirs = other[31 - t];
  atomicAdd(cluster.map_shared_rank(&total, 0), own[t]);
  cluster.sync();
  put(out, theirs, total, cluster.query_shared_rank(other), cg::this_grid().cluster_rank());
}
