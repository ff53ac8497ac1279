"""`gpubuild verify` passes right builds, and names the step that makes one wrong."""

import json

import numpy as np
import pytest

from support.sparse_formats import Format

SQUARE = """
func.func @square(%x: memref<?xf32>, %y: memref<?xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]} ins(%x : memref<?xf32>) outs(%y : memref<?xf32>) {
  ^bb0(%v: f32, %old: f32):
    %s = arith.mulf %v, %v : f32
    %r = arith.addf %s, %old : f32
    linalg.yield %r : f32
  }
  return
}"""
SUM = """
func.func @sum_{0}(%x: tensor<?x{0}>) -> tensor<{0}> {{
  %zero = arith.constant dense<0.0> : tensor<{0}>
  %r = linalg.reduce {{arith.addf}} ins(%x : tensor<?x{0}>)
      outs(%zero : tensor<{0}>) dimensions = [0]
  return %r : tensor<{0}>
}}"""
PICK = """
func.func @pick(%x: memref<?xf32>, %at: memref<?xindex>, %i: index) -> f32 {
  %j = memref.load %at[%i] : memref<?xindex>
  %r = memref.load %x[%j] : memref<?xf32>
  return %r : f32
}"""
PROGRAM = """
func.func @main() {
  %tenths = arith.constant dense<0.1> : tensor<100000xf32>
  %x = tensor.cast %tenths : tensor<100000xf32> to tensor<?xf32>
  %sum = func.call @sum_f32(%x) : (tensor<?xf32>) -> tensor<f32>
  %v = tensor.extract %sum[] : tensor<f32>
  vector.print %v : f32
  %count = arith.constant 1234567 : i32
  vector.print %count : i32
  return
}"""


def write(project, source, *steps):
    text = 'project.targets = ["sm_80", "cpu"]\nlibrary.k.sources = ["k.mlir"]\n'
    for stage, name, script, place in steps:
        text += (
            f'[[stage.{stage}.steps]]\nname = "{name}"\ncommand = ["sed", "{script}"]\n{place}\n'
        )
    project.write("gpubuild.toml", text)
    project.write("k.mlir", source)


def blamed(project, *flags):
    lines = project.gpubuild("verify", "--message-format=json", *flags, status=1).stdout
    (error,) = (e for e in map(json.loads, lines.splitlines()) if e.get("severity") == "error")
    return error


def test_sums_in_another_order_and_indices_raise_no_alarm(project):
    write(project, SUM.format("f32") + SUM.format("f16") + PICK)
    said = project.gpubuild("verify", "--size=20000").stderr
    assert said.count("on 2 sets of inputs") == 3
    assert "rounding alone moves out0 of @sum_f16" in said and "of @sum_f32" not in said


@pytest.mark.parametrize(
    ("stage", "script", "place"),
    [
        ("lower", "s/llvm.fadd/llvm.fsub/", 'after = ["to-nvvm"]\nbefore = ["emit-ptx"]'),
        ("schedule", "s/arith.addf/arith.subf/", 'after = ["map-threads"]\nonly = "cuda"'),
    ],
    ids=["lowered", "for another target"],
)
def test_a_step_on_device_code_is_named(project, stage, script, place):
    write(project, SQUARE, (stage, "tamper", script, place))
    error = blamed(project)
    assert (error["stage"], error["step"]) == (stage, "tamper")
    assert error["notes"][0].startswith("in1 differs in 1,031 of 1,031 elements")


def test_a_program_is_judged_by_its_output_with_the_step_that_it_needs(project):
    needed = ("read", "spell", "s/PRINT/vector.print/", 'before = ["parse"]')
    source = SUM.format("f32") + PROGRAM.replace("vector.print", "PRINT")
    write(project, source, needed)
    assert "does not build without spell" in project.gpubuild("verify", "k.mlir").stderr
    write(project, source, needed, ("runtime-calls", "tamper", "s/1234567/1234568/g", ""))
    error = blamed(project, "k.mlir")
    assert error["step"] == "tamper" and "line 2 of the output is `1234568`" in error["notes"][0]


def test_a_built_in_step_is_named_on_the_data_that_shows_it(project):
    write(project, SUM.format("f64"))
    np.savez(project / "d.npz", in0=np.array([1 / 3, 1e-9]))
    flags = ["--data=d.npz", "--set=stage.transform.demote-f64=true"]
    assert blamed(project, *flags)["step"] == "demote"
    project.gpubuild("verify", *flags, "--rtol=1e-6")


def test_sparse_arguments_and_results_have_any_format(project):
    kinds = ("csr", "dcsr")
    text = """
    func.func @{kind}(%a: {matrix}, %x: tensor<?xf32>, %y: tensor<?xf32>) -> ({matrix}, tensor<?xf32>) {{
      %r = linalg.matvec ins(%a, %x : {matrix}, tensor<?xf32>) outs(%y : tensor<?xf32>) -> tensor<?xf32>
      return %a, %r : {matrix}, tensor<?xf32>
    }}"""  # noqa: E501
    write(project, "".join(text.format(kind=k, matrix=Format(k).type()) for k in kinds))
    said = project.gpubuild("verify", "--target=cpu", "--size=12").stderr
    assert said.count("on 2 sets of inputs") == len(kinds) and "Note" not in said
    a, x = np.triu(np.arange(12, dtype=np.float32).reshape(4, 3)), np.float32([1, 2, 3])
    np.savez(project / "d.npz", in0=a, in1=x, in2=np.zeros(4, np.float32), out0=a, out1=a @ x)
    project.gpubuild("test", "--target=cpu", "--entry=dcsr", "--data=d.npz")


def test_a_program_that_fails_in_both_builds_is_not_verified(project):
    write(project, 'func.func @main() {\n%no = arith.constant false\ncf.assert %no, "no"\nreturn }')
    said = project.gpubuild("verify", "k.mlir", "--target=cpu", status=1).stderr
    assert "the reference of k ends" in said and "Verified" not in said


def test_the_order_of_lines_counts_unless_a_kernel_prints(project):
    source = """
    func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %m = memref.alloc() : memref<2xindex>
      gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1)
                 threads(%x, %y, %z) in (%g = %c2, %h = %c1, %i = %c1) {
        %v = arith.xori %x, %c1 : index
        memref.store %v, %m[%x] : memref<2xindex>
        // gpu.printf "%d\\n", %v : index
        gpu.terminator
      }
      scf.for %j = %c0 to %c2 step %c1 {
        %v = memref.load %m[%j] : memref<2xindex>
        vector.print %v : index
      }
      return
    }"""
    step = ("read", "swap", "s/xori/andi/", 'before = ["parse"]')
    write(project, source, step)
    assert blamed(project, "k.mlir", "--target=cpu")["step"] == "swap"
    write(project, source.replace("// ", ""), step)
    project.gpubuild("verify", "k.mlir", "--target=cpu")


def test_the_reference_quantizes_even_where_a_pass_would_cancel_the_casts(project):
    step = '[[stage.read.steps]]\nname = "fold"\nafter = ["parse"]\npasses = ["canonicalize"]'
    project.write("gpubuild.toml", f'project = {{targets = ["cpu"], plugins = ["off.py"]}}\n{step}')
    project.write("off.py", """
        from gpubuild.api import hookimpl, workarounds
        workarounds.FAULTS = ()
        @hookimpl
        def gpubuild_read(steps): steps.add("off", lambda source: None)""")  # fmt: skip
    project.write("k.mlir", """
        func.func @f(%x: f32) -> f32 {
          %q = quant.qcast %x : f32 to !quant.uniform<i8:f32, 0.5>
          %y = quant.dcast %q : !quant.uniform<i8:f32, 0.5> to f32
          return %y : f32
        }""")  # fmt: skip
    assert blamed(project, "k.mlir")["step"] == "fold"
