// STEP: link:check-imports
// FLAGS: --set 'project.plugins=["maths.py", "~probe.py"]'
// An export gives its result through a pointer and returns a status, so this type is wrong.
// CHECK: main.mlir:[[@LINE+1]]: error: `maths_scale` is an export of libmaths.so, and cannot be called with this type
func.func private @maths_scale(i32) -> i32
func.func @run(%x: i32) -> i32 {
  %y = call @maths_scale(%x) : (i32) -> i32
  return %y : i32
}

//--- maths.py
"""Stands for `libraries = ["libmaths.so"]`, with that library's record of its export."""
from gpubuild.api import UserCode, hookimpl

def add_library(artifact):
    record = b"gpubuild export maths_scale: (i32, !llvm.ptr) -> i32\0"
    artifact.user_code = UserCode(libraries=(("libmaths.so", record),))

@hookimpl
def gpubuild_link(steps):
    steps.add("add-library", add_library, before="check-imports")
