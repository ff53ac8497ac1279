/* A call from Python. */
#include "bridge.h"

typedef struct call {
  const gb_function *function;
  py_object *const *values;
  gb_py_parameter *parameters;
  void **slots;
  gb_py_loan *loans;
  gb_py_placement placement;
} call;

static size_t slot_bytes(const gb_parameter *type) {
  if (type->kind != GB_MEMREF) return type->size;
  size_t rank = type->rank == GB_UNRANKED ? GB_PY_MAX_RANK : (size_t)type->rank;
  return sizeof(gb_unranked_array) + 2 * rank * sizeof(int64_t);
}

static bool is_new_array(const call *call, uint32_t index) {
  return index >= call->function->argument_count && call->values[index] == gb_py.none &&
         call->parameters[index].type->kind == GB_MEMREF;
}

static bool prepare(call *call, uint32_t index) {
  const gb_py_parameter *parameter = &call->parameters[index];
  py_object *value = call->values[index];
  void *slot = call->slots[index];
  if (is_new_array(call, index)) {
    ((gb_array *)slot)->data = NULL;
    return true;
  }
  if (parameter->type->kind == GB_MEMREF)
    return gb_py_borrow(parameter, value, slot, &call->placement, &call->loans[index]);
  return index >= call->function->argument_count || gb_py_pack(parameter, value, slot);
}

static gb_status run(call *call, uint32_t count) {
  gb_py_array *ours[count + 1];
  uint32_t owned = 0;
  bool busy = false;
  for (uint32_t index = 0; index < count; index++) {
    if (!call->loans[index].memory) continue;
    ours[owned] = gb_py_array_of(call->loans[index].memory);
    busy |= gb_py_is_busy(ours[owned++], &call->placement);
  }
  const char *before;
  void *thread = gb_py.PyEval_SaveThread();
  gb_status status = gb_py_enter(&call->placement, &before);
  if (status == GB_OK && busy) status = gb_finish_device();
  bool started = status == GB_OK;
  if (started) status = gb_call(call->function, call->slots);
  gb_status finished = started && call->placement.waits ? gb_finish_stream() : GB_OK;
  if (finished != GB_OK) status = finished;
  gb_py_leave(before);
  gb_py.PyEval_RestoreThread(thread);
  while (started && owned--) gb_py_record_work(ours[owned], &call->placement);
  return status;
}

static py_object *take_result(call *call, uint32_t index) {
  const gb_py_parameter *parameter = &call->parameters[index];
  const gb_parameter *type = parameter->type;
  if (type->kind != GB_MEMREF) return gb_py_unpack(parameter, call->slots[index]);
  if (!is_new_array(call, index)) return gb_py.Py_BuildValue("O", call->values[index]);
  py_object *dtype = gb_py.PyObject_GetAttr(parameter->object, gb_py.dtype_name);
  if (!dtype) return NULL;
  gb_array *array = call->slots[index];
  py_object *result =
      gb_py_adopt(array->data, type->size, type->rank, array->shape, dtype, &call->placement);
  array->data = NULL;
  gb_py.Py_DecRef(dtype);
  return result;
}

static py_object *take_results(call *call) {
  uint32_t first = call->function->argument_count, count = call->function->result_count;
  if (count == 0) return gb_py.Py_BuildValue("");
  if (count == 1) return take_result(call, first);
  py_object *tuple = gb_py.PyTuple_New(count);
  for (uint32_t number = 0; tuple && number < count; number++) {
    py_object *result = take_result(call, first + number);
    if (result && gb_py.PyTuple_SetItem(tuple, number, result) == 0) continue;
    gb_py.Py_DecRef(tuple);
    tuple = NULL;
  }
  return tuple;
}

py_object *gb_py_call(py_object *self, py_object *const *values, ssize_t given) {
  const gb_function *function =
      &gb_py.exports[gb_py.PyLong_AsLongLong(gb_py.PyTuple_GetItem(self, 0))];
  const gb_py_element *elements = (void *)gb_py.PyBytes_AsString(gb_py.PyTuple_GetItem(self, 1));
  py_object *objects = gb_py.PyTuple_GetItem(self, 2);
  uint32_t count = function->argument_count + function->result_count;
  if (given != (ssize_t)count)
    return gb_py.PyObject_CallFunction(gb_py.fail, "iy", GB_BAD_ARGUMENT, "wrong number of values");

  gb_py_parameter parameters[count + 1];
  void *slots[count + 1];
  gb_py_loan loans[count + 1];
  call call = {function, values, parameters, slots, loans, gb_py_chosen};
  uint32_t begun = 0;
  bool ready = true;
  for (; ready && begun < count; begun++) {
    py_object *object = gb_py.PyTuple_GetItem(objects, begun);
    parameters[begun] = (gb_py_parameter){&function->parameters[begun], elements[begun], object};
    slots[begun] = __builtin_alloca(slot_bytes(parameters[begun].type));
    loans[begun] = (gb_py_loan){0};
    ready = prepare(&call, begun);
  }
  py_object *result = NULL;
  if (ready) {
    gb_status status = run(&call, count);
    result = status == GB_OK ? take_results(&call) : gb_py_fail(status);
  }

  /* A deleter may run Python code, which must not find an exception on its way. */
  py_object *type, *error, *trace;
  if (!result) gb_py.PyErr_Fetch(&type, &error, &trace);
  for (uint32_t index = 0; index < begun; index++) {
    if (!result && is_new_array(&call, index)) gb_release(((gb_array *)slots[index])->data);
    gb_py_release_loan(&loans[index]);
  }
  if (!result) gb_py.PyErr_Restore(type, error, trace);
  return result;
}
