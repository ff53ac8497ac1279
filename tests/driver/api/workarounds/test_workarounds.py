"""Each fault of MLIR that we work around has a program in `programs`.

`// PRINTS:` gives its right output. `// WRONG:` is a pattern for what MLIR's `// PASSES:`, by
default `canonicalize`, make of it by themselves, or `(ends)` if they crash or leave invalid IR.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from mlir import ir
from mlir.passmanager import PassManager

from gpubuild.api import rewrite
from gpubuild.api.workarounds.faults import FAULTS
from support.fake_hip import needs_libraries, needs_linker
from support.vulkan import Lavapipe, launch

PROGRAMS = {path.stem: path.read_text() for path in Path(__file__).parent.glob("programs/*.mlir")}
NAMES = [fault.name for fault in FAULTS]
SCALAR = [name for name in NAMES if not re.search("tensor|memref|vector<", PROGRAMS.get(name, ""))]
NOT_IN_SCRIPTS = [fault.name for fault in FAULTS if fault.otherwise.__name__.startswith("refuse")]
SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op) {
    transform.apply_patterns to %root {
      transform.apply_patterns.canonicalization
    } : !transform.any_op
    transform.yield
  }
}
"""
CRASH = """
import sys
from mlir import ir, passmanager
with ir.Context(load_on_create_dialects=[]):
    module = ir.Module.parse(sys.stdin.read())
    print("parsed", flush=True)
    passmanager.PassManager.parse(sys.argv[1]).run(module.operation)
"""


def directives(key, text):
    return re.findall(rf"// {key}: (.*)", text)


def joined(names):
    """The programs in one source, and the calls that run them."""
    texts = [
        re.sub(r"(@|!(?!quant\.|llvm\.))(\w+)", rf"\1p{number}_\2", PROGRAMS[name])
        for number, name in enumerate(names)
    ]
    calls = [f"func.call @p{number}_main() : () -> ()" for number in range(len(names))]
    return "\n".join(texts), "\n".join(calls)


def check(names, output):
    lines = iter(output.splitlines())
    right = {name: directives("PRINTS", PROGRAMS[name]) for name in names}
    assert {name: [next(lines, None) for _ in right[name]] for name in names} == right


def on_the_host(names):
    functions, calls = joined(names)
    return f"{functions}\nfunc.func @main() {{\n{calls}\nreturn\n}}"


def in_a_kernel(names):
    functions, calls = joined(names)
    return launch(calls, symbols=functions)


def test_each_fault_has_a_program():
    assert sorted(PROGRAMS) == sorted(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_mlir_still_has_the_fault(name):
    """When this fails with a new MLIR, delete the fault's entry and its workaround."""
    text, (wrong,) = PROGRAMS[name], directives("WRONG", PROGRAMS[name])
    pipeline = f"builtin.module({(*directives('PASSES', text), 'canonicalize')[0]})"
    if wrong == "(ends)":
        command = [sys.executable, "-c", CRASH, pipeline]
        done = subprocess.run(command, input=text, capture_output=True, text=True)
        assert done.stdout == "parsed\n" and done.returncode
        return
    with ir.Context(load_on_create_dialects=[]) as context:
        context.enable_multithreading(False)
        module = ir.Module.parse(text)
        PassManager.parse(pipeline).run(module.operation)
        assert re.search(wrong, str(module)), str(module)


@pytest.mark.parametrize("profile", ["release", "debug"])
def test_each_program_is_right_on_the_host(project, profile):
    check(NAMES, project.run(on_the_host(NAMES), f"--profile={profile}").stdout)


def test_scalar_programs_are_right_in_a_kernel(project):
    check(SCALAR, project.run(in_a_kernel(SCALAR), targets=["cpu", "sm_80"]).stdout)


def test_scalar_programs_are_right_in_a_kernel_on_vulkan(project):
    check(SCALAR, Lavapipe(project).run(in_a_kernel(SCALAR)).stdout)


def test_derived_kernels_are_right_on_vulkan(project):
    # lavapipe itself makes 0 of a product with a constant 0.
    names = [name for name in NAMES if name != "tosa-zero-operand"]
    check(names, Lavapipe(project).run(on_the_host(names)).stdout)


@needs_linker
@needs_libraries
def test_scalar_programs_build_for_amd(project):
    project.compile(in_a_kernel(SCALAR), output="kernels.hsaco", targets=["gfx942"])
    assert (project / "kernels.hsaco").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    "step",
    [
        'passes = ["func.func(cse, canonicalize{disable-patterns=Other})"]',
        'passes = ["inline"]',
        'passes = ["composite-fixed-point-pass{pipeline=canonicalize}"]',
        'script = "script.mlir"',
    ],
    ids=["nested", "inline", "composite", "script"],
)
def test_a_step_of_the_manifest_folds_nothing_wrongly(project, step):
    names = [name for name in NAMES if "script" not in step or name not in NOT_IN_SCRIPTS]
    project.write("main.mlir", on_the_host(names))
    project.write("script.mlir", SCRIPT)
    project.write(
        "gpubuild.toml",
        f"""
        [project]
        name = "faults"
        targets = ["cpu"]
        [executable.main]
        sources = ["main.mlir"]
        [[stage.read.steps]]
        name = "mine"
        after = ["parse"]
        {step}
        """,
    )
    check(names, project.gpubuild("run").stdout)


@pytest.mark.parametrize("name", NOT_IN_SCRIPTS)
def test_a_script_that_would_fold_wrongly_is_refused(project, name):
    source = PROGRAMS[name] + SCRIPT
    assert "would canonicalize" in project.refusal(source)


def test_a_round_trip_that_loses_nothing_still_cancels():
    with ir.Context():
        module = ir.Module.parse("""
            func.func @f(%n: i32, %out: memref<?xindex>) {
              %end = arith.index_cast %n : i32 to index
              affine.for %i = 0 to %end {
                %narrow = arith.index_cast %i : index to i32
                %back = arith.index_cast %narrow : i32 to index
                %long = arith.index_cast %end : index to i64
                %value = arith.index_cast %long : i64 to index
                memref.store %value, %out[%back] : memref<?xindex>
              }
              return
            }""")
        rewrite.run_passes(module.operation, "canonicalize")
        assert len(rewrite.find(module.operation, "arith.index_cast")) == 1
