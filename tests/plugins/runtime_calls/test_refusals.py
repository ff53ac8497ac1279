"""Host code that MLIR or LLVM would abort on is an error at its line."""

import platform

import pytest

VALID = 'llvm.inline_asm has_side_effects "", "=r,0" %i : (i32) -> i32'
LAUNCH = """%c1 = arith.constant 1 : index
    gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
               threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)"""


def function(body):
    return f"func.func @f(%x: f32, %i: i32) {{\n{body}\nreturn\n}}"


@pytest.mark.parametrize(
    "assembly",
    [
        '"ex2.approx.f32 $0, $1;", "=f,f" %x : (f32) -> f32',
        '"mov.u16 $0, 1;", "=h" : () -> i16',
        '"mov.u32 $0, %tid.x;", "=r" : () -> i32',
        '"bar.sync $0, $1;", "r,r" %i : (i32) -> ()',
    ],
    ids=["float", "half", "shared-constraint", "too-few-operands"],
)
def test_ptx_on_the_host_is_refused_among_valid_assembly(project, assembly):
    body = f"{VALID}\nllvm.inline_asm has_side_effects {assembly} // HERE\n{VALID}"
    assert "cannot be compiled for the host" in project.refusal(function(body), output="lib.so")


def test_ptx_in_a_modules_assembly_is_refused(project):
    source = (
        f'module attributes {{llvm.module_asm = [".reg .b32 r;"]}} {{ // HERE\n{function("")}}}'
    )
    assert "cannot be compiled for the host" in project.refusal(source, output="lib.so")


def test_another_processors_intrinsic_is_refused(project):
    body = 'llvm.call_intrinsic "llvm.ppc.sync"() : () -> () // HERE'
    assert "`llvm.ppc.sync` cannot be compiled" in project.refusal(function(body), output="lib.so")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the assembly is x86-64's")
def test_the_hosts_own_assembly_runs(project):
    source = """
        func.func @main() {
          %i = arith.constant 41 : i32
          %j = llvm.inline_asm "leal 1($1), $0", "=r,r" %i : (i32) -> i32
          vector.print %j : i32
          return
        }
    """
    assert project.run(source).stdout == "42\n"


@pytest.mark.parametrize(
    "body",
    [
        "mpi.init // HERE",
        "%status = mpi.finalize : !mpi.retval // HERE",
        f"{LAUNCH} {{\nmpi.init // HERE\ngpu.terminator }}",
    ],
    ids=["host", "with-status", "kernel"],
)
def test_an_mpi_op_is_refused(project, body):
    assert "does not lower the `mpi` dialect" in project.refusal(function(body), output="lib.so")
