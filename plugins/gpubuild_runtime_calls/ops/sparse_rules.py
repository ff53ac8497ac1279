"""What the vendors' sparse libraries support, checked where an op's types and operands tell.

The runtime's `c/sparse/rules.c` has the same rules, for handles whose create op is unknown here.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import BuildError, frozen, rewrite

CREATE_OPS = {
    "gpu.create_dn_tensor": "a dense matrix",
    "gpu.create_2to4_spmat": "2:4",
    "gpu.create_coo": "COO",
    "gpu.create_coo_aos": "COO",
    "gpu.create_csr": "CSR",
    "gpu.create_csc": "CSC",
    "gpu.create_bsr": "BSR",
}
MATMULS = {
    "gpu.spmv": "spmv",
    "gpu.spmm": "spmm",
    "gpu.sddmm": "sddmm",
    "gpu.spgemm_work_estimation_or_compute": "spgemm",
}

_SPARSE, _DENSE, _VECTOR = ("COO", "CSR", "CSC", "BSR"), ("a dense matrix",), ("a vector",)
_FORMATS = {
    "spmv": (_SPARSE, _VECTOR, _VECTOR),
    "spmm": (_SPARSE, _DENSE, _DENSE),
    "sddmm": (_DENSE, _DENSE, ("CSR", "BSR")),
    "spgemm": (("CSR",),) * 3,
    "spmm_2to4": (("2:4",), _DENSE, _DENSE),
}
_UNIFORM = ("f32", "f64", "complex<f32>", "complex<f64>")
_TYPE_COMBINATIONS = {
    **{(type, type, type): ("spmv", "spmm", "sddmm", "spgemm") for type in _UNIFORM},
    ("f16", "f16", "f32"): ("spmv", "spmm", "sddmm", "spmm_2to4"),
    ("f16", "f32", "f32"): ("spmv", "spmm", "sddmm"),
    ("bf16", "bf16", "f32"): ("spmv", "spmm", "spmm_2to4"),
    ("bf16", "f32", "f32"): ("spmv", "spmm"),
    ("f16", "f16", "f16"): ("spgemm",),
    ("bf16", "bf16", "bf16"): ("spgemm",),
    ("i8", "i32", "i32"): ("spmv", "spmm", "spmm_2to4"),
    ("i8", "f32", "f32"): ("spmv", "spmm"),
}
"""For each type of A and B, type of C and compute type: the kinds of matmul that support them."""

_VALUES = {type for types in _TYPE_COMBINATIONS for type in types}
_MODES = ("NON_TRANSPOSE", "TRANSPOSE", "CONJUGATE_TRANSPOSE")


@frozen
class _Matrix:
    format: str
    type: str
    index_type: str | None
    sizes: tuple[int | None, ...]


def handles_of(op: ir.Operation) -> list[ir.Value]:
    return [value for value in op.operands if str(value.type).startswith("!gpu.sparse.")]


def memrefs_of(op: ir.Operation) -> list[ir.Value]:
    return [value for value in op.operands if rewrite.is_memref(value.type)]


def indices_of(op: ir.Operation) -> list[ir.Value]:
    return [value for value in op.operands if isinstance(value.type, ir.IndexType)]


def type_name(type: ir.Type) -> str:
    return "i64" if isinstance(type, ir.IndexType) else str(type).removeprefix("s")


def compute_type(op: ir.Operation) -> ir.Type:
    return op.attributes["computeType"].value


def enum_case(op: ir.Operation, name: str, default: str) -> str:
    """The case of an enum attribute, which the bindings can only print."""
    return str(op.attributes[name]).split()[-1].rstrip(">") if name in op.attributes else default


def mode_of(op: ir.Operation, operand: str) -> int:
    return _MODES.index(enum_case(op, f"mode{operand}", _MODES[0]))


def check_sparse_op(op: ir.Operation) -> None:
    """Raise an error at the op if the library cannot do it."""
    if op.name in CREATE_OPS or op.name == "gpu.set_csr_pointers":
        problem = _array_problem(op)
    elif op.name in MATMULS:
        problem = _matmul_problem(op)
    else:
        return
    if problem:
        help = "docs/sparse.md lists what it can do"
        raise BuildError(f"`{op.name}`: the sparse library {problem}", at=op, help=help)


def _array_problem(op: ir.Operation) -> str | None:
    *indices, values = (type_name(memref.type.element_type) for memref in memrefs_of(op))
    widths = {index.removeprefix("u") for index in indices}
    if values not in _VALUES:
        return f"has no values of type {values}"
    if others := sorted(widths - {"i32", "i64"}):
        return f"needs 32-bit or 64-bit indices, not {others[0]}"
    if len(widths) > 1:
        return "needs both index arrays to be of one width"
    if op.name == "gpu.create_dn_tensor" and len(_sizes(op)) not in (1, 2):
        return "has dense tensors of 1 or 2 dimensions only"
    return None


def _sizes(op: ir.Operation) -> tuple[int | None, ...]:
    return tuple(map(rewrite.constant_of, indices_of(op)))


def _matrix(handle: ir.Value) -> _Matrix | None:
    if (op := rewrite.defining_op(handle, *CREATE_OPS)) is None:
        return None
    *indices, values = (type_name(memref.type.element_type) for memref in memrefs_of(op))
    format = "a vector" if len(_sizes(op)) == 1 else CREATE_OPS[op.name]
    return _Matrix(format, values, indices[0].removeprefix("u") if indices else None, _sizes(op))


def _matmul_problem(op: ir.Operation) -> str | None:
    kind, compute = MATMULS[op.name], type_name(compute_type(op))
    if compute not in _VALUES:
        return f"cannot compute in {compute}"
    a, b, c = map(_matrix, handles_of(op)[-3:])
    if a is None or b is None or c is None:
        return None
    if kind == "spmm" and a.format == "2:4":
        kind = "spmm_2to4"
    for name, matrix, formats in zip("ABC", (a, b, c), _FORMATS[kind], strict=True):
        if matrix.format not in formats:
            return f"cannot take {matrix.format} as operand {name}"
    widens = kind != "spgemm" and compute == c.type and compute in ("f16", "bf16")
    kinds = _TYPE_COMBINATIONS.get((a.type, c.type, "f32" if widens else compute), ())
    if a.type != b.type or kind not in kinds:
        return f"cannot multiply {a.type} by {b.type} into {c.type}, computing in {compute}"

    modes = mode_of(op, "A"), mode_of(op, "B")
    if kind == "spgemm" and any(modes):
        return "cannot transpose its operands"
    if kind == "spgemm" and any(matrix.index_type != "i32" for matrix in (a, b, c)):
        return "needs 32-bit indices"
    if kind == "sddmm" and compute.startswith("complex") and 2 in modes:
        return "cannot conjugate its operands"
    if kind == "spmm_2to4":
        return _2to4_problem(a, c, modes)
    sparse = c if kind == "sddmm" else a
    return _block_problem(kind, sparse, modes) if sparse.format == "BSR" else None


def _block_problem(kind: str, matrix: _Matrix, modes: tuple[int, int]) -> str | None:
    sides = {side for side in matrix.sizes[3:] if side is not None}
    if len(sides) > 1 or any(side < 2 for side in sides):
        return "needs square blocks of 2x2 or more"
    if kind == "sddmm" and any(side > 128 or side & (side - 1) for side in sides):
        return "needs a block size that is a power of 2 to 128"
    if kind != "sddmm" and modes[0]:
        return "cannot transpose BSR"
    return "cannot multiply BSR of i8" if matrix.type == "i8" else None


def _2to4_problem(a: _Matrix, c: _Matrix, modes: tuple[int, int]) -> str | None:
    unit = 16 if a.type == "i8" else 8
    if any((size or 0) % (2 * unit) for size in a.sizes) or (c.sizes[1] or 0) % unit:
        return f"needs the sizes of A to be multiples of {2 * unit}, and the columns of C of {unit}"
    if a.type == "i8" and (modes[0] or not modes[1]):
        return "needs B transposed, and A not, for i8"
    return None
