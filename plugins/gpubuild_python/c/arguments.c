/* Arrays as arguments: NumPy's, our own, and any that speak DLPack. */
#include <stdio.h>
#include <string.h>

#include "bridge.h"

typedef struct view {
  void *data;
  int64_t rank;
  const int64_t *sizes;
  const int64_t *strides; /* NULL for row-major */
  int64_t unit;           /* what the strides count to an element */
  bool read_only;
} view;

/* The parameter's method of that name raises the exception. */
#define REFUSE(parameter, ...) \
  (gb_py.Py_DecRef(gb_py.PyObject_CallMethod((parameter)->object, __VA_ARGS__)), false)

/* The same, for a method that may also let the value pass. */
#define CONSIDER(...) (REFUSE(__VA_ARGS__) || !gb_py.PyErr_Occurred())

static bool describe(const gb_py_parameter *parameter, view view, void *slot) {
  bool ranked = parameter->type->rank != GB_UNRANKED;
  if (ranked ? view.rank != parameter->type->rank : view.rank < 0 || view.rank > GB_PY_MAX_RANK)
    return REFUSE(parameter, "wrong_rank", "ii", (int)view.rank, parameter->type->rank);
  if (view.read_only && parameter->element.written) return REFUSE(parameter, "read_only", NULL);
  int64_t *sizes = ranked ? ((gb_array *)slot)->shape : (int64_t *)((gb_unranked_array *)slot + 1);
  int64_t *strides = sizes + view.rank;
  uint64_t count = 1;
  for (int64_t axis = view.rank; axis--; count *= (uint64_t)sizes[axis]) {
    sizes[axis] = view.sizes[axis];
    strides[axis] = view.strides ? view.strides[axis] / view.unit : (int64_t)count;
    if (view.strides && sizes[axis] > 1 && view.strides[axis] % view.unit)
      return REFUSE(parameter, "splits_elements", NULL);
  }
  /* As a result, an array with no address would ask for a new one. */
  static max_align_t nothing;
  if (!count && !view.data) view.data = &nothing;
  if (!view.data) return REFUSE(parameter, "has_no_data", NULL);
  if (ranked) ((gb_array *)slot)->data = view.data;
  else *(gb_unranked_array *)slot = (gb_unranked_array){view.data, view.rank, sizes, strides};
  return true;
}

static bool check_dtype(const gb_py_parameter *parameter, py_object *value) {
  py_object *wanted = gb_py.PyObject_GetAttr(parameter->object, gb_py.dtype_name);
  py_object *given = wanted ? gb_py.PyObject_GetAttr(value, gb_py.dtype_name) : NULL;
  int same = given ? gb_py.PyObject_RichCompareBool(wanted, given, PY_EQUAL) : -1;
  bool fits = same ? same > 0 : CONSIDER(parameter, "other_dtype", "(O)", given);
  gb_py.Py_DecRef(wanted);
  gb_py.Py_DecRef(given);
  return fits;
}

static bool run_on(const gb_py_parameter *parameter, const char *device,
                   gb_py_placement *placement) {
  if (*placement->device && strcmp(placement->device, device))
    return REFUSE(parameter, "elsewhere", "sOs", device, placement->cause, placement->device);
  strcpy(placement->device, device);
  placement->cause = parameter->object;
  return true;
}

static bool is_gpu(const dl_tensor *tensor) {
  int32_t kind = tensor->device_kind;
  return kind == DL_CUDA || kind == DL_CUDA_MANAGED || kind == DL_ROCM;
}

static void use_stream(gb_py_placement *placement, void *stream) {
  if (placement->has_stream) return;
  placement->has_stream = placement->waits = true;
  placement->stream = stream;
}

/* DLPack's fast path, which serves if the call can run on the stream that the producer is using.
 * It raises nothing: `__dlpack__` is tried next, and says what is wrong. */
static bool exchange(py_object *value, gb_py_placement *placement, gb_py_loan *loan) {
  py_object *capsule = gb_py.PyObject_GetAttr(gb_py_type(value), gb_py.exchange_name);
  const dl_exchange *api =
      capsule ? gb_py.PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
  gb_py.Py_DecRef(capsule);
  while (api && api->major != DL_MAJOR) api = api->older;
  dl_versioned *lent;
  if (api && api->lend(value, &lent) == 0) {
    loan->versioned = lent;
    const dl_tensor *tensor = &lent->tensor;
    if (lent->major == DL_MAJOR && !is_gpu(tensor)) return true;
    void *stream;
    if (lent->major == DL_MAJOR &&
        api->current_stream(tensor->device_kind, tensor->device_number, &stream) == 0) {
      use_stream(placement, stream);
      if (placement->stream == stream) return true;
    }
  }
  gb_py.PyErr_Clear();
  gb_py_release_loan(loan);
  return false;
}

static bool consume(const gb_py_parameter *parameter, py_object *value,
                    const gb_py_placement *placement, gb_py_loan *loan) {
  unsigned long long stream = (uintptr_t)placement->stream;
  py_object *capsule = gb_py.PyObject_CallMethod(parameter->object, "capsule", "OK", value, stream);
  if (!capsule) return false;
  if (gb_py.PyCapsule_IsValid(capsule, "dltensor_versioned")) {
    loan->versioned = gb_py.PyCapsule_GetPointer(capsule, "dltensor_versioned");
    gb_py.PyCapsule_SetName(capsule, "used_dltensor_versioned");
  } else if (gb_py.PyCapsule_IsValid(capsule, "dltensor")) {
    loan->legacy = gb_py.PyCapsule_GetPointer(capsule, "dltensor");
    gb_py.PyCapsule_SetName(capsule, "used_dltensor");
  }
  gb_py.Py_DecRef(capsule);
  if (loan->legacy || (loan->versioned && loan->versioned->major == DL_MAJOR)) return true;
  return REFUSE(parameter, "wrong_capsule", NULL);
}

/* PyTorch would lend a lazily negated view without its sign. */
static bool check_sign(const gb_py_parameter *parameter, py_object *value) {
  py_object *method = gb_py.PyObject_GetAttr(gb_py_type(value), gb_py.negated_name);
  if (!method) {
    gb_py.PyErr_Clear();
    return true;
  }
  py_object *answer = gb_py.PyObject_CallFunction(method, "(O)", value);
  bool keeps_sign = answer != NULL;
  if (answer && gb_py.PyLong_AsLongLong(answer)) keeps_sign = REFUSE(parameter, "negated", NULL);
  gb_py.Py_DecRef(answer);
  gb_py.Py_DecRef(method);
  return keeps_sign;
}

static bool borrow_tensor(const gb_py_parameter *parameter, py_object *value, void *slot,
                          gb_py_placement *placement, gb_py_loan *loan) {
  if (!check_sign(parameter, value)) return false;
  /* Only `__dlpack__` refuses a tensor that PyTorch has yet to conjugate. */
  bool exchanged = parameter->element.code != DL_COMPLEX && exchange(value, placement, loan);
  if (!exchanged && !consume(parameter, value, placement, loan)) return false;
  const dl_tensor *tensor = loan->legacy ? &loan->legacy->tensor : &loan->versioned->tensor;
  bool is_same = tensor->code == parameter->element.code && tensor->lanes == 1 &&
                 tensor->bits == 8 * parameter->type->size;
  if (!is_same &&
      !CONSIDER(parameter, "other_tensor", "iii", tensor->code, tensor->bits, tensor->lanes))
    return false;

  void *data = tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
  int32_t kind = tensor->device_kind;
  if (is_gpu(tensor)) {
    char device[sizeof placement->device];
    const char *platform = kind == DL_ROCM ? "rocm" : "cuda";
    snprintf(device, sizeof device, "%s:%d", platform, tensor->device_number);
    if (!run_on(parameter, device, placement)) return false;
    use_stream(placement, NULL);
  } else if (kind != DL_CPU && kind != DL_CUDA_HOST && kind != DL_ROCM_HOST) {
    const char *device = gb_device_of(data);
    if (!device) return REFUSE(parameter, "out_of_reach", "i", kind);
    if (!run_on(parameter, device, placement)) return false;
  }
  /* What is written to a copy is lost. */
  bool read_only = loan->versioned && loan->versioned->flags & (DL_READ_ONLY | DL_IS_COPIED);
  view lent = {data, tensor->rank, tensor->sizes, tensor->strides, 1, read_only};
  return describe(parameter, lent, slot);
}

bool gb_py_borrow(const gb_py_parameter *parameter, py_object *value, void *slot,
                  gb_py_placement *placement, gb_py_loan *loan) {
  py_object *type = gb_py_type(value);
  if (gb_py.PyType_IsSubtype(type, gb_py.ndarray) || gb_py.PyType_IsSubtype(type, gb_py.generic)) {
    py_buffer *it = &loan->buffer;
    if (!check_dtype(parameter, value) || gb_py.PyObject_GetBuffer(value, it, PY_BUF_STRIDES))
      return false;
    view lent = {it->data, it->rank, it->sizes, it->strides, it->item_size, it->read_only};
    return describe(parameter, lent, slot);
  }
  if (type != gb_py.device_array) return borrow_tensor(parameter, value, slot, placement, loan);
  if (!check_dtype(parameter, value)) return false;
  if (!(loan->memory = gb_py.PyObject_GetAttr(value, gb_py.memory_name))) return false;
  const gb_py_array *array = gb_py_array_of(loan->memory);
  return run_on(parameter, array->device, placement) &&
         describe(parameter, (view){array->data, array->rank, array->shape, NULL, 1, false}, slot);
}

void gb_py_release_loan(gb_py_loan *loan) {
  if (loan->buffer.owner) gb_py.PyBuffer_Release(&loan->buffer);
  gb_py.Py_DecRef(loan->memory);
  if (loan->legacy && loan->legacy->deleter) loan->legacy->deleter(loan->legacy);
  if (loan->versioned && loan->versioned->deleter) loan->versioned->deleter(loan->versioned);
  *loan = (gb_py_loan){0};
}
