"""Ops that MLIR's verifier aborts on, or refuses in silence, are errors at their lines."""

import pytest

CSR = "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>"
GATHER = "tensor.gather %a[%i] gather_dims([0, 1]) : ({0}, tensor<3x2xindex>) -> tensor<3xf32>"
SCATTER = """tensor.scatter %v into %a[%i] scatter_dims([0, 1]) unique
    : (tensor<3xf32>, {0}, tensor<3x2xindex>) -> {0}"""


def source(op, type):
    return f"""#csr = {CSR}
        !matrix = tensor<4x4xf32, #csr>
        func.func @f(%a: {type}, %i: tensor<3x2xindex>, %v: tensor<3xf32>) {{
          %r = {op.format(type)}
          return
        }}"""


@pytest.mark.parametrize("type", ["!matrix", "tensor<4x4xf32, #csr>", f"tensor<4x4xf32, {CSR}>"])
@pytest.mark.parametrize("op", [GATHER, SCATTER], ids=["gather", "scatter"])
def test_a_gather_or_scatter_of_a_sparse_tensor_is_refused(refusal, op, type):
    error = refusal(source(op, type))
    assert "on a sparse tensor" in error.message
    assert error.position.line == 4


def test_a_dense_gather_beside_a_sparse_type_is_read(read):
    assert "tensor.gather" in str(read(source(GATHER, "tensor<4x4xf32>")))


def test_a_tosa_pad_by_a_computed_shape_is_refused(refusal):
    error = refusal("""func.func @f(%a: tensor<?xf32>, %z: tensor<1xf32>) {
      %n = tosa.dim %a {axis = 0 : i32} : (tensor<?xf32>) -> !tosa.shape<1>
      %p = tosa.concat_shape %n, %n : (!tosa.shape<1>, !tosa.shape<1>) -> !tosa.shape<2>
      %r = tosa.pad %a, %p, %z : (tensor<?xf32>, !tosa.shape<2>, tensor<1xf32>) -> tensor<?xf32>
      return
    }""")
    assert "tosa.const_shape" in error.message
    assert error.position.line == 4
