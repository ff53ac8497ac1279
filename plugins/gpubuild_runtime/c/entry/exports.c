/* Calls of exported functions. */
#include <string.h>

#include "../core/modules.h"
#include "gpubuild/weights.h"
#include "invocation.h"
#include "request.h"
#include "timer.h"

typedef struct request {
  gb_request call;
  bool is_last;
  gb_given *given;
  char *results;
  void **buffers;
  gb_timing timing;
} request;

/* An artifact with a weight file has its own. */
GB_WEAK void gb_load_weights(void) {}

/* So has one that declares functions which another library may export. */
GB_WEAK void gb_check_imports(void) {}

static void run(void *data) {
  gb_check_imports();
  gb_load_weights();
  request *made = data;
  const gb_function *function = made->call.function;
  void *const *values = made->call.values;
  bool has_values = function->argument_count || function->result_count;
  size_t bytes = has_values ? gb_argument_bytes(function, values) : 0;
  char *arguments = __builtin_alloca(bytes + 8);
  gb_context *context = gb_lock();
  gb_invocation *call = context->call;
  call->given = made->given;
  call->request = &made->call;
  call->is_last = made->is_last;
  if (has_values) {
    gb_validate(&made->call);
    gb_pack_arguments(&made->call, arguments);
  }
  if (gb_threads_timer) gb_timing_start(&made->timing);
  gb_unlock_in(context);

  function->entry(arguments, made->results);

  if (call->shared) gb_join_tasks();
  gb_lock();
  /* No data is copied to the caller's arrays before the kernels' assertions are known to hold. */
  if (call->asserting) gb_await_all();
  if (function->result_count) gb_place_results(&made->call, made->results, made->buffers);
  gb_free_copies(&made->call);
  if (made->timing.lane) gb_timing_stop(&made->timing);
  gb_unlock_in(context);
}

static gb_status call_function(const gb_function *function, void *const *values, bool is_last) {
  uint32_t count = function->argument_count + function->result_count;
  size_t result_bytes = 0;
  for (uint32_t index = function->argument_count; index < count; index++)
    result_bytes += gb_parameter_bytes(&function->parameters[index]);
  gb_given given[count + 1];
  gb_view views[count + 1];
  void *buffers[function->result_count + 1];
  char *results = __builtin_alloca(result_bytes + 8);
  request made = {{function, values, 0, views}, is_last, given, results, buffers, {0}};
  gb_status status = gb_invoke(run, &made);
  if (status == GB_OK && function->result_count)
    gb_deliver_results(function, values, made.results, buffers);
  return status;
}

gb_status gb_call(const gb_function *function, void *const *values) {
  return call_function(function, values, false);
}

int gb_main(const gb_function *function) {
  /* Every host is little-endian, so the low bytes are an exit status whatever the width. */
  union {
    uint32_t status;
    max_align_t room[2];
  } result;
  memset(&result, 0, sizeof result);
  gb_status status = call_function(function, (void *[]){&result}, true);
  if (status == GB_OK) status = gb_unload(); /* the device copies of constants outlive a call */
  if (status == GB_OK) return (int)result.status;
  fflush(stdout);
  fprintf(stderr, "error: %s\n", gb_last_error());
  return status == GB_NO_DEVICE ? 3 : 1;
}

static void warm_up(void *unused) {
  (void)unused;
  gb_load_weights();
  gb_lock();
  gb_device *device = gb_lane_of(GB_CALL_QUEUE)->device;
  gb_load_all_kernels(device);
  gb_faults_of(device);
  gb_unlock();
}

gb_status gb_warm_up(void) { return gb_invoke(warm_up, NULL); }
