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


class _Expansion:
    """Runs each rewrite only if the module has an op, or a dialect, that calls for it."""

    def __init__(self, unit: ModuleUnit) -> None:
        self.module = unit.module.operation
        self._survey()

    def _survey(self) -> None:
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
            self._survey()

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
            self._survey()
        return bool(ops)

    @property
    def names(self) -> list[str]:
        return list(self._ops)


def expand_kernels(code: DeviceCode) -> None:
    """Turn linalg, views, affine maps, vectors, math and loops into plain ops and branches."""
    target = code.targets[0]
    where, size = f"in a kernel for {target.name}", target.limits.subgroup
    with codegen.plain_errors(code, where):
        work = _begin(code, where, (target.platform, *target.traits))
        work.each(
            functools.partial(warp_regions.expand, size=size, target=target.name),
            "gpu.warp_execute_on_lane_0",
        )
        work.each(
            functools.partial(lanes.expand_lane_op, size=size),
            *lanes.LANE_OPS,
            only=lambda op: not lanes.is_plain(op, size),
        )
        work.each(printf.promote_arguments, "gpu.printf")
        work.each(printf.print_through_printf, "vector.print")
        _expand_values(work)
        _expand_control(work)


def expand_host(host: HostCode) -> None:
    """Turn linalg, views, affine maps, vectors, math and loops into plain ops and branches."""
    with codegen.plain_errors(host, "on the host"):
        work = _begin(host, "on the host")
        work.each(vectors.refuse_wide_operands, "llvm.inline_asm")
        _expand_values(work)
        work.each(math_functions.call_libm, "math.expm1", "math.log1p")
        _expand_control(work)


def _begin(unit: ModuleUnit, where: str, traits: Collection[str] = ()) -> _Expansion:
    def refuse_foreign(call: ir.Operation) -> None:
        """LLVM would end the process."""
        name = call.attributes["intrin"].value
        if name.startswith(
            tuple(prefix for key, prefix in _INTRINSICS.items() if key not in traits)
        ):
            raise BuildError(f"`{name}` cannot run {where}", at=call)

    work = _Expansion(unit)
    work.each(refuse_foreign, "llvm.call_intrinsic")
    names = [name for name in work.names if name.startswith("vector.")]
    work.each(lambda op: vectors.refuse_scalable(op, where), *names, only=vectors.is_scalable)
    return work


def _expand_values(work: _Expansion) -> None:
    """Each rewrite may leave work for those after it."""
    work.each(softmax.expand, "linalg.softmax")
    work.run("convert-linalg-to-loops", "linalg.")
    work.run("lower-affine", "affine.vector_load", "affine.vector_store")
    work.each(matrix_intrinsics.expand, *matrix_intrinsics.OPS)
    work.each(conversions.bitcast_complex, "complex.bitcast")
    work.run("convert-complex-to-standard", "complex.")
    work.each(vectors.widen_factors, "vector.contract")
    work.each(vectors.unroll_contraction, "vector.contract", only=vectors.is_unusual_contraction)
    work.run(vectors.apply_patterns, *vectors.PATTERN_OPS)
    # Its loops would go through buffers on the stack, made anew at each turn of any loop outside.
    work.run(
        "convert-vector-to-scf{full-unroll}",
        *("vector.transfer_read", "vector.transfer_write", "vector.print"),
    )
    work.each(masked_accesses.scalarize, *masked_accesses.OPS, only=masked_accesses.is_beyond_llvm)
    work.each(vectors.split_rows, *vectors.ROW_OPS, only=vectors.spans_rows)
    work.each(vectors.select_row, "vector.extract", "vector.insert", only=vectors.picks_row_late)
    work.each(memrefs.expand_atomic, *memrefs.ATOMIC_OPS)
    work.run("arith-expand", *_SCALINGS)
    computing = filter(minifloats.may_compute, work.names)
    if work.each(minifloats.emulate, *computing, only=minifloats.is_involved):
        work.run("arith-expand{include-f8e8m0}", "arith.truncf")
    work.each(conversions.round_as_asked, "arith.truncf", only=conversions.has_rounding_mode)
    work.each(math_functions.expand_composite, *math_functions.COMPOSITE_OPS)
    work.each(
        math_functions.fit_to_library, *math_functions.LIBRARY_OPS, only=math_functions.is_unfit
    )
    work.each(vectors.flatten, *vectors.ONE_DIMENSIONAL_OPS, only=vectors.needs_flattening)


def _expand_control(work: _Expansion) -> None:
    work.run("expand-realloc", "memref.realloc")
    work.each(memrefs.widen_shape, "memref.reshape", only=memrefs.has_narrow_shape)
    work.run("memref-expand", "memref.reshape")
    work.each(memrefs.expand_by_strides, "memref.expand_shape", only=memrefs.has_dynamic_group)
    work.each(memrefs.collapse_by_strides, "memref.collapse_shape", only=memrefs.may_join_a_unit)
    work.run("expand-strided-metadata", *_VIEWS, "memref.extract_strided_metadata")
    work.run("affine-expand-index-ops", "affine.delinearize_index", "affine.linearize_index")
    work.run("lower-affine", "affine.")
    work.run("arith-expand", *_DIVISIONS)
    work.each(memrefs.work_outside, "memref.generic_atomic_rmw", only=memrefs.has_control_flow)
    work.each(memrefs.open_scope, "memref.alloca_scope")
    # The body of an `async.execute` must stay one block until it is outlined.
    if work.has("scf.") and not work.has("async.execute"):
        split_long_blocks(work.module)
        rewrite.run_passes(work.module, "convert-scf-to-cf")
