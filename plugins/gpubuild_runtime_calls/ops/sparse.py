"""The `gpu` sparse ops as calls of `gpubuild/sparse.h`. Handles become pointers.

The runtime keeps workspaces of its own, so the program's are neither sized nor passed on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_runtime_calls.call_builder import Runtime
from gpubuild_runtime_calls.ops.sparse_rules import (
    CREATORS,
    PRODUCTS,
    case_of,
    compute_type,
    handles_of,
    memrefs_of,
    mode_of,
    number_name,
)

_HANDLES = ("dntensor", "spmat", "spgemmop")

# Each is in the order of its enum in the runtime's headers.
_FORMATS = ("a vector", "a dense matrix", "2:4", "COO", "COO pairs", "CSR", "CSC", "BSR")
_REALS = ("f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8")
_NUMBERS = ("", *_REALS, "complex<f64>", "complex<f32>")
_KINDS = ("spmv", "spmm", "sddmm")
_PRUNINGS = ("NONE", "PRUNE_ONLY", "PRUNE_AND_CHECK", "as it is")

Lowering = Callable[[ir.Operation, ir.Value], Sequence[ir.Value]]
"""From an op and its queue to its results but for the token."""


class SparseOps:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.handles = [ir.Type.parse(f"!gpu.sparse.{name}_handle") for name in _HANDLES]
        self.lowerings: dict[str, Lowering] = {
            **dict.fromkeys(CREATORS, self._create),
            **{f"gpu.{kind}": self._multiply for kind in _KINDS},
            **{f"gpu.{kind}_buffer_size": _no_workspace for kind in _KINDS},
            "gpu.destroy_dn_tensor": self._destroy,
            "gpu.destroy_sp_mat": self._destroy,
            "gpu.spmat_get_size": self._sizes,
            "gpu.set_csr_pointers": self._set_pointers,
            "gpu.spgemm_create_descr": self._create_spgemm,
            "gpu.spgemm_destroy_descr": self._destroy,
            "gpu.spgemm_work_estimation_or_compute": self._compute,
            "gpu.spgemm_copy": self._copy,
        }

    def _create(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        runtime, sizes = self._runtime, _indices_of(op)
        format = "COO pairs" if op.name == "gpu.create_coo_aos" else CREATORS[op.name]
        if len(sizes) == 1:
            format = "a vector"
        sizes += [rewrite.constant(default) for default in (1, 1, 0, 1, 1)[len(sizes) :]]
        is_unknown = format == "2:4" and "gpubuild.has_pattern" not in op.attributes
        pruning = case_of(op, "pruneFlag", "PRUNE_AND_CHECK") if is_unknown else "as it is"
        direct = [runtime.flag(_FORMATS.index(format)), runtime.flag(_PRUNINGS.index(pruning))]
        handle = runtime.call("gb_sparse_create", direct, sizes, [op.results[0].type]).result
        self._attach(handle, memrefs_of(op))
        return [handle]

    def _attach(self, handle: ir.Value, memrefs: list[ir.Value]) -> None:
        if len(memrefs) == 2:  # one array has both rows and columns
            memrefs = [memrefs[0], *memrefs]
        for array, memref in enumerate(memrefs, 3 - len(memrefs)):
            leading = [handle, self._runtime.flag(array), self._number(memref.type.element_type)]
            self._runtime.on_memrefs("gb_sparse_attach", leading, [memref])

    def _number(self, type: ir.Type) -> ir.Value:
        return self._runtime.flag(_NUMBERS.index(number_name(type).removeprefix("u")))

    def _set_pointers(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        self._attach(handles_of(op)[0], memrefs_of(op))
        return []

    def _destroy(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        self._runtime.call("gb_sparse_destroy", handles_of(op))
        return []

    def _sizes(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        runtime, index = self._runtime, [ir.IndexType.get()]
        axes = ([*handles_of(op), runtime.flag(axis)] for axis in range(3))
        return [runtime.call("gb_sparse_size", axis, results=index).result for axis in axes]

    def _how(self, op: ir.Operation) -> list[ir.Value]:
        modes = (self._runtime.flag(mode_of(op, operand)) for operand in "AB")
        return [*modes, self._number(compute_type(op))]

    def _multiply(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        kind = self._runtime.flag(_KINDS.index(PRODUCTS[op.name]))
        self._runtime.call("gb_sparse_multiply", [queue, kind, *self._how(op), *handles_of(op)])
        return []

    def _create_spgemm(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        return [self._runtime.call("gb_spgemm_create", results=[op.results[0].type]).result]

    def _compute(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        if case_of(op, "kind", "") != "COMPUTE":
            return _no_workspace(op, queue)
        spgemm, *matrices = handles_of(op)
        direct = [queue, spgemm, *self._how(op), *matrices, *_indices_of(op)]
        return [self._runtime.call("gb_spgemm_compute", direct, None, [ir.IndexType.get()]).result]

    def _copy(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        self._runtime.call("gb_spgemm_copy", [queue, *handles_of(op)])
        return []


def _no_workspace(op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
    return [rewrite.constant(0) for result in op.results if isinstance(result.type, ir.IndexType)]


def _indices_of(op: ir.Operation) -> list[ir.Value]:
    return [value for value in op.operands if isinstance(value.type, ir.IndexType)]
