"""Code that the cpu device cannot run is refused at its line."""

import pytest


def kernel(statement, declaration=""):
    return f"""
      module attributes {{gpu.container_module}} {{
        gpu.module @kernels {{
          {declaration}
          gpu.func @kernel(%x: f32) kernel {{
            {statement} // HERE
            gpu.printf "%f", %y : f32
            gpu.return
          }}
        }}
        func.func @main() {{
          %c1 = arith.constant 1 : index
          %x = arith.constant 1.0 : f32
          gpu.launch_func @kernels::@kernel blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
              args(%x : f32)
          return
        }}
      }}"""


@pytest.mark.parametrize(
    ("statement", "declaration", "message"),
    [
        (
            "nvvm.wgmma.fence.aligned %y = arith.addf %x, %x : f32",
            "",
            "`nvvm.wgmma.fence.aligned` cannot run on the cpu device",
        ),
        (
            '%y = llvm.inline_asm "mov.f32 $0, $1;", "=f,f" %x : (f32) -> f32',
            "",
            "inline PTX cannot run on the cpu device",
        ),
        (
            '%y = llvm.call_intrinsic "llvm.nvvm.ex2.approx.f"(%x) : (f32) -> f32',
            "",
            "the intrinsic `llvm.nvvm.ex2.approx.f` cannot run on the cpu device",
        ),
        (
            "%y = llvm.call @__nv_erfcinvf(%x) : (f32) -> f32",
            "llvm.func @__nv_erfcinvf(f32) -> f32",
            "the cpu device has no function `__nv_erfcinvf`",
        ),
        (
            "%y = llvm.call @__nv_sin(%x) : (f32) -> f32",
            "llvm.func @__nv_sin(f32) -> f32",
            "`__nv_sin` is declared as float(float), but is double(double)",
        ),
    ],
)
def test_what_cannot_run_is_refused_at_its_line(project, statement, declaration, message):
    assert project.refusal(kernel(statement, declaration)) == message
