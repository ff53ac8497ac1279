"""From high-level ops to the plain ones that each conversion to LLVM takes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection

from mlir import ir

from gpubuild.api import BuildError, DeviceCode, HostCode, ModuleUnit, codegen, rewrite
from gpubuild_lower.arithmetic import conversions, math_functions, minifloats
from gpubuild_lower.long_blocks import split_long_blocks
from gpubuild_lower.ops import masked_accesses, matrix_intrinsics, memrefs, printf, softmax, vectors
from gpubuild_lower.subgroups import lanes, warp_regions

_DIVISIONS = ("arith.ceildivsi", "arith.ceildivui", "arith.floordivsi")
_SCALINGS = ("arith.scaling_extf", "arith.scaling_truncf")
_INTRINSICS = {"nvvm": "llvm.nvvm.", "rocm": "llvm.amdgcn."}  # by trait or platform
_VIEWS = ("memref.subview", "memref.expand_shape", "memref.collapse_shape")


class _Rewriter:
    """Runs each rewrite only if the module has an op, or a dialect, that calls for it."""

    def __init__(self, unit: ModuleUnit) -> None:
        self.module = unit.module.operation
        self._index_ops()

    def _index_ops(self) -> None:
        self._ops: dict[str, list[ir.Operation]] = {}
        for op in rewrite.find(self.module):
            self._ops.setdefault(op.name, []).append(op)

    def has(self, *triggers: str) -> bool:
        return any(
            name in triggers or name.partition(".")[0] + "." in triggers for name in self._ops
        )

    def run(self, change: str | Callable[[ir.Operation], None], *triggers: str) -> None:
        """A pass, or a function of the module."""
        if self.has(*triggers):
            self._ops = {}
            if isinstance(change, str):
                rewrite.run_passes(self.module, change)
            else:
                change(self.module)
            self._index_ops()

    def each(
        self,
        change: Callable[[ir.Operation], None],
        *names: str,
        only: Callable[[ir.Operation], bool] = lambda op: True,
    ) -> bool:
        """A function of each op with one of these names. Returns whether there was any."""
        if ops := [op for name in names for op in self._ops.get(name, ()) if only(op)]:
            for op in ops:
                change(op)
            self._index_ops()
        return bool(ops)

    @property
    def names(self) -> list[str]:
        return list(self._ops)


def expand_kernels(code: DeviceCode) -> None:
    """Turn linalg, views, affine maps, vectors, math and loops into plain ops and branches."""
    target = code.targets[0]
    where, size = f"in a kernel for {target.name}", target.limits.subgroup
    with codegen.plain_errors(code, where):
        rewriter = _check_and_index(code, where, (target.platform, *target.traits))
        rewriter.each(
            functools.partial(warp_regions.expand, size=size, target=target.name),
            "gpu.warp_execute_on_lane_0",
        )
        rewriter.each(
            functools.partial(lanes.expand_lane_op, size=size),
            *lanes.LANE_OPS,
            only=lambda op: not lanes.is_native(op, size),
        )
        rewriter.each(printf.promote_arguments, "gpu.printf")
        rewriter.each(printf.print_through_printf, "vector.print")
        _expand_values(rewriter)
        _expand_control(rewriter)


def expand_host(host: HostCode) -> None:
    """Turn linalg, views, affine maps, vectors, math and loops into plain ops and branches."""
    with codegen.plain_errors(host, "on the host"):
        rewriter = _check_and_index(host, "on the host")
        rewriter.each(vectors.refuse_wide_operands, "llvm.inline_asm")
        _expand_values(rewriter)
        rewriter.each(math_functions.call_libm, "math.expm1", "math.log1p")
        _expand_control(rewriter)


def _check_and_index(unit: ModuleUnit, where: str, traits: Collection[str] = ()) -> _Rewriter:
    def refuse_foreign(call: ir.Operation) -> None:
        """LLVM would end the process."""
        name = call.attributes["intrin"].value
        if name.startswith(
            tuple(prefix for key, prefix in _INTRINSICS.items() if key not in traits)
        ):
            raise BuildError(f"`{name}` cannot run {where}", at=call)

    rewriter = _Rewriter(unit)
    rewriter.each(refuse_foreign, "llvm.call_intrinsic")
    names = [name for name in rewriter.names if name.startswith("vector.")]
    rewriter.each(lambda op: vectors.refuse_scalable(op, where), *names, only=vectors.is_scalable)
    return rewriter


def _expand_values(rewriter: _Rewriter) -> None:
    """Each rewrite may leave work for those after it."""
    rewriter.each(softmax.expand, "linalg.softmax")
    rewriter.run("convert-linalg-to-loops", "linalg.")
    rewriter.run("lower-affine", "affine.vector_load", "affine.vector_store")
    rewriter.each(matrix_intrinsics.expand, *matrix_intrinsics.OPS)
    rewriter.each(conversions.bitcast_complex, "complex.bitcast")
    rewriter.run("convert-complex-to-standard", "complex.")
    rewriter.each(vectors.extend_operands, "vector.contract")
    rewriter.each(vectors.unroll_contraction, "vector.contract", only=vectors.has_other_kind)
    rewriter.run(vectors.apply_patterns, *vectors.PATTERN_OPS)
    # Its loops would go through buffers on the stack, made anew in each iteration of outer loops.
    rewriter.run(
        "convert-vector-to-scf{full-unroll}",
        *("vector.transfer_read", "vector.transfer_write", "vector.print"),
    )
    rewriter.each(
        masked_accesses.scalarize, *masked_accesses.OPS, only=masked_accesses.lacks_intrinsic
    )
    rewriter.each(vectors.split_rows, *vectors.ROW_OPS, only=vectors.spans_rows)
    rewriter.each(
        vectors.select_row, "vector.extract", "vector.insert", only=vectors.has_dynamic_row
    )
    rewriter.each(memrefs.expand_atomic, *memrefs.ATOMIC_OPS)
    rewriter.run("arith-expand", *_SCALINGS)
    computing = filter(minifloats.may_compute, rewriter.names)
    if rewriter.each(minifloats.emulate, *computing, only=minifloats.has_minifloat):
        rewriter.run("arith-expand{include-f8e8m0}", "arith.truncf")
    rewriter.each(
        conversions.truncate_with_mode, "arith.truncf", only=conversions.has_rounding_mode
    )
    rewriter.each(math_functions.expand_composite, *math_functions.COMPOSITE_OPS)
    rewriter.each(
        math_functions.scalarize,
        *math_functions.LIBRARY_OPS,
        only=math_functions.is_vector_or_narrow,
    )
    rewriter.each(vectors.flatten, *vectors.ONE_DIMENSIONAL_OPS, only=vectors.needs_flattening)


def _expand_control(rewriter: _Rewriter) -> None:
    rewriter.run("expand-realloc", "memref.realloc")
    rewriter.each(memrefs.widen_shape, "memref.reshape", only=memrefs.has_narrow_shape)
    rewriter.run("memref-expand", "memref.reshape")
    rewriter.each(memrefs.expand_by_strides, "memref.expand_shape", only=memrefs.has_dynamic_group)
    rewriter.each(
        memrefs.collapse_by_strides, "memref.collapse_shape", only=memrefs.may_have_unit_dims
    )
    rewriter.run("expand-strided-metadata", *_VIEWS, "memref.extract_strided_metadata")
    rewriter.run("affine-expand-index-ops", "affine.delinearize_index", "affine.linearize_index")
    rewriter.run("lower-affine", "affine.")
    rewriter.run("arith-expand", *_DIVISIONS)
    rewriter.each(
        memrefs.expand_to_cas_loop, "memref.generic_atomic_rmw", only=memrefs.has_control_flow
    )
    rewriter.each(memrefs.inline_alloca_scope, "memref.alloca_scope")
    # The body of an `async.execute` must stay one block until it is outlined.
    if rewriter.has("scf.") and not rewriter.has("async.execute"):
        split_long_blocks(rewriter.module)
        rewrite.run_passes(rewriter.module, "convert-scf-to-cf")
