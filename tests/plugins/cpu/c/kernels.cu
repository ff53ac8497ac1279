// The kernels of memory.c and threads.c.
#define KERNEL(name) extern "C" __global__ void name(unsigned *data)
#define T threadIdx.x
#define B blockIdx.x

extern __shared__ unsigned shared[];

KERNEL(increment) { ++data[B * blockDim.x + T]; }
KERNEL(twice) { *data *= 2; }

KERNEL(use_heap) {
  volatile unsigned *cells[100];
  for (unsigned i = 0; i < 100; i++) *(cells[i] = (unsigned *)malloc(4)) = i;
  for (unsigned i = 0; i < 100; i++)
    if (*cells[i] != i) __trap();
  if ((cells[0] = (unsigned *)malloc(9 << 20)) && *cells[0]) __trap();
  free((void *)cells[99]);
  *cells[99] = 0;
}

KERNEL(reverse) {
  if (shared[T] != ~0u) __trap();
  shared[T] = B * blockDim.x + T;
  if (__syncthreads_count(T % 3 == 0) != (blockDim.x + 2) / 3) __trap();
  data[B * blockDim.x + T] = shared[blockDim.x - 1 - T];
}

// Warp 1 produces for warp 0, twice, and warp 2 takes no part.
KERNEL(produce_and_consume) {
  for (unsigned round = 0; round < 2 && T < 64; round++) {
    if (T < 32) {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      data[round * 32 + T] = shared[T];
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    } else {
      shared[T % 32] = round * 32 + T;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    }
  }
}

KERNEL(crowded_barrier) { asm volatile("bar.sync 1, 64;"); }
KERNEL(just_meet) { __syncthreads(); }
KERNEL(leave_self_out) { __syncwarp(0xF); }

KERNEL(mix_warp_ops) {
  if (T) __syncwarp();
  else *data = __ballot_sync(~0u, 1);
}

KERNEL(exit_early) {
  if (T == 1 || T / 32 == 1 || T == 69) return;
  unsigned lanes = __reduce_add_sync(~0u, 1u);
  if (T == 68) return;
  unsigned threads = __syncthreads_count(1);
  if (T == 67) return;
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;");
  data[T] = lanes * 100 + threads;
}

static __device__ void spin_until(volatile unsigned *word, unsigned value) {
  while (*word != value) {}
}

KERNEL(take_turns_backwards) {
  spin_until(data, blockDim.x - 1 - T);
  atomicAdd(data, 1);
}

KERNEL(meet_six) {
  atomicAdd(data, 1);
  spin_until(data, 6);
}

KERNEL(spin_or_trap) {
  if (B) __trap();
  spin_until(data, 1000);
}

static __device__ __noinline__ unsigned descend(volatile unsigned *depth) {
  volatile unsigned less = *depth - 1;
  return *depth ? descend(&less) + 1 : 0;
}
KERNEL(recur) { *data = descend(data); }

KERNEL(print_everything) {
  const char *volatile format = "%s %-3d|%*.*f|%llx|%hhd|%c|%e|100%%|%y|%";
  if (printf(format, "lane", -7, 7, 2, 2.5, 0x123456789, 255, 'q', 1e10) != 9) __trap();
  printf("%s", (char *)0x101010101010101);
}
