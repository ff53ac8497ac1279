"""A diagnostic gives the line of the `.mlir` file, whatever locations the file holds."""

import io

from gpubuild.api import position_of, rewrite

LOCATED = """#forward = loc("model.py":12:8)
func.func @f(%x: f32 loc("model.py":1:1)) -> f32 attributes {at = loc("b":1:1), s = "loc("} {
  // loc(
  %a = arith.negf %x : f32 loc(#forward)
  %b = arith.negf %a : f32 loc(unknown)
  %c = arith.negf %b : f32 loc(callsite("relu)"("functional.py":7:0) at #forward))
  %w = arith.constant dense_resource<w> : tensor<1xf32>
  return %c : f32 loc(fused[#forward, "other.py":3:3])
} loc(#later)
#later = loc("main.py":2:0)
{-# dialect_resources: { builtin: { w: "0x040000000000803F" } } #-}
"""


def test_each_op_has_its_own_line_and_its_origin(read):
    module = read(LOCATED)
    positions = [position_of(op) for op in rewrite.find(module.body.operations[0].operation)]
    assert {position.path for position in positions} == {"a.mlir"}
    assert [(position.line, str(position.origin)) for position in positions] == [
        (4, "model.py:12:8"),
        (5, "None"),
        (6, "functional.py:7:1"),
        (7, "None"),
        (8, "model.py:12:8"),
        (2, "main.py:2:1"),
    ]
    assert "0x040000000000803F" in str(module)


def test_an_op_that_does_not_verify_has_both(refusal):
    found = refusal(LOCATED.replace("-> f32", "-> i8"))
    assert (found.position.path, found.position.line) == ("a.mlir", 8)
    assert found.notes[-1].startswith("model.py:12:8")


def test_bytecode_points_at_its_text_or_else_at_itself(read):
    module = read("func.func private @f()\nfunc.func private @g()")
    second = module.body.operations[1]
    second.location = second.location.file("model.py", 3, 1)
    module.operation.write_bytecode(file := io.BytesIO())
    first, second = map(position_of, read(file.getvalue()).body.operations)
    assert (str(first), str(second), str(second.origin)) == ("a.mlir:1:1", "a.mlir", "model.py:3:1")


def test_a_later_stage_has_both(project):
    source = """
        func.func @main() {
          %n = arith.constant 4096 : index loc(unknown)
          gpu.launch blocks(%x, %y, %z) in (%gx = %n, %gy = %n, %gz = %n) // HERE
                     threads(%i, %j, %k) in (%sx = %n, %sy = %n, %sz = %n) {
            gpu.printf "hello"
            gpu.terminator
          } loc("model.py":12:8)
          return
        }
        """
    project.refusal(source)
    assert "note: model.py:12:8" in project.compile(source, status=1).stderr


def test_a_failed_assertion_gives_the_location_that_it_was_written_with(project):
    source = """
        func.func @main() {
          %false = arith.constant false
          cf.assert %false, "no" loc(callsite("check"("model.py":12:8) at "main.py":1:1))
          return
        }
        """
    assert "model.py:12: check" in project.run(source, status=1).stderr
