/* Work that C code has put on the default stream comes before the runtime's own. */
#include "scenario.h"
#include "streams/queue.h"

static matrix data;
static int32_t seen[8];

/* As C code would, behind the runtime's back. */
static void fill_on_default_stream(int32_t value) {
  gb_device *device = gb_chosen_device();
  gb_error error;
  gb_transfer all = {data.aligned, &value, 0, 0, sizeof seen, 1};
  device->driver->enter(device->handle, &error);
  EXPECT(device->driver->fill(device->handle, NULL, &all, sizeof value, &error) == GB_OK);
  device->driver->leave(device->handle);
}

static void allocate_on_device(void) { data = gpu_matrix(GB_CALL_QUEUE, false, 2, 4); }
static void allocate_shared(void) { data = gpu_matrix(GB_CALL_QUEUE, true, 2, 4); }
static void read_back(void) { copy(GB_CALL_QUEUE, matrix_at(seen, 2, 4), data); }
static void read_back_async(void) { copy(after(0), matrix_at(seen, 2, 4), data); }

static void read_back_after_c_code(void) {
  read_back();
  gb_settle();
  fill_on_default_stream(3);
  read_back();
}

SCENARIO(a_call_follows_the_default_stream) {
  succeeds(allocate_on_device);
  fill_on_default_stream(1);
  succeeds(read_back);
  EXPECT(seen[7] == 1);
  fill_on_default_stream(2);
  succeeds(read_back_async);
  EXPECT(seen[7] == 2);
  succeeds(read_back_after_c_code);
  EXPECT(seen[7] == 3);
  EXPECT(gb_release(data.allocated) == GB_OK);
}

SCENARIO(the_host_reads_a_shared_argument_after_the_default_stream) {
  succeeds(allocate_shared);
  fill_on_default_stream(4);
  EXPECT(gb_device_copy(seen, data.aligned, sizeof seen) == GB_OK && seen[7] == 4);
  EXPECT(gb_release(data.allocated) == GB_OK);
}

/* The driver aborts if the fill finds its memory gone. */
SCENARIO(a_release_follows_the_default_stream) {
  succeeds(allocate_on_device);
  fill_on_default_stream(5);
  EXPECT(gb_release(data.allocated) == GB_OK);
  gb_use_stream(NULL, true);
  EXPECT(gb_finish_stream() == GB_OK);
  gb_use_stream(NULL, false);
}
