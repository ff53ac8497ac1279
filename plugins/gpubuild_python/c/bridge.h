/* The fast path of a library's Python module, whose Python formats the errors and handles the rare
 * cases. A function here that fails has raised an exception, unless it returns a status. */
#pragma once

#include <stdatomic.h>

#include "abi.h"
#include "dlpack.h"
#include "gpubuild/entry.h"

typedef struct gb_python {
#define X(result, name, parameters) result(*name) parameters;
  GB_PYTHON_FUNCTIONS(X)
#undef X
  const gb_function *exports;
  ssize_t object_size; /* of what every object starts with */
  py_object *none, *float_type, *int_type, *ndarray, *generic, *device_array, *fail, *memory_type;
  py_object *dtype_name, *memory_name, *exchange_name, *negated_name;
} gb_python;

extern gb_python gb_py;

/* Raises the exception for a status, with the message of this thread's last failure. */
py_object *gb_py_fail(gb_status status);

/* A borrowed reference. */
static inline py_object *gb_py_type(py_object *value) {
  py_object *type = gb_py.PyObject_Type(value);
  gb_py.Py_DecRef(type);
  return type;
}

/* Where a call runs. */
typedef struct gb_py_placement {
  char device[40];  /* "" for wherever this thread's calls do */
  py_object *cause; /* the parameter that decided it */
  bool has_stream;
  bool waits; /* for the stream, before it returns */
  void *stream;
} gb_py_placement;

/* With the stream that the module's user has given this thread, and no device. */
extern _Thread_local gb_py_placement gb_py_chosen;

/* Whether other libraries have streams on this device. It may be NULL. */
bool gb_py_has_streams(const char *device);

/* These two bracket calls into the runtime, and need no GIL. */
gb_status gb_py_enter(const gb_py_placement *placement, const char **before);
void gb_py_leave(const char *before);

/* Where work on an array may still be running. */
typedef enum gb_py_work { GB_PY_NOWHERE, GB_PY_ON_STREAM, GB_PY_ANYWHERE } gb_py_work;

/* A row-major buffer of the runtime's. Its owners are one Python object, and DLPack's consumers. */
typedef struct gb_py_array {
  atomic_size_t owners;
  _Atomic(gb_py_work) work;
  _Atomic(void *) stream;
  const char *device; /* NULL on the host */
  void *data;
  size_t bytes;
  int32_t rank;
  int64_t shape[]; /* sizes, then strides */
} gb_py_array;

py_object *gb_py_memory_type(void);
gb_py_array *gb_py_array_of(py_object *memory);

/* A NumPy array or a DeviceArray that owns `data`, which is freed even if this fails. */
py_object *gb_py_adopt(void *data, size_t size, int32_t rank, const int64_t *sizes,
                       py_object *dtype, const gb_py_placement *placement);

/* Whether a call in `placement` must first wait for the whole device; and records that call's work.
 */
bool gb_py_is_busy(const gb_py_array *array, const gb_py_placement *placement);
void gb_py_record_work(gb_py_array *array, const gb_py_placement *placement);

py_object *gb_py_upload(py_object *self, py_object *arguments);
py_object *gb_py_download(py_object *self, py_object *arguments);
py_object *gb_py_export(py_object *self, py_object *arguments);

/* What the module says of a parameter, beyond its gb_parameter. */
typedef struct gb_py_element {
  uint8_t code; /* DLPack's */
  bool written;
  bool odd; /* it has fewer bits than its bytes do */
} gb_py_element;

typedef struct gb_py_parameter {
  const gb_parameter *type;
  gb_py_element element;
  py_object *object; /* its `_Parameter` */
} gb_py_parameter;

/* What keeps an argument's memory alive during a call. */
typedef struct gb_py_loan {
  py_buffer buffer;
  py_object *memory;
  dl_legacy *legacy;
  dl_versioned *versioned;
} gb_py_loan;

enum { GB_PY_MAX_RANK = 64 };

/* Describes `value` in `slot`, as gb_call takes it. The loan starts as zeros, and must be released
 * even after a failure. */
bool gb_py_borrow(const gb_py_parameter *parameter, py_object *value, void *slot,
                  gb_py_placement *placement, gb_py_loan *loan);
void gb_py_release_loan(gb_py_loan *loan);

bool gb_py_pack(const gb_py_parameter *parameter, py_object *value, void *slot);
py_object *gb_py_unpack(const gb_py_parameter *parameter, const void *slot);

/* `self` is a tuple: the index of the export, its elements as bytes, and its parameters. `values`
 * has one for each parameter: for a result, the array to fill in or None. */
py_object *gb_py_call(py_object *self, py_object *const *values, ssize_t count);
