/* Numbers as arguments and results. Only the everyday ones are handled here. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "bridge.h"

static bool pack_float(uint32_t size, py_object *value, void *slot) {
  double number = gb_py.PyFloat_AsDouble(value);
  if (number == -1 && gb_py.PyErr_Occurred()) return false;
  if (size == 8) *(double *)slot = number;
  else if (fabs(number) <= FLT_MAX) *(float *)slot = (float)number;
  else return false;
  return true;
}

static bool pack_integer(uint32_t size, py_object *value, void *slot) {
  long long number = gb_py.PyLong_AsLongLong(value);
  if (number == -1 && gb_py.PyErr_Occurred()) return false;
  memcpy(slot, &number, size);
  return size == 8 || (-(1ll << (8 * size - 1)) <= number && number < 1ll << (8 * size - 1));
}

static bool is_plain(const gb_py_parameter *parameter, uint8_t code, uint32_t min_size) {
  uint32_t size = parameter->type->size;
  return parameter->element.code == code && !parameter->element.odd && min_size <= size &&
         size <= 8;
}

bool gb_py_pack(const gb_py_parameter *parameter, py_object *value, void *slot) {
  py_object *type = gb_py_type(value);
  uint32_t size = parameter->type->size;
  if (is_plain(parameter, DL_FLOAT, 4) && (type == gb_py.float_type || type == gb_py.int_type)) {
    if (pack_float(size, value, slot)) return true;
  } else if (is_plain(parameter, DL_INT, 1) && type == gb_py.int_type) {
    if (pack_integer(size, value, slot)) return true;
  }
  gb_py.PyErr_Clear();
  py_object *bytes = gb_py.PyObject_CallMethod(parameter->object, "pack", "(O)", value);
  if (!bytes) return false;
  memcpy(slot, gb_py.PyBytes_AsString(bytes), size);
  gb_py.Py_DecRef(bytes);
  return true;
}

py_object *gb_py_unpack(const gb_py_parameter *parameter, const void *slot) {
  uint32_t size = parameter->type->size;
  if (parameter->element.code == DL_BOOL) return gb_py.PyBool_FromLong(*(const uint8_t *)slot & 1);
  if (is_plain(parameter, DL_FLOAT, 4))
    return gb_py.PyFloat_FromDouble(size == 8 ? *(const double *)slot : *(const float *)slot);
  if (is_plain(parameter, DL_INT, 4))
    return gb_py.PyLong_FromLongLong(size == 8 ? *(const int64_t *)slot : *(const int32_t *)slot);
  py_object *bytes = gb_py.PyBytes_FromStringAndSize(slot, size);
  return gb_py.PyObject_CallMethod(parameter->object, "unpack", "(N)", bytes);
}
