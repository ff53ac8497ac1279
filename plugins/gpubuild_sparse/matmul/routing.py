"""The choice between the library and kernels for a matmul, which then replaces its linalg op."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_sparse.builders.buffers import buffer_of
from gpubuild_sparse.builders.scalars import require, values_of
from gpubuild_sparse.builders.tensors import transposed
from gpubuild_sparse.formats.matrices import Matrix
from gpubuild_sparse.formats.parts import from_parts, parts_of
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.matmul import library
from gpubuild_sparse.matmul.placeholders import Placeholder, create_placeholder
from gpubuild_sparse.matmul.recognition import Matmul
from gpubuild_sparse.routes import Router

_USE_KERNELS = 'set stage.sparse.strategy = "auto" or "kernels"'


def refuse_if_library_only(router: Router, op: ir.Operation) -> None:
    """For an op that is not a matmul."""
    if router.options.strategy == "library":
        raise BuildError(
            f"the sparse library has no call for this `{op.name}`",
            at=op,
            help=_USE_KERNELS,
            notes=["it has SpMV and SpMM over COO, CSR, CSC, BSR and 2:4, SDDMM and SpGEMM"],
        )


def has_route_for(router: Router, op: ir.Operation, matmul: Matmul) -> bool:
    """False for a matmul that has neither a call nor kernels, so that loops must do it."""
    if router.must_keep_order(op) and router.options.strategy == "library":
        message = "the sparse library does not add in the written order"
        raise BuildError(message, at=op, help=_USE_KERNELS)
    if router.must_keep_order(op):
        return False
    has_route = matmul.kind != "spgemm" or library.obstacle(matmul) is None
    return has_route or router.options.strategy != "auto"


def replace_matmul(router: Router, op: ir.Operation, matmul: Matmul) -> None:
    storage = Storage.of(matmul.matrix.type)
    routes = _routes(router, op, matmul, storage)
    name, parts = router.name(op, matmul.kind), parts_of(matmul.matrix)
    if matmul.kind == "spgemm":
        rewrite.replace_op(op, [from_parts(_spgemm(name, matmul), op.result.type)])
        return
    placeholder = Placeholder(matmul.kind, name, storage.about.text, routes, matmul.transposed)
    if matmul.kind == "sddmm":
        values = create_placeholder(placeholder, [*parts[:-1], *matmul.others], parts[-1:])
        result = from_parts([*parts[:-1], *values], op.result.type)
    else:  # Both routes want the dense matrices row-major, to read and write whole rows.
        _, transposes_dense, transposes_out = matmul.transposed
        dense = transposed(matmul.others[0]) if transposes_dense else matmul.others[0]
        out = transposed(matmul.out) if transposes_out else matmul.out
        (out,) = create_placeholder(placeholder, [*parts, dense], [out])
        result = transposed(out) if transposes_out else out
    rewrite.replace_op(op, [result])


def _spgemm(name: str, matmul: Matmul) -> list[ir.Value]:
    """The parts of the result."""
    left, right = (_on_buffers(value) for value in (matmul.matrix, *matmul.others))
    result, major, minor = Storage.of(matmul.out.type), left.extents[0], right.extents[1]
    if (width := getattr(result.coordinate, "width", 64)) < 32:
        require(minor <= 1 << width, f"the product is too wide for crdWidth = {width}")
    sizes = values_of(minor, major) if result.levels[0].dimension else values_of(major, minor)
    return [*sizes, *library.spgemm(name, left, right, result)]


def _routes(router: Router, op: ir.Operation, matmul: Matmul, storage: Storage) -> list[str]:
    strategy, vendor = router.options.strategy, library.name_for(storage)
    operation, obstacle = f"{matmul.kind} {storage.format}", library.obstacle(matmul)
    if obstacle is not None and strategy == "library":
        raise BuildError(f"{vendor} {obstacle}", at=op, help=_USE_KERNELS)
    if matmul.kind == "spgemm":
        if strategy == "kernels":
            message = "the product of two sparse matrices has no kernels, only a library call"
            raise BuildError(message, at=op, help='set stage.sparse.strategy = "auto" or "library"')
        routes = ["library"]
    elif strategy == "auto":
        routes = ["kernels"] if obstacle else ["library", "kernels"]
    else:
        routes = [strategy]
    reason = f"{vendor} {obstacle}" if obstacle and strategy == "auto" else ""
    router.record(op, operation, ", else ".join(routes), reason)
    return routes


def _on_buffers(value: ir.Value) -> Matrix:
    parts = parts_of(value)
    return Matrix(Storage.of(value.type), [*parts[:2], *map(buffer_of, parts[2:])])
