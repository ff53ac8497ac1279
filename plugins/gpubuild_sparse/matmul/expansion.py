"""The `expand-products` step: placeholders become launches and library calls on buffers."""

from __future__ import annotations

from functools import partial

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import Array, branch, when
from gpubuild_sparse.formats import two_of_four
from gpubuild_sparse.formats.matrices import Matrix
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.formats.tensor import SparseTensor
from gpubuild_sparse.matmul import kernels, library
from gpubuild_sparse.matmul.placeholders import Placeholder, take_placeholders


def expand_placeholders(module: ir.Operation) -> None:
    functions: dict[str, None] = {}
    for placeholder, operands in take_placeholders(module):
        functions[_function_here()] = None
        storage = Storage.of(ir.Type.parse(placeholder.type))
        name, count = placeholder.name, len(storage.about.parts)
        if placeholder.kind == "compress":
            two_of_four.compress(name, storage, *map(Array, operands), prunes=placeholder.prunes)
        elif placeholder.kind == "sddmm":  # its values are the output
            matrix = Matrix(storage, [*operands[: count - 1], operands[-1]])
            _matmul(placeholder, matrix, [*map(Array, operands[count - 1 : -1])])
        elif placeholder.kind == "locate":
            _locate(name, SparseTensor(storage, operands[:count]), operands[count:])
        else:
            _matmul(placeholder, Matrix(storage, operands[:count]), [*map(Array, operands[count:])])
    symbols = rewrite.symbols_in(module)
    for name in functions:
        rewrite.run_passes(symbols[name], "canonicalize", "cse")


def _function_here() -> str:
    around = rewrite.ancestors(ir.InsertionPoint.current.ref_operation.operation)
    return rewrite.symbol_name(next(op for op in around if "sym_name" in op.attributes))


def _matmul(placeholder: Placeholder, matrix: Matrix, dense: list[Array]) -> None:
    has_work = matrix.values.size().differs(0)
    for array in dense:
        has_work &= array.size(array.rank - 1).differs(0) & array.size().differs(0)

    def take(route: str) -> None:
        emitter = library if route == "library" else kernels
        name, transposed = placeholder.name, list(placeholder.transposed)
        if placeholder.kind == "sddmm":
            emitter.sddmm(name, matrix, dense, transposed)
        else:
            emitter.spmm(name, matrix, dense[0], dense[1], transposed=transposed[0])

    with when(has_work):
        if len(placeholder.routes) == 1:
            take(placeholder.routes[0])
        else:
            can_serve = library.is_available(matrix, dense)
            branch(can_serve, partial(take, "library"), partial(take, "kernels"))


def _locate(name: str, tensor: SparseTensor, axes: list[ir.Value]) -> None:
    with for_each(name, tensor.values.size()) as at:
        for axis, index in zip(axes, tensor.indices_of(at), strict=True):
            Array(axis).store(index, at)
