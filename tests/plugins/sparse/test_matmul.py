"""Each product, over each format, by each route, against SciPy."""

import functools
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse

from support.sparse_formats import ELEMENTS, Format, random_matrix

BOTH, KERNELS, LIBRARY = ("kernels", "library"), ("kernels",), ("library",)


@dataclass(frozen=True)
class Case:
    formula: str
    """As for einsum. The sparse matrices are the operands in capitals."""
    format: Format
    routes: tuple[str, ...] = BOTH

    def __str__(self):
        return f"{self.formula.replace(',', '_').replace('->', '_')}_{self.format}"

    @property
    def operands(self):
        return self.formula.replace("->", ",").split(",")

    @property
    def is_sampled(self):
        return [operand.isupper() for operand in self.operands] == [False, False, True]


CASES = [
    Case("IJ,j->i", Format("csr")),
    Case("IJ,j->i", Format("csr", "f64", (0, 0))),
    Case("IJ,j->i", Format("csr", "f16", (16, 8))),
    Case("IJ,j->i", Format("csr", "i32"), KERNELS),
    Case("i,IJ->j", Format("csr", "f32", (64, 32))),
    Case("IJ,j->i", Format("csc", "f64")),
    Case("IJ,i->j", Format("csc")),
    Case("IJ,j->i", Format("coo")),
    Case("IJ,i->j", Format("coo", "f64", (64, 64))),
    Case("j,IJ->i", Format("pairs", "f64", (0, 0))),
    Case("IJ,j->i", Format("heap"), KERNELS),
    Case("IJ,j->i", Format("bsr")),
    Case("IJ,i->j", Format("bsr_turned", block=(2, 4)), KERNELS),
    Case("IJ,j->i", Format("two_four", widths=(0, 8)), KERNELS),
    Case("IJ,jk->ik", Format("csr")),
    Case("IJ,kj->ik", Format("csr", "f16", (0, 0))),
    Case("ki,IJ->kj", Format("csr", "f64", (16, 16))),
    Case("IJ,jk->ik", Format("csc")),
    Case("IJ,jk->ki", Format("coo", "f64")),
    Case("IJ,jk->ik", Format("pairs", "f32", (0, 8))),
    Case("IJ,jk->ik", Format("heap"), KERNELS),
    Case("IJ,jk->ik", Format("bsr", "f64", (0, 0), (4, 4))),
    Case("ki,IJ->kj", Format("bsr", block=(4, 2)), KERNELS),
    Case("IJ,jk->ik", Format("two_four", "f16", (0, 8))),
    Case("IJ,ik->jk", Format("two_four", "f32", (0, 0)), KERNELS),
    Case("ik,kj->IJ", Format("csr")),
    Case("jk,ki->IJ", Format("csc", "f64", (16, 8))),
    Case("ik,jk->IJ", Format("bsr", "f16", (0, 0))),
    Case("ik,kj->IJ", Format("bsr_turned", block=(4, 2)), KERNELS),
    Case("ik,kj->IJ", Format("pairs"), KERNELS),
    Case("IJ,JK->IK", Format("csr"), LIBRARY),
    Case("JK,IJ->IK", Format("csc", "f64", (0, 8)), LIBRARY),
]


def function(case):
    format, element = case.format, case.format.element
    loops = sorted(set("".join(case.operands).lower()), reverse=len(str(case)) % 2)
    types = [
        format.type() if o.isupper() else f"tensor<{'?x' * len(o)}{element}>" for o in case.operands
    ]
    maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(o.lower())})>" for o in case.operands]
    kinds = ['"parallel"' if loop in case.operands[2].lower() else '"reduction"' for loop in loops]
    kind = "i" if element == "i32" else "f"
    term = f"%term = arith.mul{kind} %x, %y : {element}"
    if case.is_sampled:
        term = f"""%term = sparse_tensor.unary %old : {element} to {element} present = {{
        ^bb0(%stored: {element}):
          %product = arith.mulf %x, %y : {element}
          sparse_tensor.yield %product : {element}
        }} absent = {{}}"""
    out = "%out = tensor.cast %c : {0} to {0}".format(types[2])
    if case.routes == LIBRARY:
        out = f"""%zero = arith.constant 0 : index
          %one = arith.constant 1 : index
          %rows = tensor.dim %c, %zero : {types[2]}
          %columns = tensor.dim %c, %one : {types[2]}
          %out = tensor.empty(%rows, %columns) : {types[2]}"""
    return f"""
    func.func @{case}(%a: {types[0]}, %b: {types[1]}, %c: {types[2]}) -> {types[2]} {{
      {out}
      %r = linalg.generic {{indexing_maps = [{", ".join(maps)}],
                           iterator_types = [{", ".join(kinds)}]}}
          ins(%a, %b : {types[0]}, {types[1]}) outs(%out : {types[2]}) {{
      ^bb0(%x: {element}, %y: {element}, %old: {element}):
        {term}
        %sum = arith.add{kind} %old, %term : {element}
        linalg.yield %sum : {element}
      }} -> {types[2]}
      return %r : {types[2]}
    }}"""


@pytest.fixture(scope="module")
def library_for(build_library):
    @functools.cache
    def build(route):
        source = "".join(function(case) for case in CASES if route in case.routes)
        return build_library(source, f"--set=stage.sparse.strategy={route}")

    return build


def operand(rng, case, letters, sizes, density):
    shape = tuple(sizes[letter] for letter in letters.lower())
    if not letters.isupper():
        return random_matrix(rng, shape, 0.8)
    matrix = random_matrix(rng, shape, density)
    matrix[rng.random(shape[0]) < 0.3] = 0
    if density and shape[0] > 100:  # long runs of empty rows, and full rows between them
        matrix[20:90] = 0
        matrix[[19, 90, 91]] = random_matrix(rng, (3, shape[1]), 1)
    if case.format.kind == "two_four":
        groups = matrix.reshape(-1, 4)
        groups[np.cumsum(groups != 0, axis=1) > 2] = 0
    return matrix


def stored(format, matrix):
    """Where `format` keeps a value."""
    if "bsr" not in format.kind:
        return matrix != 0
    (height, width), (rows, columns) = format.block, matrix.shape
    blocks = matrix.reshape(rows // height, height, columns // width, width).any(axis=(1, 3))
    return np.kron(blocks, np.ones(format.block)) != 0


@pytest.mark.parametrize(
    ("case", "route"), [(case, route) for case in CASES for route in case.routes], ids=str
)
def test_product_agrees_with_scipy(library_for, case, route):
    library, format, rng = library_for(route), case.format, np.random.default_rng(7)
    dtype = ELEMENTS[format.element]
    narrow = 16 if format.kind == "two_four" else 3
    wide = 80 if format.kind == "two_four" else 71
    for *lengths, density in [
        (16, 32, narrow, 0.3),
        (176, 240, 16, 0.15),
        (32, 16, wide, 0.5),
        (16, 16, 16, 0),
    ]:
        sizes = dict(zip("ijk", lengths, strict=True))
        a, b, c = dense = [operand(rng, case, o, sizes, density) for o in case.operands]
        arguments = []
        for letters, matrix in zip(case.operands, dense, strict=True):
            arguments += format.parts(matrix) if letters.isupper() else [matrix.astype(dtype)]
        before = [np.copy(argument) for argument in arguments]
        product = np.einsum(case.formula.lower(), a, b)
        if case.routes == LIBRARY:
            *shape, positions, coordinates, values = library.call(
                str(case), arguments, format.part_types()
            )
            kind = getattr(scipy.sparse, f"{format.kind}_array")
            result = kind((values, coordinates, positions), shape=tuple(shape))
            assert result.has_canonical_format
            np.testing.assert_array_equal(result.toarray(), product)
        elif case.is_sampled:
            result = library.call(str(case), arguments, format.part_types())
            # The offset keeps the pattern where a sum is zero.
            *pattern, values = Format(format.kind, "f64", format.widths, format.block).parts(
                (c + product + 0.25) * stored(format, c)
            )
            np.testing.assert_equal(result, [*pattern, values - 0.25])
        else:
            if case.formula.startswith("IJ,j"):
                assert (scipy.sparse.csr_array(a) @ b == a @ b).all()
            (result,) = library.call(str(case), arguments, [(dtype, c.ndim)])
            np.testing.assert_array_equal(result, c + product)
        np.testing.assert_equal(arguments, before)
        if density:
            assert library.count("library") == (route == "library")
            assert route == "library" or library.count("launch")
