/* Calls of exported functions. */
#include <string.h>

#include "../core/modules.h"
#include "gpubuild/weights.h"
#include "invocation.h"
#include "request.h"
#include "timer.h"

typedef struct call_frame {
  gb_request request;
  bool is_last;
  gb_caller_array *caller_arrays;
  char *results;
  void **buffers;
  gb_timing timing;
} call_frame;

/* An artifact with a weight file has its own. */
GB_WEAK void gb_load_weights(void) {}

/* So has one that declares functions which another library may export. */
GB_WEAK void gb_check_imports(void) {}

static void run(void *data) {
  gb_check_imports();
  gb_load_weights();
  call_frame *frame = data;
  const gb_function *function = frame->request.function;
  void *const *values = frame->request.values;
  bool has_values = function->argument_count || function->result_count;
  size_t bytes = has_values ? gb_argument_bytes(function, values) : 0;
  char *arguments = __builtin_alloca(bytes + 8);
  gb_context *context = gb_lock();
  gb_invocation *call = context->call;
  call->caller_arrays = frame->caller_arrays;
  call->request = &frame->request;
  call->is_last = frame->is_last;
  if (has_values) {
    gb_validate(&frame->request);
    gb_pack_arguments(&frame->request, arguments);
  }
  if (gb_thread_timer) gb_timing_start(&frame->timing);
  gb_unlock_in(context);

  function->entry(arguments, frame->results);

  if (call->shared) gb_join_tasks();
  gb_lock();
  /* No data is copied to the caller's arrays before the kernels' assertions are known to hold. */
  if (call->has_assertions) gb_synchronize_all();
  if (function->result_count) gb_place_results(&frame->request, frame->results, frame->buffers);
  gb_free_copies(&frame->request);
  if (frame->timing.stream) gb_timing_stop(&frame->timing);
  gb_unlock_in(context);
}

static gb_status call_function(const gb_function *function, void *const *values, bool is_last) {
  uint32_t count = function->argument_count + function->result_count;
  size_t result_bytes = 0;
  for (uint32_t index = function->argument_count; index < count; index++)
    result_bytes += gb_parameter_bytes(&function->parameters[index]);
  gb_caller_array caller_arrays[count + 1];
  gb_view views[count + 1];
  void *buffers[function->result_count + 1];
  char *results = __builtin_alloca(result_bytes + 8);
  call_frame frame = {{function, values, 0, views}, is_last, caller_arrays, results, buffers, {0}};
  gb_status status = gb_invoke(run, &frame);
  if (status == GB_OK && function->result_count)
    gb_deliver_results(function, values, frame.results, buffers);
  return status;
}

gb_status gb_call(const gb_function *function, void *const *values) {
  return call_function(function, values, false);
}

int gb_main(const gb_function *function) {
  /* Every host is little-endian, so the low bytes are an exit status whatever the width. */
  union {
    uint32_t status;
    max_align_t space[2];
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
  gb_device *device = gb_stream_of(GB_CALL_QUEUE)->device;
  gb_load_all_kernels(device);
  gb_faults_of(device);
  gb_unlock();
}

gb_status gb_warm_up(void) { return gb_invoke(warm_up, NULL); }
