"""A function of many launches is not optimized, and its host loops still are."""

import re

M = "memref<4xi32>"
LAUNCH = f"""gpu.launch_func @kernels::@add blocks in (%c1, %c1, %c1) threads in (%c4, %c1, %c1)
    args(%m : {M})"""
STEP = f"scf.if %yes {{ {LAUNCH} }}\n"
SOURCE = f"""
module attributes {{gpu.container_module}} {{
  gpu.module @kernels {{
    gpu.func @add(%m: {M}) kernel {{
      %i = gpu.thread_id x
      %one = arith.constant 1 : i32
      %old = memref.load %m[%i] : {M}
      %new = arith.addi %old, %one : i32
      memref.store %new, %m[%i] : {M}
      gpu.return
    }}
  }}
  memref.global @counts : {M} = dense<[0, 1, 2, 3]>
  memref.global @wanted : memref<i1> = dense<true>
  func.func @main() {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %zero = arith.constant 0 : i32
    %m = memref.get_global @counts : {M}
    %flag = memref.get_global @wanted : memref<i1>
    %yes = memref.load %flag[] : memref<i1>
    {(STEP + "vector.print %zero : i32 punctuation <no_punctuation>" + chr(10)) * 300}
    %sum = scf.for %i = %c0 to %c4 step %c1 iter_args(%s = %zero) -> i32 {{
      %x = memref.load %m[%i] : {M}
      %t = arith.addi %s, %x : i32
      scf.yield %t : i32
    }}
    vector.print %sum : i32
    return
  }}
}}"""


def test_a_long_sequence_gives_its_result_with_its_loop_in_a_function_of_its_own(project):
    done = project.run(SOURCE, "--emit=runtime-calls")
    assert done.stdout == "0" * 300 + f"{4 * 300 + 6}\n"
    lowered = (project / "build/release/emit/main.mlir.runtime-calls.mlir").read_text()
    functions = re.findall(r"llvm\.func .*\{$", lowered, re.MULTILINE)
    assert ["optnone" in line for line in functions if "gpubuild.loop." in line] == [False]
    assert sum("optnone" in line for line in functions) == 1
