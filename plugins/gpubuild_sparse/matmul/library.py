"""The `library` route: MLIR's `gpu` sparse ops, which the runtime hands to the vendor's library.

Index arrays that are not both 32 or both 64 bits wide are widened on the device before each call.
SpGEMM works in 32 bits.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import HAS_2_TO_4_PATTERN
from gpubuild.api.rewrite import is_sparse
from gpubuild_sparse.builders.buffers import new_buffer, tensor_of
from gpubuild_sparse.builders.launches import contiguous, copy_converting, for_each, scratch
from gpubuild_sparse.builders.scalars import (
    Array,
    Scalar,
    bits,
    branch,
    call_runtime,
    require,
    scalar,
    values_of,
)
from gpubuild_sparse.formats import two_of_four
from gpubuild_sparse.formats.matrices import Matrix
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.matmul.recognition import Matmul

_SPARSE, _DENSE = "!gpu.sparse.spmat_handle", "!gpu.sparse.dntensor_handle"
_SPGEMM = "!gpu.sparse.spgemmop_handle"
_STRUCTURED_TILE = 16
_ELEMENTS = {
    **dict.fromkeys(("spmv", "spmm", "spgemm"), ("f16", "bf16", "f32", "f64")),
    "sddmm": ("f16", "f32", "f64"),
    "2:4": ("f16", "bf16"),
}


def name_for(storage: Storage) -> str:
    return "cuSPARSELt" if storage.format == "2:4" else "cuSPARSE"


def obstacle(matmul: Matmul) -> str | None:
    """Why the library cannot do `matmul`, to follow the library's name."""
    operands = (matmul.matrix, *matmul.others, matmul.out)
    storage = Storage.of(matmul.matrix.type)
    about, element = storage.about, str(matmul.matrix.type.element_type)
    if len({str(value.type.element_type) for value in operands}) > 1:
        return "is called only for operands with one element type"
    if element not in _ELEMENTS["2:4" if about.format == "2:4" else matmul.kind]:
        return f"has no {matmul.kind} of {element} in this format"
    inputs = [Storage.of(value.type) for value in operands[:-1] if is_sparse(value.type)]
    if any(not s.levels[-1].unique or not all(v.ordered for v in s.levels) for s in inputs):
        return "needs coordinates that are sorted and do not repeat"
    if matmul.kind == "sddmm" and about.format in ("coo", "2:4"):
        return f"has no sddmm over {about.format}"
    if about.format == "2:4":
        if matmul.kind == "spmv" or matmul.transposed[0]:
            return "multiplies only by a matrix, and only along the groups of four"
        sizes = [value.type.shape for value in operands]
        if any(size > 0 and size % _STRUCTURED_TILE for shape in sizes for size in shape):
            return f"needs sizes that are multiples of {_STRUCTURED_TILE}"
    return _block_obstacle(matmul, storage) if about.format == "bsr" else None


def _block_obstacle(matmul: Matmul, storage: Storage) -> str | None:
    height, width = storage.about.block
    if height != width or height < 2:
        return "needs square blocks of 2x2 or more"
    if storage.levels[2].dimension != storage.levels[0].dimension:
        return "is called only for blocks that are in the same order inside as among themselves"
    if matmul.kind == "sddmm":
        fits = height <= 128 and height.bit_count() == 1
        return None if fits else "needs a block size that is a power of 2, up to 128"
    return "cannot multiply by the transpose of a block matrix" if matmul.transposed[0] else None


def is_available(matrix: Matrix, dense: Sequence[Array]) -> Scalar:
    """Whether this call's device and machine have the library, and it takes these sizes."""
    which = scalar({"2:4": 1, "bsr": 2}.get(matrix.format, 0), bits(32))  # a gb_library
    answer = call_runtime("gb_sparse_has", [which], [bits(32)])[0].differs(0)
    for size in (*matrix.extents, dense[0].size(1)) if matrix.format == "2:4" else ():
        answer &= (size % _STRUCTURED_TILE).equals(0)
    return answer


def spmm(name: str, matrix: Matrix, dense: Array, out: Array, *, transposed: bool) -> None:
    as_columns = transposed and matrix.format in ("csr", "csc")
    with (
        _sparse(name, matrix, as_columns=as_columns) as a,
        _dense(f"{name}_operand", dense) as b,
        _dense(f"{name}_result", out, written=True) as c,
    ):
        workspace = _no_workspace()
        modes: dict[str, Any] = {
            "modeA": _mode(transposed and not as_columns),
            "computeType": _compute(out),
        }
        if out.rank == 1:
            rewrite.create("gpu.spmv", [a, b, c, workspace], **modes)
            return
        buffers = [workspace] * (3 if matrix.format == "2:4" else 1)
        segments = [0, 1, 1, 1, len(buffers)]
        rewrite.create("gpu.spmm", [a, b, c, *buffers], operandSegmentSizes=segments, **modes)


def sddmm(name: str, matrix: Matrix, dense: list[Array], transposed: list[bool]) -> None:
    with (
        _sparse(name, matrix, written=True) as c,
        _dense(f"{name}_left", dense[0]) as a,
        _dense(f"{name}_right", dense[1]) as b,
    ):
        workspace = _no_workspace()
        modes: dict[str, Any] = {"modeA": _mode(transposed[0]), "modeB": _mode(transposed[1])}
        rewrite.create("gpu.sddmm", [a, b, c, workspace], computeType=_compute(dense[0]), **modes)


def spgemm(name: str, left: Matrix, right: Matrix, result: Storage) -> list[ir.Value]:
    """The positions, coordinates and values of the product, as tensors. All is on buffers."""
    rows, columns, element = left.extents[0], right.extents[1], left.values.element
    for size in (*left.extents, columns, left.entries, right.entries):
        require(size < 1 << 31, "cuSPARSE multiplies sparse matrices of sizes below 2^31 only")

    def fresh(count: Scalar) -> list[Array]:
        lengths, types = (rows + 1, count, count), (result.position, result.coordinate, element)
        return [new_buffer([n], type) for n, type in zip(lengths, types, strict=True)]

    def as_tensors(arrays: list[Array]) -> list[Scalar]:
        return [Scalar(tensor_of(array)) for array in arrays]

    def nothing() -> list[Scalar]:
        arrays = fresh(scalar(0))
        with for_each(f"{name}_empty", rows + 1) as row:
            arrays[0].store(scalar(0, result.position), row)
        return as_tensors(arrays)

    def matmul() -> list[Scalar]:
        with ExitStack() as stack:
            a = stack.enter_context(_sparse(f"{name}_left", left, index=bits(32)))
            b = stack.enter_context(_sparse(f"{name}_right", right, index=bits(32)))
            sizes = [(rows + 1, bits(32)), (scalar(0), bits(32)), (scalar(0), element)]
            arrays = [stack.enter_context(scratch([n], type)) for n, type in sizes]
            operands = values_of(rows, columns, scalar(0), *arrays)
            c = stack.enter_context(_handle("gpu.create_csr", operands, _SPARSE))
            plan = rewrite.create("gpu.spgemm_create_descr", (), [ir.Type.parse(_SPGEMM)]).result
            for phase in ("WORK_ESTIMATION", "COMPUTE"):
                _run_phase(stack, phase, [plan, a, b, c], element)
            count = Scalar(rewrite.create("gpu.spmat_get_size", [c], [rows.type] * 3).results[2])
            if (width := getattr(result.position, "width", 64)) < 32:
                require(
                    count < 1 << width, f"the product has too many entries for posWidth = {width}"
                )
            final = fresh(count)
            arrays[1:] = [stack.enter_context(scratch([count], bits(32))), final[2]]
            rewrite.create("gpu.set_csr_pointers", [c, *values_of(*arrays)])
            rewrite.create("gpu.spgemm_copy", [plan, a, b, c], computeType=ir.TypeAttr.get(element))
            rewrite.create("gpu.spgemm_destroy_descr", [plan])
            copy_converting(f"{name}_positions", arrays[0], final[0])
            copy_converting(f"{name}_coordinates", arrays[1], final[1])
        return as_tensors(final)

    has_work = left.entries.differs(0) & right.entries.differs(0)
    return values_of(*branch(has_work, matmul, nothing, result.part_types[2:]))


def _run_phase(stack: ExitStack, phase: str, operands: list[ir.Value], element: ir.Type) -> None:
    """Twice: first to learn the size of its buffer, which lives until the result is copied out."""
    size = scalar(0)
    for _ in range(2):
        buffer = stack.enter_context(scratch([size], bits(8)))
        op = rewrite.create(
            "gpu.spgemm_work_estimation_or_compute",
            [*operands, size.value, buffer.value],
            [size.type],
            computeType=ir.TypeAttr.get(element),
            kind=f"#gpu<spgemm_work_estimation_or_compute_kind {phase}>",
        )
        size = Scalar(op.result)


@contextmanager
def _sparse(
    name: str,
    matrix: Matrix,
    *,
    as_columns: bool = False,
    written: bool = False,
    index: ir.Type | None = None,
) -> Iterator[ir.Value]:
    """The handle of the matrix as it is stored, or with `as_columns` of its transpose."""
    with ExitStack() as stack:
        if matrix.format == "2:4":
            whole = stack.enter_context(scratch(matrix.extents, matrix.values.element))
            two_of_four.expand(f"{name}_expand", matrix, whole)
            operands = values_of(*matrix.extents, whole)
            flag = "#gpu<prune_2to4_spmat_flag NONE>"
            with _handle("gpu.create_2to4_spmat", operands, _SPARSE, pruneFlag=flag) as handle:
                HAS_2_TO_4_PATTERN.set(handle.owner.operation)
                yield handle
            return
        indices = [Array(part) for part in matrix.parts[2:-1]]
        wanted = [index] * len(indices) if index else _index_types(indices)
        arrays = [
            stack.enter_context(contiguous(f"{name}_indices{n}", array, type))
            for n, (array, type) in enumerate(zip(indices, wanted, strict=True))
        ]
        values = contiguous(f"{name}_values", matrix.values, matrix.values.element, written=written)
        arrays.append(stack.enter_context(values))
        (major, minor), (side, _), format = matrix.extents, matrix.block, "csr"
        sizes = [major, minor, matrix.entries]
        if matrix.format == "bsr":
            format, sizes = "bsr", [major // side, minor // side, sizes[2], *[scalar(side)] * 2]
        elif matrix.format == "coo":
            format = "coo" if len(indices) == 2 else "coo_aos"
        elif as_columns:
            format, sizes = "csc", [minor, major, sizes[2]]
        operands = values_of(*sizes, *arrays)
        yield stack.enter_context(_handle(f"gpu.create_{format}", operands, _SPARSE))


def _index_types(indices: list[Array]) -> list[ir.Type]:
    """The library takes 32 or 64 bits, and the same for positions as for coordinates."""
    widths = [getattr(array.element, "width", 64) for array in indices]
    width = max(32, *widths)
    return [
        a.element if own == width else bits(width) for a, own in zip(indices, widths, strict=True)
    ]


@contextmanager
def _dense(name: str, array: Array, *, written: bool = False) -> Iterator[ir.Value]:
    with contiguous(name, array, array.element, written=written) as plain:
        operands = [plain.value, *(array.size(axis).value for axis in range(array.rank))]
        segments = [0, 1, array.rank]
        with _handle(
            "gpu.create_dn_tensor", operands, _DENSE, operandSegmentSizes=segments
        ) as handle:
            yield handle


@contextmanager
def _handle(
    name: str, operands: list[ir.Value], type: str, **attributes: Any
) -> Iterator[ir.Value]:
    handle = rewrite.create(name, operands, [ir.Type.parse(type)], **attributes).result
    yield handle
    rewrite.create("gpu.destroy_sp_mat" if type == _SPARSE else "gpu.destroy_dn_tensor", [handle])


def _no_workspace() -> ir.Value:
    """The runtime keeps its own."""
    return rewrite.allocate("memref.alloca", ir.MemRefType.get([0], bits(8)))


def _mode(transposed: bool) -> str:
    return f"#gpu<mat_transpose_mode {'TRANSPOSE' if transposed else 'NON_TRANSPOSE'}>"


def _compute(array: Array) -> ir.Attribute:
    return ir.TypeAttr.get(array.element)
