/* The interpreter, and the device and stream of the calls that come from it. */
#include <string.h>

#include "bridge.h"

gb_python gb_py;
_Thread_local gb_py_placement gb_py_chosen;

py_object *gb_py_fail(gb_status status) {
  gb_py.Py_DecRef(gb_py.PyObject_CallFunction(gb_py.fail, "iy", (int)status, gb_last_error()));
  return NULL;
}

bool gb_py_has_streams(const char *device) {
  return device && (!strncmp(device, "cuda:", 5) || !strncmp(device, "rocm:", 5));
}

gb_status gb_py_enter(const gb_py_placement *placement, const char **before) {
  *before = gb_threads_device();
  gb_use_stream(placement->stream, placement->has_stream && gb_py_has_streams(placement->device));
  bool stays = !*placement->device || (*before && !strcmp(*before, placement->device));
  return stays ? GB_OK : gb_use_device(placement->device);
}

void gb_py_leave(const char *before) {
  gb_use_stream(NULL, false);
  if (gb_threads_device() != before) gb_use_device(before);
}
