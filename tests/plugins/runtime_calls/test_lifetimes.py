"""Stack buffers that reach a device, and outlive the block that allocates them."""

from support import snippets

M = "memref<4xi32>"
START = f"%first = memref.alloca() : {M}\n linalg.fill ins(%k1 : i32) outs(%first : {M})\n"
DOUBLE = f"""%new = memref.alloca() : {M}
  linalg.add ins(%old, %old : {M}, {M}) outs(%new : {M})
"""
CASES = {
    "carried_by_a_while": (
        f"""{START} %r:3 = scf.while (%i = %c0, %a = %first, %b = %first)
            : (index, {M}, {M}) -> (index, {M}, {M}) {{
          %more = arith.cmpi ult, %i, %c3 : index
          scf.condition(%more) %i, %a, %b : index, {M}, {M}
        }} do {{
        ^body(%i: index, %old: {M}, %older: {M}):
          {DOUBLE} %next = arith.addi %i, %late : index
          scf.yield %next, %new, %old : index, {M}, {M}
        }}
        SHOW %r#1 : {M}
        SHOW %r#2 : {M}""",
        [8] * 4 + [4] * 4,
    ),
    "yielded_by_an_affine_loop_and_not_used": (
        f"""{START} %r = affine.for %i = 0 to 2 iter_args(%unused = %first) -> {M} {{
          %old = memref.cast %first : {M} to {M}
          {DOUBLE} SHOW %new : {M}
          affine.yield %new : {M}
        }}""",
        [2] * 8,
    ),
    "of_dynamic_size_from_a_branch": (
        f"""{START} %size = arith.addi %late, %c3 : index
        %other = memref.cast %first : {M} to memref<?xi32>
        %r = scf.if %yes -> memref<?xi32> {{
          %new = memref.alloca(%size) : memref<?xi32>
          linalg.fill ins(%k7 : i32) outs(%new : memref<?xi32>)
          scf.yield %new : memref<?xi32>
        }} else {{
          scf.yield %other : memref<?xi32>
        }}
        %all = memref.cast %r : memref<?xi32> to {M}
        SHOW %all : {M}""",
        [7] * 4,
    ),
}


def test_each_keeps_its_values_and_its_device_copy_is_freed(project):
    done = project.run(snippets.program(CASES))
    assert snippets.numbers(CASES, done.stdout) == {name: case[1] for name, case in CASES.items()}
    ops = [event["op"] for event in done.trace]
    assert ops.count("alloc") == ops.count("free") > 0
