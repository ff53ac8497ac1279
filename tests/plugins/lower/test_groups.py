"""The step `merge`. A step's test cannot show it, since that sees each device module by itself."""

import pytest
from mlir import ir

from gpubuild.api import BuildError, DeviceCode
from gpubuild_lower.groups import merge

GROUP = """
gpu.module @first {
  func.func private @shared(f32)
  gpu.func @a() kernel { gpu.return }
}
gpu.module @second {
  func.func private @shared(f32)
  gpu.func @b() kernel { gpu.return }
}"""
MERGED = """
gpu.module @first {
  func.func private @shared(f32)
  gpu.func @a() kernel { gpu.return }
  gpu.func @b() kernel { gpu.return }
}"""


def merged(source):
    code = DeviceCode(module=ir.Module.parse(source), targets=(), kernels=[])
    merge(code)
    return str(code.module)


def test_a_group_becomes_one_module_with_each_declaration_once():
    with ir.Context():
        assert merged(GROUP) == str(ir.Module.parse(MERGED))


def test_declarations_must_agree():
    with ir.Context(), pytest.raises(BuildError, match=r"shared is declared as \(f32\) -> \(\)"):
        merged(GROUP.replace("f32", "f64", 1))
