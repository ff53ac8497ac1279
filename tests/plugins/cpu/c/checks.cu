// Kernels for test_checks.py. `data` has the words 0 to 1023, and nothing has written `fresh`.
// After the name come the blocks, the threads, and the blocks of a cluster. A BUG's report must have
// its words, and name each line that is marked HERE.
#define RIGHT(name, ...) extern "C" __global__ void name(int *data, int *fresh)
#define BUG RIGHT
#define T threadIdx.x
#define B blockIdx.x
#define PTX(text, ...) asm volatile(text :: __VA_ARGS__ : "memory")
#define AT(pointer) "r"((unsigned)__cvta_generic_to_shared(pointer))

__shared__ __align__(128) int tile[1024];
__shared__ int word;
__shared__ long long mbarrier;

#define INIT(count) PTX("mbarrier.init.shared.b64 [%0], " #count ";", AT(&mbarrier))
#define SET_UP(count) if (!T) INIT(count); __syncthreads()
#define ARRIVE PTX("mbarrier.arrive.shared.b64 _, [%0];", AT(&mbarrier))
#define EXPECT(bytes) PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], " #bytes ";", AT(&mbarrier))
#define WAIT(parity)                                                                               \
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }",  \
      AT(&mbarrier), "r"(parity))
#define LOAD_256                                                                                   \
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];",  \
      AT(tile), "l"(data), AT(&mbarrier))
#define STORE_256                                                                                  \
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256; cp.async.bulk.commit_group;",  \
      "l"(fresh), AT(tile))
#define COPY(to, from)                                                                             \
  PTX("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;", AT(to), "l"(from))
#define PROXY_FENCE PTX("fence.proxy.async;")
#define CLUSTER_SYNC PTX("barrier.cluster.arrive; barrier.cluster.wait;")
#define PEER(pointer) ((int *)__cluster_map_shared_rank(pointer, B ^ 1))
#define WGMMA                                                                                      \
  float d[4];                                                                                      \
  asm volatile("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 "      \
               "{%0, %1, %2, %3}, %4, %4, 0, 1, 1, 0, 0; wgmma.commit_group.sync.aligned;"         \
               : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])                                    \
               : "l"(__cvta_generic_to_shared(tile) >> 4 | 8ull << 16 | 16ull << 32) : "memory")
#define WGMMA_WAIT asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]) :: "memory")
#define FILL_TILE for (int i = T; i < 1024; i += blockDim.x) tile[i] = data[i] / 1024

// Bounds and alignment

BUG(one_byte_over, 1, 1, 0, "out of bounds, at offset 4096 of an allocation of 4096") {
  ((char *)data)[4096] = 1;  // HERE
}
BUG(one_byte_before, 1, 1, 0, "out of bounds, at offset -1") {
  *fresh = ((char *)data)[-1];  // HERE
}
BUG(misaligned_vector, 1, 1, 0, "misaligned") {
  *(int4 *)fresh = *(int4 *)(data + 2);  // HERE
}
BUG(past_a_shared_array, 1, 32, 0, "out of bounds") {
  word = 0;
  tile[993 + T] = 1;  // HERE
  __syncthreads();
  fresh[T] = tile[993] + word;
}
BUG(past_a_private_array, 1, 5, 0, "out of bounds") {
  int own[4] = {data[0], data[1], data[2], data[3]};
  fresh[T] = own[data[T]];  // HERE
}

// Races of threads

BUG(lanes_with_no_syncwarp, 1, 32, 0, "race on shared memory") {
  tile[T] = T;  // HERE
  fresh[T] = tile[T ^ 1];  // HERE
}
BUG(a_shuffle_orders_no_memory, 1, 32, 0, "race on global memory") {
  data[T] = 1 + T;  // HERE
  int other = __shfl_xor_sync(~0u, T, 1);
  fresh[T] = data[other];  // HERE
}
BUG(lost_update, 2, 1, 0, "race on global memory") {
  ++*data;  // HERE
}
BUG(last_warp_reads_a_sum, 1, 64, 0, "race on global memory") {
  atomicAdd(data, 1);  // HERE
  if (T == 63) *fresh = *data;  // HERE
}
BUG(last_block_reads_a_sum, 3, 1, 0, "race on global memory") {
  atomicAdd(data, 1);  // HERE
  if (B == 2) *fresh = *data;  // HERE
}
BUG(a_flag_is_read_by_one_who_did_not_write_it, 1, 96, 0, "race on global memory") {
  if (T < 64) *data = 1;  // HERE
  if (T == 95) *fresh = data[T - 95];  // HERE
}
BUG(the_same_in_one_warp, 1, 32, 0, "race on shared memory") {
  if (!T) word = 0;
  __syncthreads();
  if (data[T] > 20) word = 1;  // HERE
  if (!T) *fresh = *(int *)((char *)&word + data[0]);  // HERE
}
BUG(the_same_between_blocks, 3, 1, 0, "race on global memory") {
  if (B < 2) *data = 1;  // HERE
  if (B == 2) *fresh = *data;  // HERE
}
BUG(a_flag_with_no_fence, 2, 1, 0, "race on global memory") {
  if (!B) data[1] = 7;  // HERE
  if (!B) atomicExch(data, 1);
  if (B) while (!atomicAdd(data, 0)) {}
  if (B) *fresh = data[1];  // HERE
}
BUG(a_fence_of_the_block, 2, 1, 0, "race on global memory") {
  if (!B) data[1] = 7;  // HERE
  __threadfence_block();
  if (!B) atomicExch(data, 1);
  if (B) while (!atomicAdd(data, 0)) {}
  if (B) *fresh = data[1];  // HERE
}
BUG(atomics_of_the_block, 2, 1, 0, "its scope is only the block") {
  atomicAdd_block(data, 1);  // HERE
}
BUG(a_peer_is_read_too_soon, 2, 32, 2, "race on shared memory") {
  tile[T] = T;  // HERE
  __syncthreads();
  fresh[B * 32 + T] = PEER(tile)[T];  // HERE
  CLUSTER_SYNC;
}
BUG(a_peer_may_have_ended, 2, 32, 2, "may have ended") {
  tile[T] = T;
  CLUSTER_SYNC;
  if (B) fresh[T] = PEER(tile)[T];  // HERE
}
BUG(the_same_the_other_way, 2, 32, 2, "may have ended") {
  tile[T] = T;
  CLUSTER_SYNC;
  if (!B) fresh[T] = PEER(tile)[T];  // HERE
}
RIGHT(peers, 4, 64, 2) {
  tile[T] = T;
  CLUSTER_SYNC;
  fresh[B * 64 + T] = ((int *)__cluster_map_shared_rank(tile, ~B & 1))[63 - T];
  CLUSTER_SYNC;
}
RIGHT(all_store_one_value_and_read_it, 2, 96, 0) {
  word = data[5];
  fresh[B * 96 + T] = *(int *)((char *)&word + data[0]);
}
RIGHT(each_block_stores_one_value_and_reads_it, 6, 96, 0) {
  if (!T) *fresh = 7;
  __syncthreads();
  data[B * 96 + T] = *fresh;
}
RIGHT(one_value_from_two_lines, 3, 64, 0) {
  if (T % 2) *fresh = data[1];
  else fresh[data[0]] = 1;
}
RIGHT(histogram, 3, 64, 0) {
  if (T < 8) tile[T] = 0;
  __syncthreads();
  atomicAdd(tile + data[T + 8] % 8, 1);
  __syncthreads();
  if (T < 8) atomicAdd(data + T, tile[T]);
}
RIGHT(tickets, 3, 64, 0) { fresh[atomicAdd(data, 1)] = T; }
RIGHT(spin_lock, 4, 40, 0) {
  while (atomicCAS(data, 0, 1)) {}
  __threadfence();
  ++data[1];
  __threadfence();
  atomicExch(data, 0);
}
RIGHT(the_last_block_sums, 5, 64, 0) {
  fresh[B * 64 + T] = T;
  __threadfence();
  __syncthreads();
  if (!T) word = atomicInc((unsigned *)data, 5) == 4;
  __syncthreads();
  for (int i = 0; word && i < 5; i++) data[1 + T] += fresh[i * 64 + 63 - T];
}
RIGHT(grid_barriers, 3, 64, 0) {
  for (int round = 1; round <= 4; round++) {
    int *own = data + 1 + (B + round) % 3 * 64 + T;
    *own += round;
    __syncthreads();
    if (!T) {
      __threadfence();
      atomicAdd(data, 1);
      while (*(volatile int *)data < 3 * round) {}
      __threadfence();
    }
    __syncthreads();
  }
}
RIGHT(maximum_by_swaps, 3, 64, 0) {
  for (int old = *data, seen; (seen = atomicCAS(data, old, max(old, B + T))) != old;) old = seen;
}
RIGHT(bytes_side_by_side, 2, 64, 0) { ((char *)fresh)[T * 2 + B] = T; }
RIGHT(tree_that_ends_in_a_warp, 1, 128, 0) {
  tile[T] = data[T];
  __syncthreads();
  for (int step = 64; step; step /= 2) {
    if (T < step) tile[T] += tile[T + step];
    if (step > 32) __syncthreads();
    else __syncwarp();
  }
  if (!T) *fresh = *tile;
}

// Races with what is in flight

BUG(one_group_too_few, 1, 32, 0, "still in flight") {
  COPY(tile + T, data + T);
  COPY(tile + 32 + T, data + T);  // HERE
  PTX("cp.async.wait_group 1;");
  fresh[T] = tile[T];
  fresh[32 + T] = tile[32 + T];  // HERE
}
BUG(a_copy_over_what_is_read, 1, 64, 0, "race on shared memory") {
  tile[T] = T;
  __syncthreads();
  fresh[T] = tile[63 - T];  // HERE
  COPY(tile + T, data + T);  // HERE
}
BUG(the_source_changes, 1, 32, 0, "still in flight") {
  COPY(tile + T, data + T);  // HERE
  data[T] = 5;  // HERE
}
BUG(the_wrong_parity, 1, 64, 0, "still in flight") {
  SET_UP(1);
  if (!T) EXPECT(256);
  if (!T) LOAD_256;  // HERE
  WAIT(1);
  fresh[T] = tile[T];  // HERE
}
BUG(a_stage_is_filled_again_too_soon, 1, 64, 0, "race on shared memory") {
  SET_UP(1);
  for (int round = 0; round < 2; round++) {
    if (!T) EXPECT(256);
    if (!T) LOAD_256;  // HERE
    WAIT(round);
    fresh[round * 64 + T] = tile[T];  // HERE
  }
}
BUG(a_store_is_not_waited_for, 1, 64, 0, "still in flight") {
  tile[T] = T;
  PROXY_FENCE;
  __syncthreads();
  if (!T) STORE_256;  // HERE
  __syncthreads();
  tile[T] = 0;  // HERE
}
BUG(no_proxy_fence, 1, 64, 0, "fence.proxy.async") {
  tile[T] = T;  // HERE
  __syncthreads();
  if (!T) STORE_256;  // HERE
}
BUG(an_operand_of_wgmma_changes, 1, 128, 0, "race on shared memory") {
  FILL_TILE;
  PROXY_FENCE;
  __syncthreads();
  WGMMA;  // HERE
  __syncthreads();
  tile[T] = 1;  // HERE
  WGMMA_WAIT;
}
BUG(an_accumulator_is_stored_too_soon, 1, 128, 0, "still in flight") {
  FILL_TILE;
  PROXY_FENCE;
  __syncthreads();
  WGMMA;
  fresh[T] = __float_as_int(d[0]);  // HERE
}
RIGHT(wgmma, 1, 256, 0) {
  for (int round = 0; round < 2; round++) {
    FILL_TILE;
    PROXY_FENCE;
    __syncthreads();
    WGMMA;
    WGMMA_WAIT;
    fresh[T] = __float_as_int(d[0]);
    __syncthreads();
  }
}
RIGHT(bulk_copies, 1, 64, 0) {
  SET_UP(1);
  for (int round = 0; round < 3; round++) {
    if (!T) EXPECT(256);
    if (!T) LOAD_256;
    WAIT(round % 2);
    tile[T]++;
    PROXY_FENCE;
    __syncthreads();
    if (!T) STORE_256;
    if (!T) PTX("cp.async.bulk.wait_group 0;");
  }
}
RIGHT(copies_that_an_mbarrier_counts, 1, 64, 0) {
  SET_UP(64);
  COPY(tile + T, data + T);
  PTX("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];", AT(&mbarrier));
  WAIT(0);
  fresh[T] = tile[63 - T];
}

// Uninitialized memory

BUG(a_sum_with_no_start, 1, 32, 0, "uninitialized") {
  atomicAdd(fresh, 1);  // HERE
}
BUG(half_of_a_word, 1, 1, 0, "uninitialized") {
  ((short *)fresh)[data[0]] = 1;
  *data = *fresh + 1;  // HERE
}
BUG(a_branch_on_garbage, 1, 32, 0, "uninitialized") {
  if (T < 31) tile[T] = T;
  __syncthreads();
  if (tile[T ^ 1] == 5) data[T] = 1;  // HERE
}
BUG(garbage_as_an_index, 1, 1, 0, "uninitialized") {
  *data = data[*fresh & 7];  // HERE
}
BUG(garbage_through_shared_memory_and_a_shuffle, 1, 32, 0, "uninitialized") {
  tile[T] = fresh[T];  // HERE
  __syncthreads();
  data[T] = __shfl_xor_sync(~0u, tile[31 - T], 1) * 2;
}
BUG(garbage_times_zero, 1, 32, 0, "uninitialized") {
  ((float *)data)[T] = ((float *)fresh)[T] * data[T];  // HERE
}
BUG(garbage_is_printed, 1, 1, 0, "uninitialized") {
  printf("%.0s%c", "", *fresh & 1 ? ' ' : '\t');  // HERE
}
BUG(another_blocks_shared_memory, 2, 1, 0, "uninitialized") {
  if (!B) tile[data[0]] = 1;
  fresh[B] = tile[0];  // HERE
}
RIGHT(padding_that_is_left_out, 1, 32, 0) {
  if (T < 20) tile[T] = data[T];
  __syncthreads();
  float own = *(volatile int *)(tile + T), value = expf(own) + sqrtf(own) + sinf(own) + 1 / own;
  asm volatile("" : "+f"(value));
  float sum = T < 20 ? value : 0;
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (!T) *fresh = sum;
}
RIGHT(a_struct_with_padding, 1, 32, 0) {
  struct __align__(8) pair { int large; char small; } *pairs = (pair *)tile;
  pairs[T].large = T, pairs[T].small = T;
  __syncthreads();
  ((pair *)fresh)[T] = pairs[31 - T];
}
RIGHT(bits_that_are_masked_in, 1, 32, 0) {
  volatile int *own = tile + T;
  *own = *own & ~0xFF | T;
  fresh[T] = *own & 0xFF;
}

// Barriers

BUG(a_barrier_in_a_branch, 1, 64, 0, "cannot complete") {
  tile[T] = T;
  if (T < 40) __syncthreads();  // HERE
}
BUG(a_barrier_in_an_uneven_loop, 1, 64, 0, "cannot complete") {
  for (int i = T; i < 96; i += 64) {
    tile[T] = i;
    __syncthreads();  // HERE
    fresh[i] = tile[T ^ 1];
    __syncwarp();
  }
}
BUG(named_barriers_that_cross, 1, 64, 0, "cannot complete") {
  if (T < 32) PTX("bar.sync 1, 64;");  // HERE
  else PTX("bar.sync 2, 64;");  // HERE
}
BUG(an_arrival_too_few, 1, 64, 0, "lacks 1 of 65 arrivals") {
  SET_UP(65);
  ARRIVE;
  WAIT(0);  // HERE
}
BUG(bytes_too_many, 1, 32, 0, "256 bytes fewer than it expects") {
  SET_UP(1);
  if (!T) EXPECT(512);
  if (!T) LOAD_256;
  WAIT(0);  // HERE
}
BUG(bytes_too_few, 1, 32, 0, "128 bytes too few") {
  SET_UP(1);
  if (!T) EXPECT(128);
  if (!T) LOAD_256;
  WAIT(0);  // HERE
}
BUG(no_init, 1, 32, 0, "uninitialized mbarrier") {
  ARRIVE;  // HERE
}
BUG(no_barrier_after_init, 1, 64, 0, "race") {
  if (!T) INIT(64);
  ARRIVE;  // HERE
}
BUG(a_count_too_small, 1, 64, 0, "race on shared memory") {
  SET_UP(32);
  tile[T] = T;
  ARRIVE;
  WAIT(0);
  fresh[T] = tile[63 - T];  // HERE
}
RIGHT(an_early_return, 1, 64, 0) {
  if (T >= 40) return;
  tile[T] = T;
  __syncthreads();
  fresh[T] = tile[39 - T];
}
RIGHT(an_mbarrier_for_a_barrier, 1, 64, 0) {
  SET_UP(64);
  for (int round = 0; round < 4; round++) {
    if (round % 2) fresh[T] = tile[63 - T];
    else tile[T] = round + T;
    ARRIVE;
    WAIT(round % 2);
  }
}
