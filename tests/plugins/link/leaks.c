/* Makes each kind of call argv[1] times, then twice as often, and prints how the process grew. */
#include <assert.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "k.h"

static float numbers[8];
static k_memref_1d_f32 host = {numbers, {8}, {1}}, device = {NULL, {8}, {1}};
static bool runs_kernels;

static void new_result(k_memref_1d_f32 *x) {
  k_memref_1d_f32 y = {0};
  assert(!k_twice(x, &y) && !k_rt_free(y.data));
}

static void host_result(void) { new_result(&host); }
static void device_result(void) { new_result(&device); }
static void supplied_result(void) { assert(!k_twice(&device, &host) && !k_twice(&host, &device)); }
static void in_place(void) { assert(!k_in_kernel(&host, true) && !k_in_kernel(&device, true)); }

static void two_results(void) {
  k_memref_1d_f32 y = {0}, z = {0};
  assert(!k_checked(&device, true, &y, &z) && !k_rt_free(y.data) && !k_rt_free(z.data));
}

static void no_kernel(void) {
  k_memref_1d_f32 y = {0}, z = {0};
  assert(!k_on_host(true, 8, &y) && !k_rt_free(y.data) && k_on_host(false, 8, &z));
}

static void refused(void) {
  k_memref_1d_f32 small = {numbers, {3}, {1}};
  assert(k_twice(&device, &small) && *k_rt_error());
}

static void host_assertion(void) {
  k_memref_1d_f32 y = {0}, z = {0};
  assert(k_checked(&host, false, &y, &z) && k_checked(&device, false, &y, &z));
}

static void kernel_assertion(void) { assert(k_in_kernel(&host, false) || !runs_kernels); }

static void allocation(void) {
  void *data;
  assert(!k_rt_allocate(32, &data) && !k_rt_copy(data, numbers, 32) && !k_rt_free(data));
}

static void *visit(void *unused) {
  host_result();
  refused();
  return unused;
}

static void short_thread(void) {
  pthread_t thread;
  assert(!pthread_create(&thread, NULL, visit, NULL) && !pthread_join(thread, NULL));
}

/* The bytes in use on the heap, the bytes mapped, and the lowest free descriptor. */
static void measure(long figures[3]) {
  struct mallinfo2 heap = mallinfo2();
  char text[128] = "";
  int file = open("/proc/self/statm", O_RDONLY);
  assert(read(file, text, sizeof text - 1) > 0 && !close(file));
  figures[0] = (long)(heap.uordblks + heap.hblkhd);
  figures[1] = atol(text) * sysconf(_SC_PAGESIZE);
  figures[2] = file;
}

static void repeat(const char *name, void (*call)(void), long times) {
  long before[3], after[3];
  for (int n = 0; n < 50; n++) call();
  for (long round = times; round <= 2 * times; round += times) {
    measure(before);
    for (long n = 0; n < round; n++) call();
    measure(after);
    for (int n = 0; n < 3; n++) after[n] -= before[n];
    printf("%s %ld %ld %ld\n", name, after[0], after[1], after[2]);
  }
}

#define REPEAT(call) repeat(#call, call, atol(arguments[1]))

int main(int count, char **arguments) {
  void *data;
  assert(count == 2 && !k_rt_allocate(sizeof numbers, &data) && !k_rt_copy(data, numbers, 32));
  device.data = data;
  runs_kernels = !strcmp(getenv("GPUBUILD_DEVICE"), "cpu");
  setvbuf(stdout, NULL, _IONBF, 0);
  REPEAT(host_result);
  REPEAT(device_result);
  REPEAT(supplied_result);
  REPEAT(in_place);
  REPEAT(two_results);
  REPEAT(no_kernel);
  REPEAT(refused);
  REPEAT(host_assertion);
  REPEAT(kernel_assertion);
  REPEAT(allocation);
  REPEAT(short_thread);
  return k_rt_free(data) || k_rt_unload();
}
