"""Each library has its own copy of the driver, and takes the device memory of any other."""

import sys

SOURCE = """
  func.func @twice(%data: memref<4xi32>) {
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
      %old = memref.load %data[%tx] : memref<4xi32>
      %new = arith.addi %old, %old : i32
      memref.store %new, %data[%tx] : memref<4xi32>
      gpu.terminator
    }
    return
  }
"""

SCRIPT = """
  from ctypes import CDLL, byref, c_char_p, c_int32, c_int64, c_size_t, c_void_p

  one, two = CDLL("./libone.so"), CDLL("./libtwo.so")
  two.two_rt_error.restype = c_char_p
  host, data, size = (c_int32 * 4)(1, 2, 3, 4), c_void_p(), c_size_t(16)
  assert one.one_rt_allocate(size, byref(data)) == 0
  array = (c_int64 * 3)(data.value, 4, 1)
  assert two.two_rt_copy(data, host, size) == 0
  assert two.two_twice(array) == one.one_twice(array) == 0
  assert one.one_rt_unload() == 0
  assert two.two_twice(array) == one.one_rt_copy(host, data, size) == 0
  print(*host)
  assert one.one_rt_free(data) == one.one_rt_unload() == 0
  print(two.two_twice(array), two.two_rt_error().decode())
"""


def test_one_library_takes_the_device_memory_of_another_until_it_is_freed(project):
    project.compile(SOURCE, output="libone.so")
    project.compile(SOURCE, output="libtwo.so")
    script = project.write("script.py", SCRIPT)
    done = project.call(sys.executable, script, env={"GPUBUILD_DEVICE": "cpu"})
    values, failure = done.stdout.splitlines()
    assert values == "8 16 24 32"
    assert failure.startswith("5 ") and "no allocation is there" in failure
