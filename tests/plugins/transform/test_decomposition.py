"""Every kind of tensor op gives NumPy's numbers, fused or not."""

import numpy as np
import pytest

from support.projects import Project
from support.tensor_programs import Case, program, results

random = np.random.default_rng(1)
A, B = random.normal(size=(2, 4, 6)).astype("f")
ROW, WIDE = random.normal(size=6).astype("f"), random.normal(size=(6, 20)).astype("f")
PICKS = np.array([3, 0, 3], np.int64)
SOFTMAX = np.exp(A) / np.exp(A).sum(1, keepdims=True)
PACKED = np.pad(A, ((0, 2), (0, 2)), constant_values=7).reshape(2, 3, 2, 4).transpose(2, 0, 1, 3)

PRELUDE = """
func.func @keep(%m: memref<4x6xf32>) { return }
func.func private @square(%x: tensor<4x6xf32>) -> tensor<4x6xf32> {
  %r = arith.mulf %x, %x : tensor<4x6xf32>
  return %r : tensor<4x6xf32>
}
{-# dialect_resources: { builtin: { weights: "0x040000000000803F00000040" } } #-}
"""
INDICES = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n"
SEVEN = "%seven = arith.constant 7.0 : f32\n"

CASES = {
    "arithmetic": Case(
        """
        %sum = arith.addf %a, %b : $a
        %tanh = math.tanh %sum : $a
        %more = arith.cmpf ogt, %sum, %b : $a
        %r = arith.select %more, %tanh, %sum : tensor<?x?xi1>, $a""",
        [A, B],
        np.where(A + B > B, np.tanh(A + B), A + B),
        dynamic=True,
    ),
    "named": Case(
        """
        %e = tensor.empty() : $a
        %rows = linalg.broadcast ins(%b : $b) outs(%e : $a) dimensions = [0]
        %sum = linalg.add ins(%a, %rows : $a, $a) outs(%e : $a) -> $a
        %exp = linalg.elementwise kind=#linalg.elementwise_kind<exp>
            ins(%sum : $a) outs(%e : $a) -> $a
        %product = linalg.map { arith.mulf } ins(%exp, %rows : $a, $a) outs(%e : $a)
        %t = tensor.empty() : $r
        %r = linalg.transpose ins(%product : $a) outs(%t : $r) permutation = [1, 0]""",
        [A, ROW],
        (np.exp(A + ROW) * ROW).T,
    ),
    "reduction": Case(
        """
        %squares = call @square(%a) : ($a) -> $a
        %zeros = arith.constant dense<0.0> : $r
        %r = linalg.reduce { arith.addf } ins(%squares : $a) outs(%zeros : $r) dimensions = [1]""",
        [A],
        (A * A).sum(1),
    ),
    "product": Case(
        """
        %ones = arith.constant dense<1.0> : $r
        %p = linalg.matmul ins(%a, %b : $a, $b) outs(%ones : $r) -> $r
        %q = linalg.matmul ins(%c, %b : $a, $b) outs(%ones : $r) -> $r
        %r = arith.subf %p, %q : $r""",
        [A, WIDE, B],
        (A - B) @ WIDE,
    ),
    "softmax": Case(
        "%r = linalg.softmax dimension(1) ins(%a : $a) outs(%b : $a) -> $a", [A, B], SOFTMAX, True
    ),
    "pad": Case(
        f"""{SEVEN}
        %n = arith.negf %a : $a
        %r = tensor.pad %n low[1, 0] high[0, 2] {{
        ^bb0(%i: index, %j: index):
          tensor.yield %seven : f32
        }} : $a to $r""",
        [A],
        np.pad(-A, ((1, 0), (0, 2)), constant_values=7),
        dynamic=True,
    ),
    "pad_by_position": Case(
        """
        %r = tensor.pad %a low[0] high[2] {
        ^bb0(%i: index):
          %x = arith.index_cast %i : index to i64
          tensor.yield %x : i64
        } : $a to $r""",
        [PICKS],
        np.array([3, 0, 3, 3, 4]),
    ),
    "concat": Case(
        """
        %n = arith.negf %a : $a
        %r = tensor.concat dim(1) %n, %b, %n : ($a, $b, $a) -> $r""",
        [A, B[:, :2]],
        np.hstack([-A, B[:, :2], -A]),
        dynamic=True,
    ),
    "embedding": Case(
        """
        %r = tensor.generate {
        ^bb0(%i: index, %j: index):
          %id = tensor.extract %b[%i] : $b
          %row = arith.index_cast %id : i64 to index
          %x = tensor.extract %a[%row, %j] : $a
          tensor.yield %x : f32
        } : $r""",
        [A, PICKS],
        A[PICKS],
    ),
    "gather": Case(
        "%r = tensor.gather %a[%b] gather_dims([1]) : ($a, $b) -> $r",
        [A, PICKS[:, None]],
        A[:, PICKS].T,
    ),
    "scatter": Case(
        "%r = tensor.scatter %a into %b[%c] scatter_dims([0]) unique : ($a, $b, $c) -> $r",
        [-A[:2], A, np.array([[2], [0]], PICKS.dtype)],
        np.stack([-A[1], A[1], -A[0], *A[3:]]),
    ),
    "elements": Case(
        f"""{INDICES}{SEVEN}
        %x = tensor.extract %a[%c1, %c0] : $a
        %pair = tensor.from_elements %x, %seven : $r
        %weights = arith.constant dense_resource<weights> : $r
        %splat = tensor.splat %x : $r
        %sum = arith.addf %pair, %weights : $r
        %r = arith.mulf %sum, %splat : $r""",
        [A],
        np.array([A[1, 0] + 1, 9], "f") * A[1, 0],
    ),
    "slices": Case(
        """
        %left = tensor.extract_slice %a[0, 0] [4, 5] [1, 1] : $a to tensor<4x5xf32>
        %n = arith.negf %left : tensor<4x5xf32>
        %r = tensor.insert_slice %n into %a[0, 1] [4, 5] [1, 1] : tensor<4x5xf32> into $a""",
        [A],
        np.hstack([A[:, :1], -A[:, :5]]),
    ),
    "shift": Case(
        """
        %n = arith.negf %a : $a
        %left = tensor.extract_slice %n[0, 0] [4, 5] [1, 1] : $a to tensor<4x5xf32>
        %r = tensor.insert_slice %left into %n[0, 1] [4, 5] [1, 1] : tensor<4x5xf32> into $a""",
        [A],
        -np.hstack([A[:, :1], A[:, :5]]),
    ),
    "reshapes": Case(
        """
        %part = tensor.extract_slice %a[0, 0] [4, 3] [1, 2] : $a to tensor<4x3xf32>
        %flat = tensor.collapse_shape %part [[0, 1]] : tensor<4x3xf32> into tensor<12xf32>
        %n = arith.negf %flat : tensor<12xf32>
        %cube = tensor.expand_shape %n [[0, 1, 2]] output_shape [2, 2, 3]
            : tensor<12xf32> into tensor<2x2x3xf32>
        %abs = math.absf %cube : tensor<2x2x3xf32>
        %shape = arith.constant dense<[6, 2]> : tensor<2xindex>
        %r = tensor.reshape %abs(%shape) : (tensor<2x2x3xf32>, tensor<2xindex>) -> $r""",
        [A],
        abs(A[:, ::2]).reshape(6, 2),
    ),
    "affine_loop": Case(
        """
        %r = affine.for %i = 0 to 3 iter_args(%x = %a) -> $a {
          %y = arith.addf %x, %a : $a
          affine.yield %y : $a
        }""",
        [A],
        4 * A,
    ),
    "bitcast": Case("%r = tensor.bitcast %a : $a to $r", [ROW], ROW.view(np.int32), dynamic=True),
    "pack": Case(
        f"""{SEVEN}
        %e = tensor.empty() : $r
        %r = linalg.pack %a padding_value(%seven : f32) outer_dims_perm = [1, 0]
            inner_dims_pos = [0, 1] inner_tiles = [3, 4] into %e : $a -> $r""",
        [A],
        PACKED,
    ),
    "unpack": Case(
        """
        %e = tensor.empty() : $r
        %r = linalg.unpack %a outer_dims_perm = [1, 0] inner_dims_pos = [0, 1]
            inner_tiles = [3, 4] into %e : $a -> $r""",
        [PACKED],
        A,
    ),
    "tosa": Case(
        """
        %row = tosa.reduce_max %b {axis = 0 : i32} : ($a) -> tensor<1x6xf32>
        %sum = tosa.add %a, %row : ($a, tensor<1x6xf32>) -> $a
        %s = tosa.sigmoid %sum : ($a) -> $a
        %t = tosa.transpose %s {perms = array<i32: 1, 0>} : ($a) -> tensor<6x4xf32>
        %shape = tosa.const_shape {values = dense<[3, 8]> : tensor<2xindex>} : () -> !tosa.shape<2>
        %r = tosa.reshape %t, %shape : (tensor<6x4xf32>, !tosa.shape<2>) -> $r""",
        [A, B],
        (1 / (1 + np.exp(-(A + B.max(0))))).T.reshape(3, 8),
    ),
    "overwritten_memref": Case(
        f"""{SEVEN}
        %m = memref.alloc() : memref<4x6xf32>
        bufferization.materialize_in_destination %a in writable %m : ($a, memref<4x6xf32>) -> ()
        %t = bufferization.to_tensor %m restrict : memref<4x6xf32> to $a
        %n = arith.negf %t : $a
        linalg.fill ins(%seven : f32) outs(%m : memref<4x6xf32>)
        func.call @keep(%m) : (memref<4x6xf32>) -> ()
        memref.dealloc %m : memref<4x6xf32>
        %r = arith.addf %n, %b : $a""",
        [A, B],
        B - A,
    ),
}


@pytest.fixture(scope="module", params=["true", "false"], ids=["fused", "unfused"])
def computed(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("ops"))
    done = project.run(program(CASES, PRELUDE), f"--set=stage.transform.fuse={request.param}")
    return results(CASES, done.stdout)


@pytest.mark.parametrize("name", CASES)
def test_an_op_gives_numpys_result(computed, name):
    assert computed[name].shape == CASES[name].expected.shape
    np.testing.assert_allclose(computed[name], CASES[name].expected, rtol=1e-4, atol=1e-5)


def test_an_empty_operand_may_end_a_concatenation(project):
    four, any = "tensor<4xf32>", "tensor<?xf32>"
    done = project.run(f"""
        func.func @f(%a: {four}, %b: {any}) -> {four} {{
          %x = linalg.negf ins(%a : {four}) outs(%a : {four}) -> {four}
          %y = linalg.negf ins(%b : {any}) outs(%b : {any}) -> {any}
          %r = tensor.concat dim(0) %x, %y : ({four}, {any}) -> {four}
          return %r : {four}
        }}
        func.func @main() {{
          %c0 = arith.constant 0 : index
          %c3 = arith.constant 3 : index
          %a = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : {four}
          %b = tensor.empty(%c0) : {any}
          %r = call @f(%a, %b) : ({four}, {any}) -> {four}
          %last = tensor.extract %r[%c3] : {four}
          vector.print %last : f32
          return
        }}""")
    assert done.stdout == "-4\n"
