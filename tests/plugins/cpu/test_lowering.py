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
            '%y = llvm.inline_asm "tex.1d.v4.f32.f32 {$0, _, _, _}, [t, {$1}];", "=f,f" %x'
            " : (f32) -> f32",
            "",
            "`tex.1d.v4.f32.f32` cannot run on the cpu device",
        ),
        (
            "%y = llvm.call @__nv_nothing(%x) : (f32) -> f32",
            "llvm.func @__nv_nothing(f32) -> f32",
            "__nv_nothing",
        ),
        (
            "%y = llvm.call @__nv_sin(%x) : (f32) -> f32",
            "llvm.func @__nv_sin(f32) -> f32",
            "`__nv_sin` is declared as float (float), but is double (double)",
        ),
    ],
)
def test_what_cannot_run_is_refused_at_its_line(project, statement, declaration, message):
    assert message in project.refusal(kernel(statement, declaration))
