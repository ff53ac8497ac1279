/* Buffers that belong to Python, and to whoever it lends them to. */
#include <stdlib.h>
#include <string.h>

#include "bridge.h"

static gb_py_array **slot_of(py_object *memory) {
  return (gb_py_array **)((char *)memory + gb_py.object_size);
}

gb_py_array *gb_py_array_of(py_object *memory) { return *slot_of(memory); }

bool gb_py_is_busy(const gb_py_array *array, const gb_py_placement *placement) {
  if (array->work != GB_PY_ON_STREAM) return array->work == GB_PY_ANYWHERE;
  return !placement->has_stream || placement->stream != array->stream;
}

void gb_py_record_work(gb_py_array *array, const gb_py_placement *placement) {
  enum { PER_THREAD = 2 }; /* the one handle of CUDA's that is another stream in each thread */
  if (!gb_py_has_streams(array->device)) return;
  bool is_pending = placement->has_stream && !placement->waits;
  array->stream = placement->stream;
  if (array->owners > 1 || (is_pending && (uintptr_t)placement->stream == PER_THREAD))
    array->work = GB_PY_ANYWHERE;
  else array->work = is_pending ? GB_PY_ON_STREAM : GB_PY_NOWHERE;
}

/* Enters the array's device, where `placement` is then safe to use it. */
static gb_status enter_device(const gb_py_array *array, gb_py_placement *placement,
                              const char **before) {
  strcpy(placement->device, array->device ? array->device : "");
  gb_status status = gb_py_enter(placement, before);
  return status == GB_OK && gb_py_is_busy(array, placement) ? gb_finish_device() : status;
}

/* A consumer calls this as soon as it has enqueued its last use, on a stream that may be gone by
 * now. So, like cudaFree, it waits for the device. It needs no GIL, and has nobody to tell of a
 * failure, which the device's next call reports. */
static void release_array(gb_py_array *array) {
  if (--array->owners) return;
  if (array->work == GB_PY_NOWHERE) {
    gb_release(array->data);
  } else {
    gb_py_placement placement = gb_py_chosen;
    placement.has_stream &= !gb_py_is_busy(array, &placement);
    const char *before;
    if (enter_device(array, &placement, &before) == GB_OK) gb_release(array->data);
    gb_py_leave(before);
  }
  free(array);
}

static void destroy(py_object *memory) {
  gb_py_array *array = gb_py_array_of(memory);
  void *thread = array->device ? gb_py.PyEval_SaveThread() : NULL;
  release_array(array);
  if (thread) gb_py.PyEval_RestoreThread(thread);
  gb_py.PyObject_Free(memory);
  gb_py.Py_DecRef(gb_py.memory_type);
}

static int get_buffer(py_object *memory, py_buffer *buffer, int flags) {
  gb_py_array *array = gb_py_array_of(memory);
  ssize_t bytes = array->device ? 0 : (ssize_t)array->bytes;
  return gb_py.PyBuffer_FillInfo(buffer, memory, array->data, bytes, false, flags);
}

py_object *gb_py_memory_type(void) {
  static py_slot slots[] = {
      {PY_SLOT_DEALLOC, (void (*)(void))destroy},
      {PY_SLOT_GETBUFFER, (void (*)(void))get_buffer},
      {0, NULL},
  };
  int size = (int)gb_py.object_size + (int)sizeof(gb_py_array *);
  py_type_spec spec = {"gpubuild.Memory", size, 0, PY_NO_INSTANTIATION, slots};
  return gb_py.PyType_FromSpec(&spec);
}

static py_object *tuple_of(int32_t rank, const int64_t *sizes) {
  py_object *tuple = gb_py.PyTuple_New(rank);
  for (int32_t axis = 0; tuple && axis < rank; axis++) {
    py_object *size = gb_py.PyLong_FromLongLong(sizes[axis]);
    if (size && gb_py.PyTuple_SetItem(tuple, axis, size) == 0) continue;
    gb_py.Py_DecRef(tuple);
    tuple = NULL;
  }
  return tuple;
}

py_object *gb_py_adopt(void *data, size_t size, int32_t rank, const int64_t *sizes,
                       py_object *dtype, const gb_py_placement *placement) {
  gb_py_array *array = malloc(sizeof *array + 2 * (size_t)rank * sizeof(int64_t));
  py_object *memory = array ? gb_py.PyType_GenericAlloc(gb_py.memory_type, 0) : NULL;
  if (!memory) {
    free(array);
    gb_release(data);
    return gb_py.PyErr_NoMemory();
  }
  *array = (gb_py_array){.owners = 1, .device = gb_device_of(data), .data = data, .rank = rank};
  int64_t count = 1;
  for (int32_t axis = rank; axis--; count *= sizes[axis]) {
    array->shape[axis] = sizes[axis];
    array->shape[rank + axis] = count;
  }
  array->bytes = (size_t)count * size;
  gb_py_record_work(array, placement);
  *slot_of(memory) = array;
  py_object *shape = tuple_of(rank, sizes);
  const char *device = array->device;
  if (!device) return gb_py.PyObject_CallFunction(gb_py.ndarray, "NON", shape, dtype, memory);
  return gb_py.PyObject_CallFunction(gb_py.device_array, "NONs", shape, dtype, memory, device);
}

/* Takes a row-major NumPy array and its dtype. */
py_object *gb_py_upload(py_object *self, py_object *arguments) {
  (void)self;
  py_object *source, *dtype;
  py_buffer buffer;
  if (!gb_py.PyArg_ParseTuple(arguments, "OO", &source, &dtype)) return NULL;
  if (gb_py.PyObject_GetBuffer(source, &buffer, PY_BUF_STRIDES)) return NULL;
  void *data, *thread = gb_py.PyEval_SaveThread();
  gb_status status = gb_device_allocate((size_t)buffer.bytes, &data);
  if (status == GB_OK) status = gb_device_copy(data, buffer.data, (size_t)buffer.bytes);
  gb_py.PyEval_RestoreThread(thread);
  py_object *result = status != GB_OK ? gb_py_fail(status)
                                      : gb_py_adopt(data, (size_t)buffer.item_size, buffer.rank,
                                                    buffer.sizes, dtype, &(gb_py_placement){0});
  if (status != GB_OK) gb_release(data);
  gb_py.PyBuffer_Release(&buffer);
  return result;
}

/* Takes a memory object, and a row-major NumPy array of its size. */
py_object *gb_py_download(py_object *self, py_object *arguments) {
  (void)self;
  py_object *memory, *target;
  py_buffer buffer;
  if (!gb_py.PyArg_ParseTuple(arguments, "O!O", gb_py.memory_type, &memory, &target)) return NULL;
  if (gb_py.PyObject_GetBuffer(target, &buffer, PY_BUF_WRITABLE)) return NULL;
  gb_py_array *array = gb_py_array_of(memory);
  gb_py_placement placement = gb_py_chosen;
  const char *before;
  void *thread = gb_py.PyEval_SaveThread();
  gb_status status = enter_device(array, &placement, &before);
  size_t bytes = array->bytes < (size_t)buffer.bytes ? array->bytes : (size_t)buffer.bytes;
  if (status == GB_OK) status = gb_device_copy(buffer.data, array->data, bytes);
  gb_py_leave(before);
  gb_py.PyEval_RestoreThread(thread);
  gb_py.PyBuffer_Release(&buffer);
  return status == GB_OK ? gb_py.Py_BuildValue("O", target) : gb_py_fail(status);
}

static void delete_legacy(dl_legacy *loan) {
  release_array(loan->context);
  free(loan);
}

static void delete_versioned(dl_versioned *loan) {
  release_array(loan->context);
  free(loan);
}

/* A consumer renames the capsule when it takes over the deleting. */
static void destroy_capsule(py_object *capsule) {
  if (gb_py.PyCapsule_IsValid(capsule, "dltensor"))
    delete_legacy(gb_py.PyCapsule_GetPointer(capsule, "dltensor"));
  else if (gb_py.PyCapsule_IsValid(capsule, "dltensor_versioned"))
    delete_versioned(gb_py.PyCapsule_GetPointer(capsule, "dltensor_versioned"));
}

/* Takes a memory object; DLPack's device kind, device number, type code and bits; whether the
 * capsule is to be versioned; and the consumer's stream, or -1 if it sees to the order itself. */
py_object *gb_py_export(py_object *self, py_object *arguments) {
  (void)self;
  py_object *memory;
  dl_tensor tensor = {.lanes = 1};
  int versioned;
  long long stream;
  if (!gb_py.PyArg_ParseTuple(arguments, "O!iibbpL", gb_py.memory_type, &memory,
                              &tensor.device_kind, &tensor.device_number, &tensor.code,
                              &tensor.bits, &versioned, &stream))
    return NULL;
  gb_py_array *array = gb_py_array_of(memory);
  gb_py_placement placement = {.has_stream = true, .stream = (void *)(intptr_t)stream};
  if (stream != -1 && gb_py_is_busy(array, &placement)) {
    const char *before;
    void *thread = gb_py.PyEval_SaveThread();
    gb_status status = enter_device(array, &placement, &before);
    gb_py_leave(before);
    gb_py.PyEval_RestoreThread(thread);
    if (status != GB_OK) return gb_py_fail(status);
  }
  tensor.data = array->data;
  tensor.rank = array->rank;
  tensor.sizes = array->shape;
  tensor.strides = array->shape + array->rank;

  void *loan = malloc(sizeof(dl_versioned));
  if (!loan) return gb_py.PyErr_NoMemory();
  if (versioned)
    *(dl_versioned *)loan = (dl_versioned){DL_MAJOR, 0, array, delete_versioned, 0, tensor};
  else *(dl_legacy *)loan = (dl_legacy){tensor, array, delete_legacy};
  const char *name = versioned ? "dltensor_versioned" : "dltensor";
  py_object *capsule = gb_py.PyCapsule_New(loan, name, destroy_capsule);
  if (!capsule) {
    free(loan);
    return NULL;
  }
  array->owners++;
  gb_py_record_work(array, &placement);
  return capsule;
}
