/* The functions that the module gets when it is imported. */
#include <dlfcn.h>

#include "bridge.h"
#include "gpubuild/python.h"

static py_object *bind(py_object *self, py_object *arguments) {
  (void)self;
  static py_method call = {"call", (void (*)(void))gb_py_call, PY_METH_FASTCALL, NULL};
  return gb_py.PyCFunction_NewEx(&call, arguments, NULL);
}

/* Takes whether there is a stream, and the stream. Returns the same of the one before. */
static py_object *swap_stream(py_object *self, py_object *arguments) {
  (void)self;
  int has_stream;
  unsigned long long stream;
  if (!gb_py.PyArg_ParseTuple(arguments, "pK", &has_stream, &stream)) return NULL;
  gb_py_placement before = gb_py_chosen;
  gb_py_chosen = (gb_py_placement){.has_stream = has_stream, .stream = (void *)(uintptr_t)stream};
  return gb_py.Py_BuildValue("iK", before.has_stream, (unsigned long long)(uintptr_t)before.stream);
}

static bool find_functions(void *interpreter) {
#define X(result, name, parameters) \
  if (!(gb_py.name = (result(*) parameters)dlsym(interpreter, #name))) return false;
  GB_PYTHON_FUNCTIONS(X)
#undef X
  return true;
}

static py_object *built_in(py_method *method) {
  return gb_py.PyCFunction_NewEx(method, NULL, NULL);
}

void *gb_python_open(const gb_function *exports, void *interpreter, void *context) {
  if (!find_functions(interpreter)) return NULL;
  gb_py.exports = exports;
  if (!gb_py.PyArg_ParseTuple(context, "nOOOOOOO", &gb_py.object_size, &gb_py.none,
                              &gb_py.float_type, &gb_py.int_type, &gb_py.ndarray, &gb_py.generic,
                              &gb_py.device_array, &gb_py.fail))
    return NULL;
  gb_py.Py_IncRef(context);
  if (!gb_py.memory_type && !(gb_py.memory_type = gb_py_memory_type())) return NULL;
  if (!(gb_py.dtype_name = gb_py.PyUnicode_InternFromString("dtype")) ||
      !(gb_py.memory_name = gb_py.PyUnicode_InternFromString("_memory")) ||
      !(gb_py.negated_name = gb_py.PyUnicode_InternFromString("is_neg")) ||
      !(gb_py.exchange_name = gb_py.PyUnicode_InternFromString("__dlpack_c_exchange_api__")))
    return NULL;

  static py_method methods[] = {
      {"bind", (void (*)(void))bind, PY_METH_VARARGS, NULL},
      {"upload", (void (*)(void))gb_py_upload, PY_METH_VARARGS, NULL},
      {"download", (void (*)(void))gb_py_download, PY_METH_VARARGS, NULL},
      {"export", (void (*)(void))gb_py_export, PY_METH_VARARGS, NULL},
      {"swap_stream", (void (*)(void))swap_stream, PY_METH_VARARGS, NULL},
  };
  return gb_py.Py_BuildValue("NNNNN", built_in(methods), built_in(methods + 1),
                             built_in(methods + 2), built_in(methods + 3), built_in(methods + 4));
}
