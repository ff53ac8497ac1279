// STEP: interface:python-module
func.func @fill(%value: f32, %out: memref<f32>) {
  memref.store %value, %out[] : memref<f32>
  return
}

// CHECK:      outputs[python] =
// CHECK:      _library.open('libmain.so', 'main', '[[VERSION:[0-9a-f]+]]', _DeviceArray)
// CHECK:      _call_0 = _bind(
// CHECK:          _Parameter('fill: argument arg0 (f32)', 'float32', 4),
// CHECK-NEXT:     _Parameter('fill: argument arg1 (memref<f32>)', 'float32', 4, written=True),
// CHECK:      def fill(arg0: float, arg1: _Tensor) -> None:
// CHECK:          _call_0(arg0, arg1)
// CHECK:      void *main_rt_python_[[VERSION]](
