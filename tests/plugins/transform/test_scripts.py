"""Transform scripts in a source, and what simplifying must keep."""

import pytest

PAYLOAD = """
func.func @twice(%a: tensor<8xi32>) -> tensor<8xi32> {
  %r = linalg.add ins(%a, %a : tensor<8xi32>, tensor<8xi32>) outs(%a : tensor<8xi32>)
      -> tensor<8xi32>
  return %r : tensor<8xi32>
}
func.func @main() {
  %c7 = arith.constant 7 : index
  %a = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7]> : tensor<8xi32>
  %r = call @twice(%a) : (tensor<8xi32>) -> tensor<8xi32>
  %last = tensor.extract %r[%c7] : tensor<8xi32>
  vector.print %last : i32
  return
}
"""
SEQUENCE = """
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %add = transform.structured.match ops{["linalg.add"]} in %root
        : (!transform.any_op) -> !transform.any_op
    %tile, %loop = transform.structured.tile_using_forall %add tile_sizes [2]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
"""


def holding(text):
    return f"module attributes {{transform.with_named_sequence}} {{{text}}}\n"


@pytest.mark.parametrize(
    "source",
    [
        PAYLOAD + holding(SEQUENCE),
        holding(PAYLOAD + SEQUENCE),
        f"{PAYLOAD}// -----\n{holding(SEQUENCE)}",
    ],
    ids=["nested", "beside", "chunk"],
)
def test_a_script_is_applied_and_removed(project, source):
    assert project.run(source, "--emit=transform").stdout == "14\n"
    (emitted,) = project.root.rglob("*.transform.mlir")
    assert "scf.forall" in emitted.read_text() and "transform." not in emitted.read_text()


def test_a_script_with_no_entry_is_refused(project):
    script = holding(" // HERE" + SEQUENCE.replace("__transform_main", "tile"))
    assert "@__transform_main" in project.refusal(PAYLOAD + script)


def test_a_script_that_fails_is_reported_at_its_line(project):
    failing = """%one, %two = transform.split_handle %loop : (!transform.any_op) // HERE
        -> (!transform.any_op, !transform.any_op)
    transform.yield"""
    message = project.refusal(PAYLOAD + holding(SEQUENCE.replace("transform.yield", failing)))
    assert "expected to contain 2" in message


def test_a_bare_wait_waits_for_all_asynchronous_work(project):
    source = """
        func.func @main() {
          %c1 = arith.constant 1 : index
          %seven = arith.constant 7 : i32
          %m = memref.alloc() : memref<i32>
          %token = gpu.launch async blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
                                    threads(%i, %j, %k) in (%sx = %c1, %sy = %c1, %sz = %c1) {
            memref.store %seven, %m[] : memref<i32>
            gpu.terminator
          }
          gpu.wait
          %seen = memref.load %m[] : memref<i32>
          vector.print %seen : i32
          return
        }
        """
    assert project.run(source, "--emit=transform").stdout == "7\n"
    (emitted,) = project.root.rglob("*.transform.mlir")
    assert "gpu.wait" in emitted.read_text()
