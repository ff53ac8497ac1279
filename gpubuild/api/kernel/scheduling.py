"""A derived kernel in the stage `schedule`, until a schedule claims it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from mlir import ir

from gpubuild.api import rewrite
from gpubuild.api.kernel.fused_matmuls import FusedMatmul, is_fused_matmul
from gpubuild.api.kernel.nests import Nest
from gpubuild.api.kernel.structured_ops import StructuredOp, is_structured
from gpubuild.api.kernel.work import WORK, Work, marker_in, work_in
from gpubuild.api.rewrite import Number
from gpubuild.model.diagnostics import BuildError
from gpubuild.model.kernels import Axis, Configuration, Shape, TensorMap
from gpubuild.model.targets import Feature
from gpubuild.model.units import DeviceCode

_NAMEABLE = 64  # the arguments that an `Axis` can refer to
_MOST_MAP_RANK = 5


class DerivedKernel:
    """A kernel of one thread that holds one op. A schedule emits code that does the op's work with
    many threads, and calls `claim`. A step with `before="map-threads"` has the first choice.

    A linalg op's output overlaps no input, unless it is the same view under the same map.
    """

    function: ir.Operation
    work: Work
    """Its sizes are arguments of the function, or numbers."""

    def __init__(self, code: DeviceCode, number: int, function: ir.Operation) -> None:
        derivation = code.kernels[number].derivation
        assert derivation is not None
        self._code, self._number, self.function = code, number, function
        arguments = rewrite.body_arguments(function)
        self.work = Work.of(derivation, [arguments[n] for n in derivation.arguments])
        self._arguments = dict(zip(self.work.sizes, derivation.arguments, strict=False))
        self._tensor_maps: list[TensorMap] = []
        if (op := work_in(function)) is not None:
            self._normalize(op)

    @property
    def op(self) -> ir.Operation:
        """A linalg op, a `FusedMatmul`'s op, or a `Nest`'s root."""
        op = work_in(self.function)
        assert op is not None, "the kernel has been claimed or rewritten"
        return op

    def lower(self) -> Nest:
        """Replace the op with a nest that does the same, unless it is one."""
        if (op := self.op).name == "scf.parallel":
            return Nest(op)
        with rewrite.before(op):
            if is_fused_matmul(op):
                nest = FusedMatmul(op).as_nest(self.work.extents, self.work.lengths)
            else:
                nest = StructuredOp(op).as_nest()
        op.erase()
        WORK.set(nest.root)
        return nest

    def axis(self, sizes: Sequence[Number], per_block: int, most: int) -> Axis:
        """The blocks for the product of some of `work`'s sizes. Unless `covers` holds, there may be
        too few, and they must loop."""
        numbers = (self._arguments[size] for size in sizes)
        return Axis(tuple(n for n in numbers if n < _NAMEABLE), per_block, most)

    @staticmethod
    def covers(axis: Axis, sizes: Sequence[Number]) -> bool:
        """Whether the axis that was made for these sizes is known to have a block for each part."""
        count = 1
        for size in sizes:
            if size.known is None:
                return False
            count *= size.known
        return len(axis.arguments) == len(sizes) and count <= axis.per_block * axis.most

    def add_shared_buffer(self, shape: Sequence[int], element: ir.Type) -> ir.Value:
        """A new buffer in the block's shared memory."""
        key, attributes = "workgroup_attributions", self.function.attributes
        count = attributes[key].value if key in attributes else 0
        attributes[key] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), count + 1)
        type = ir.MemRefType.get(list(shape), element, memory_space=_shared_space())
        return self.function.regions[0].blocks[0].add_argument(type, self.function.location)

    def specialize(self) -> DerivedKernel:
        """A copy to claim with tensor maps. The runtime launches it in this one's place whenever
        the arguments keep TMA's rules. Call this before any other change."""
        kernels, own = self._code.kernels, self._code.kernels[self._number]
        name = f"{own.name}$tma"  # no name from a source has a dollar
        function = self.function.clone(ir.InsertionPoint.after(self.function)).operation
        function.attributes["sym_name"] = ir.StringAttr.get(name)
        kernels.append(replace(own, name=name, fallback=own.name))
        return DerivedKernel(self._code, len(kernels) - 1, function)

    def gains_from(self, features: Feature) -> None:
        """Have it scheduled again for each target whose `specific` one has these features."""
        self._update(gains_from=features)

    def add_tensor_map(
        self,
        memref: ir.Value,
        box: Sequence[int],
        swizzle: Literal[0, 32, 64, 128] = 0,
        axes: Sequence[Sequence[int]] = (),
    ) -> ir.Value:
        """A new argument: a TMA descriptor of one of the op's operands, for `nvgpu.tma.*`.

        The target needs `Feature.TMA`. A launch fails if the memref breaks a rule of TMA, such as
        rows that start at multiples of 16 bytes, unless the kernel comes from `specialize`. Call
        this before `add_shared_buffer`. With `axes`, it reorders or joins the memref's.
        """
        arguments = rewrite.body_arguments(self.function)
        if len(arguments) > len(self.function.attributes["function_type"].value.inputs):
            raise BuildError("tensor maps must be added before shared buffers", at=self.function)
        rank = memref.type.rank
        groups = tuple(map(tuple, axes or ([axis] for axis in range(rank))))
        covers = all(groups) and sorted(n for group in groups for n in group) == [*range(rank)]
        if (
            memref not in arguments
            or not covers
            or not 0 < len(box) == len(groups) <= rank <= _MOST_MAP_RANK
        ):
            message = "a tensor map needs a kernel argument of rank 1 to 5, and a box of that rank"
            raise BuildError(message, at=self.function)
        if rewrite.byte_size(memref.type.element_type) not in (1, 2, 4, 8):
            raise BuildError("TMA copies only elements of 1, 2, 4 or 8 bytes", at=self.function)
        self._tensor_maps.append(TensorMap(arguments.index(memref), tuple(box), swizzle, groups))
        tile = ir.MemRefType.get(list(box), memref.type.element_type, memory_space=_shared_space())
        mode = f"swizzle_{swizzle}b" if swizzle else "none"
        modes = f"swizzle = {mode}, l2promo = none, oob = zero, interleave = none"
        type = ir.Type.parse(f"!nvgpu.tensormap.descriptor<tensor = {tile}, {modes}>")
        return rewrite.add_arguments(self.function, [type])[0]

    def explain(self, schedule: str) -> None:
        """Tell `inspect` in words which schedule it has, or why it has no better one."""
        self._update(schedule=schedule)

    def claim(self, shape: Shape, configuration: Configuration) -> None:
        """Erase the op, whose work the function now does, and say how the kernel is launched."""
        for op in (work_in(self.function), marker_in(self.function)):
            if op is not None:
                op.erase()
        for op in rewrite.find(self.function):
            WORK.remove(op)
        attributes = self.function.attributes
        attributes["known_block_size"] = ir.DenseI32ArrayAttr.get(shape.block)
        if "known_grid_size" in attributes:
            del attributes["known_grid_size"]
        shape = replace(shape, tensor_maps=tuple(self._tensor_maps))
        self._update(shape=shape, configuration=configuration)

    def _update(self, **changes: object) -> None:
        kernels = self._code.kernels
        kernels[self._number] = replace(kernels[self._number], **changes)  # type: ignore[arg-type]

    def _normalize(self, op: ir.Operation) -> None:
        """Undo what passes may have done to the op's form, or refuse it."""
        work = self.work
        if is_fused_matmul(op):
            FusedMatmul(op).hoist_other_ops(work.extents)
        elif not is_structured(op):
            nest = Nest(op)
            if work.role != "rows" and len(nest.loops) != len(work.lengths):
                help = "run the pass before the step `derive-kernels`, or after `map-threads`"
                raise BuildError("a pass has rewritten this reduction's loops", at=op, help=help)
            with rewrite.before(op):
                extents = work.extents or [Number(1)]
                nest.set_sizes(*([size.value for size in g] for g in (extents, work.lengths)))


def derived_kernels(code: DeviceCode) -> list[DerivedKernel]:
    """Those that no schedule has claimed, and that still hold their op."""
    return [DerivedKernel(*k) for k in _unclaimed(code) if work_in(k[2]) is not None]


def rewritten_kernels(code: DeviceCode) -> list[DerivedKernel]:
    """Those that no schedule has claimed, and whose op a script or a pass has replaced."""
    return [DerivedKernel(*k) for k in _unclaimed(code) if work_in(k[2]) is None]


def _shared_space() -> ir.Attribute:
    return ir.Attribute.parse("#gpu.address_space<workgroup>")


def _unclaimed(code: DeviceCode) -> list[tuple[DeviceCode, int, ir.Operation]]:
    numbers = [n for n, kernel in enumerate(code.kernels) if kernel.derivation and not kernel.shape]
    symbols = rewrite.symbols_in(rewrite.body_ops(code.module.operation)[0]) if numbers else {}
    return [(code, n, symbols[code.kernels[n].name]) for n in numbers]
