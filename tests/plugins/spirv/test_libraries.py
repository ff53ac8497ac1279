"""Shared libraries on vulkan, which link differently from executables."""

import sys

SPMV = """
!A = tensor<2x2xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
!V = tensor<2xf32>
func.func @spmv(%a: !A, %x: !V, %y: !V) -> !V {
  %r = linalg.matvec ins(%a, %x : !A, !V) outs(%y : !V) -> !V
  return %r : !V
}
"""
CALLER = """
import numpy as np, scipy.sparse, kernels
kernels.rt.use_device("vulkan")
a = scipy.sparse.csr_array(np.float32([[1, 2], [0, 3]]))
print(kernels.spmv(a, np.float32([1, 10]), np.float32([100, 200])).tolist())
"""


def test_a_sparse_matmul_runs_as_kernels_where_the_platform_has_no_library(vulkan, project):
    project.write("main.mlir", SPMV)
    project.gpubuild(
        "compile", "main.mlir", "--target=vulkan", "-o", "libkernels.so", "--python=kernels.py"
    )
    assert project.call(sys.executable, "-c", CALLER).stdout == "[121.0, 230.0]\n"
