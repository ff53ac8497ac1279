"""The `gpu` sparse ops as calls of `gpubuild/sparse.h`. Handles become pointers.

The runtime keeps workspaces of its own, so the program's are neither sized nor passed on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel import HAS_2_TO_4_PATTERN
from gpubuild_runtime_calls.call_builder import CallBuilder
from gpubuild_runtime_calls.ops import sparse_rules as rules
from gpubuild_runtime_calls.ops.sparse_rules import handles_of, indices_of, memrefs_of

_HANDLES = ("dntensor", "spmat", "spgemmop")

# Each is in the order of its enum in the runtime's headers.
_FORMATS = ("a vector", "a dense matrix", "2:4", "COO", "COO pairs", "CSR", "CSC", "BSR")
_REALS = ("f64", "f32", "f16", "bf16", "i64", "i32", "i16", "i8")
_TYPES = ("", *_REALS, "complex<f64>", "complex<f32>")
_KINDS = ("spmv", "spmm", "sddmm")
_PRUNINGS = ("NONE", "PRUNE_ONLY", "PRUNE_AND_CHECK", "as it is")

QueuedLowering = Callable[[ir.Operation, ir.Value], Sequence[ir.Value] | None]
"""Takes an op and its queue, and returns the op's results but for its token, if it has any."""


class SparseOps:
    def __init__(self, runtime: CallBuilder) -> None:
        self._runtime = runtime
        self.handles = [ir.Type.parse(f"!gpu.sparse.{name}_handle") for name in _HANDLES]
        self.by_op: dict[str, QueuedLowering] = {
            **dict.fromkeys(rules.CREATE_OPS, self._create),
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
        runtime, sizes = self._runtime, indices_of(op)
        format = "COO pairs" if op.name == "gpu.create_coo_aos" else rules.CREATE_OPS[op.name]
        if len(sizes) == 1:
            format = "a vector"
        sizes += [rewrite.constant(default) for default in (1, 1, 0, 1, 1)[len(sizes) :]]
        is_unknown = format == "2:4" and not HAS_2_TO_4_PATTERN.is_on(op)
        pruning = rules.enum_case(op, "pruneFlag", "PRUNE_AND_CHECK") if is_unknown else "as it is"
        direct = [runtime.int32(_FORMATS.index(format)), runtime.int32(_PRUNINGS.index(pruning))]
        handle = runtime.call("gb_sparse_create", direct, sizes, [op.results[0].type]).result
        self._attach(handle, memrefs_of(op))
        return [handle]

    def _attach(self, handle: ir.Value, memrefs: list[ir.Value]) -> None:
        if len(memrefs) == 2:  # one array has both rows and columns
            memrefs = [memrefs[0], *memrefs]
        for array, memref in enumerate(memrefs, 3 - len(memrefs)):
            element = self._type_code(memref.type.element_type)
            leading = [handle, self._runtime.int32(array), element]
            self._runtime.call_on_memrefs("gb_sparse_attach", leading, [memref])

    def _type_code(self, type: ir.Type) -> ir.Value:
        return self._runtime.int32(_TYPES.index(rules.type_name(type).removeprefix("u")))

    def _set_pointers(self, op: ir.Operation, queue: ir.Value) -> None:
        self._attach(handles_of(op)[0], memrefs_of(op))

    def _destroy(self, op: ir.Operation, queue: ir.Value) -> None:
        self._runtime.call("gb_sparse_destroy", handles_of(op))

    def _sizes(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        runtime, index = self._runtime, [ir.IndexType.get()]
        axes = ([*handles_of(op), runtime.int32(axis)] for axis in range(3))
        return [runtime.call("gb_sparse_size", axis, results=index).result for axis in axes]

    def _options(self, op: ir.Operation) -> list[ir.Value]:
        """The transpose modes of A and B, and the compute type."""
        modes = (self._runtime.int32(rules.mode_of(op, operand)) for operand in "AB")
        return [*modes, self._type_code(rules.compute_type(op))]

    def _multiply(self, op: ir.Operation, queue: ir.Value) -> None:
        kind = self._runtime.int32(_KINDS.index(rules.MATMULS[op.name]))
        self._runtime.call("gb_sparse_multiply", [queue, kind, *self._options(op), *handles_of(op)])

    def _create_spgemm(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        return [self._runtime.call("gb_spgemm_create", results=[op.results[0].type]).result]

    def _compute(self, op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
        if rules.enum_case(op, "kind", "") != "COMPUTE":
            return _no_workspace(op, queue)
        spgemm, *matrices = handles_of(op)
        direct = [queue, spgemm, *self._options(op), *matrices, *indices_of(op)]
        return [self._runtime.call("gb_spgemm_compute", direct, None, [ir.IndexType.get()]).result]

    def _copy(self, op: ir.Operation, queue: ir.Value) -> None:
        self._runtime.call("gb_spgemm_copy", [queue, *handles_of(op)])


def _no_workspace(op: ir.Operation, queue: ir.Value) -> list[ir.Value]:
    return [rewrite.constant(0) for result in op.results if isinstance(result.type, ir.IndexType)]
