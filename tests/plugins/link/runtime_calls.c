/* Each of a library's rt_ functions, and calls from many threads. It has a stand-in for a GPU. */
#include <assert.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "k.h"

static void *work(void *number) {
  int32_t start = (int32_t)(intptr_t)number;
  assert(!k_rt_use_device("cpu"));
  for (int32_t round = 0; round < 20; round++) {
    int32_t pair[] = {start, round};
    k_memref_1d_i32 x = {pair, {2}, {1}}, y = {0}, wrong = {pair, {start + 3}, {1}};
    assert(!k_twice(&x, &y) && y.data[0] == 2 * start && y.data[1] == 2 * round);
    assert(k_twice(&wrong, &y) == K_RT_BAD_ARGUMENT);
    char own[80];
    snprintf(own, sizeof own, "argument x (tensor<2xi32>) must have sizes [2], but has [%d]",
             start + 3);
    assert(strstr(k_rt_error(), own));
    assert(!k_rt_free(y.data));
  }
  return NULL;
}

static void count_line(void *count, const char *line) { *(int *)count += !!strstr(line, "cpu"); }

static void on_the_device(void) {
  int32_t pair[] = {1, 2};
  void *data;
  assert(!k_rt_allocate(sizeof pair, &data) && !k_rt_copy(data, pair, sizeof pair));
  k_memref_1d_i32 x = {data, {2}, {1}}, y = {0};
  assert(!k_twice(&x, &y) && !k_rt_unload());
  assert(!k_rt_copy(pair, y.data, sizeof pair) && pair[0] == 2 && pair[1] == 4);
  assert(!k_rt_free(y.data) && !k_rt_free(data) && !k_rt_free(NULL));
  assert(k_rt_free(data) == K_RT_BAD_ARGUMENT);
  assert(k_rt_allocate(SIZE_MAX / 4, &data) == K_RT_OUT_OF_MEMORY && !data);
}

/* The stand-in's log shows where the two launches went. */
static void on_a_stream(void) {
  void *data;
  assert(!k_rt_use_device("cuda:0") && !k_rt_warm_up() && !k_rt_allocate(8, &data));
  k_memref_1d_i32 x = {data, {2}, {1}}, y = {0}, z = {0};
  k_rt_use_stream(NULL, true);
  assert(!k_twice(&x, &y));
  k_rt_use_stream(NULL, false);
  assert(!k_twice(&x, &z));
  assert(!k_rt_free(y.data) && !k_rt_free(z.data) && !k_rt_free(data));
}

int main(int count, char **arguments) {
  (void)arguments;
  assert(!*k_rt_error());
  if (count > 1) {
    assert(k_rt_device_count() == 2 && !strcmp(k_rt_device_name(0), "cuda:0"));
    on_a_stream();
    return k_rt_unload();
  }
  assert(k_rt_device_count() == 1 && !strcmp(k_rt_device_name(0), "cpu") && !k_rt_device_name(1));
  assert(k_rt_use_device("cuda") == K_RT_NO_DEVICE && k_rt_use_device("?") == K_RT_BAD_ARGUMENT);
  int lines = 0;
  k_rt_use_log(count_line, &lines);
  assert(!k_rt_use_device(NULL) && !k_rt_warm_up() && lines == 1);
  on_the_device();
  pthread_t threads[16];
  for (intptr_t n = 0; n < 16; n++) assert(!pthread_create(&threads[n], NULL, work, (void *)n));
  for (int n = 0; n < 16; n++) assert(!pthread_join(threads[n], NULL));
  return k_rt_unload();
}
