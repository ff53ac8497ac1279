/* What we use of CPython's stable ABI, from 3.10 on. It is found at run time, so that building a
 * library needs no Python, and one library serves C and every version of Python. */
#pragma once

#include <sys/types.h>

typedef struct py_object py_object;

typedef struct py_buffer {
  void *data;
  py_object *owner;
  ssize_t bytes, item_size;
  int read_only, rank;
  char *format;
  ssize_t *sizes, *strides, *suboffsets;
  void *internal;
} py_buffer;

typedef struct py_method {
  const char *name;
  void (*function)(void);
  int flags;
  const char *doc;
} py_method;

typedef struct py_slot {
  int slot;
  void (*function)(void);
} py_slot;

typedef struct py_type_spec {
  const char *name;
  int basic_size, item_size;
  unsigned flags;
  py_slot *slots;
} py_type_spec;

enum {
  PY_BUF_SIMPLE = 0,
  PY_BUF_WRITABLE = 0x1,
  PY_BUF_STRIDES = 0x18,
  PY_METH_VARARGS = 0x1,
  PY_METH_FASTCALL = 0x80,
  PY_SLOT_GETBUFFER = 1,
  PY_SLOT_DEALLOC = 52,
  PY_NO_INSTANTIATION = 1 << 7,
  PY_EQUAL = 2,
};

#define GB_PYTHON_FUNCTIONS(X)                                                                     \
  X(int, PyArg_ParseTuple, (py_object *, const char *, ...))                                       \
  X(py_object *, PyBool_FromLong, (long))                                                          \
  X(int, PyBuffer_FillInfo, (py_buffer *, py_object *, void *, ssize_t, int, int))                 \
  X(void, PyBuffer_Release, (py_buffer *))                                                         \
  X(char *, PyBytes_AsString, (py_object *))                                                       \
  X(py_object *, PyBytes_FromStringAndSize, (const char *, ssize_t))                               \
  X(py_object *, PyCFunction_NewEx, (py_method *, py_object *, py_object *))                       \
  X(void *, PyCapsule_GetPointer, (py_object *, const char *))                                     \
  X(int, PyCapsule_IsValid, (py_object *, const char *))                                           \
  X(py_object *, PyCapsule_New, (void *, const char *, void (*)(py_object *)))                     \
  X(int, PyCapsule_SetName, (py_object *, const char *))                                           \
  X(void, PyErr_Clear, (void))                                                                     \
  X(void, PyErr_Fetch, (py_object **, py_object **, py_object **))                                 \
  X(py_object *, PyErr_NoMemory, (void))                                                           \
  X(py_object *, PyErr_Occurred, (void))                                                           \
  X(void, PyErr_Restore, (py_object *, py_object *, py_object *))                                  \
  X(void, PyEval_RestoreThread, (void *))                                                          \
  X(void *, PyEval_SaveThread, (void))                                                             \
  X(double, PyFloat_AsDouble, (py_object *))                                                       \
  X(py_object *, PyFloat_FromDouble, (double))                                                     \
  X(long long, PyLong_AsLongLong, (py_object *))                                                   \
  X(py_object *, PyLong_FromLongLong, (long long))                                                 \
  X(py_object *, PyObject_CallFunction, (py_object *, const char *, ...))                          \
  X(py_object *, PyObject_CallMethod, (py_object *, const char *, const char *, ...))              \
  X(void, PyObject_Free, (void *))                                                                 \
  X(py_object *, PyObject_GetAttr, (py_object *, py_object *))                                     \
  X(int, PyObject_GetBuffer, (py_object *, py_buffer *, int))                                      \
  X(int, PyObject_RichCompareBool, (py_object *, py_object *, int))                                \
  X(py_object *, PyObject_Type, (py_object *))                                                     \
  X(py_object *, PyTuple_GetItem, (py_object *, ssize_t))                                          \
  X(py_object *, PyTuple_New, (ssize_t))                                                           \
  X(int, PyTuple_SetItem, (py_object *, ssize_t, py_object *))                                     \
  X(py_object *, PyType_FromSpec, (py_type_spec *))                                                \
  X(py_object *, PyType_GenericAlloc, (py_object *, ssize_t))                                      \
  X(int, PyType_IsSubtype, (py_object *, py_object *))                                             \
  X(py_object *, PyUnicode_InternFromString, (const char *))                                       \
  X(py_object *, Py_BuildValue, (const char *, ...))                                               \
  X(void, Py_DecRef, (py_object *))                                                                \
  X(void, Py_IncRef, (py_object *))
