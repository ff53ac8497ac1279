"""Deferred work becomes launches and library calls, now that its tensors have buffers."""

from __future__ import annotations

from functools import partial

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.builders.launches import for_each
from gpubuild_sparse.builders.scalars import Array, branch, when
from gpubuild_sparse.formats import two_of_four
from gpubuild_sparse.formats.matrices import Matrix, indices_of
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.matmul import kernels, library
from gpubuild_sparse.matmul.placeholders import Work, take_deferred


def expand_deferred(module: ir.Operation) -> None:
    functions: dict[str, None] = {}
    for work, operands in take_deferred(module):
        functions[_function_here()] = None
        storage = Storage.of(ir.Type.parse(work.type))
        count = len(storage.about.parts)
        if work.kind == "compress":
            two_of_four.compress(work.name, storage, *map(Array, operands), prunes=work.prunes)
        elif work.kind == "sddmm":  # its values are the output
            matrix = Matrix(storage, [*operands[: count - 1], operands[-1]])
            _product(work, matrix, [*map(Array, operands[count - 1 : -1])])
        elif work.kind == "locate":
            _locate(work.name, storage, operands[:count], operands[count:])
        else:
            _product(work, Matrix(storage, operands[:count]), [*map(Array, operands[count:])])
    symbols = rewrite.symbols_in(module)
    for name in functions:
        rewrite.run_passes(symbols[name], "canonicalize", "cse")


def _function_here() -> str:
    around = rewrite.ancestors(ir.InsertionPoint.current.ref_operation.operation)
    return rewrite.symbol_name(next(op for op in around if "sym_name" in op.attributes))


def _product(work: Work, matrix: Matrix, dense: list[Array]) -> None:
    has_work = matrix.values.size().differs(0)
    for array in dense:
        has_work &= array.size(array.rank - 1).differs(0) & array.size().differs(0)

    def take(route: str) -> None:
        maker = library if route == "library" else kernels
        if work.kind == "sddmm":
            maker.sample(work.name, matrix, dense, list(work.transposed))
        else:
            maker.multiply(work.name, matrix, dense[0], dense[1], transposed=work.transposed[0])

    with when(has_work):
        if len(work.routes) == 1:
            take(work.routes[0])
        else:
            can_serve = library.is_at_hand(matrix, dense)
            branch(can_serve, partial(take, "library"), partial(take, "kernels"))


def _locate(name: str, storage: Storage, parts: list[ir.Value], axes: list[ir.Value]) -> None:
    with for_each(name, Array(parts[-1]).size()) as at:
        for axis, index in zip(axes, indices_of(storage, parts, at), strict=True):
            Array(axis).store(index, at)
