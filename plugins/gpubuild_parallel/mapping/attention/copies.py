"""A block's threads copy a tile of queries, keys or values to shared memory.

Elements past an edge are zeros. Their loads read the last element instead, and so need no branch.
"""

from __future__ import annotations

from collections.abc import Callable

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.rewrite import Flag, Number, all_of, branch, when
from gpubuild_parallel.builders import Mapping, Values, loop, store
from gpubuild_parallel.mapping.attention.problem import Group
from gpubuild_parallel.mapping.attention.slices import Copier, Slices
from gpubuild_parallel.mapping.vectorization import element_of, load_vector, store_vector
from gpubuild_parallel.strides import Strides

VECTOR_BYTES = 16
_TOKEN = "!nvgpu.device.async.token"
_PLAIN = ("i8", "f16", "bf16", "f32")


class TileCopy:
    """The buffer has a row for each of some `rows`, with all `columns` and then one vector more."""

    def __init__(
        self,
        slices: Slices,
        value: ir.Value,
        groups: tuple[Group, Group],
        buffer: ir.Value,
        threads: int,
        is_async: bool,
    ) -> None:
        self._slices, self._value, self.buffer, self._threads = slices, value, buffer, threads
        self._rows, columns = groups
        (self._column,), self._length = columns.variables, columns.size()
        self._element = buffer.type.element_type
        self._width = VECTOR_BYTES * 8 // self._element.width
        self._height, self._padded = buffer.type.shape[0], buffer.type.shape[1] - self._width
        loads = [op for op in slices.ops(value) if op.name == "memref.load"]
        loads = [op for op in loads if self._column in slices.inputs_of(op)]
        self._load = loads[0] if len(loads) == 1 and self._is_contiguous(loads[0]) else None
        is_plain = self._load is not None and self._load.result == value
        self.is_async = is_async and is_plain and value.type == self._element
        self._runs_down = any(
            Strides.step(op, variable) == 1 for op in loads for variable in self._rows.variables
        )

    def emit(self, batch: Mapping, first: Number, thread: Number) -> None:
        """From the row `first` on, which must exist. `wait` comes before the next barrier."""

        def each(width: int, copy: Callable[[Copier, Mapping, list[Number], Flag], None]) -> Values:
            across = self._padded // width
            count = self._height * across
            unroll = "count = 4 : i32" if self._load is None else "disable = true"
            hint = f"#llvm.loop_annotation<unroll = <{unroll}>>"

            def iteration(start: Number, _: Values) -> Values:
                if width == 1:  # unrolled, its addresses would take the registers of the sums
                    start.value.owner.owner.attributes["loop_annotation"] = ir.Attribute.parse(hint)
                number = start + thread
                row, column = number // across, number % across * width
                if width == 1 and self._runs_down:
                    row, column = number % self._height, number // self._height
                with when(count % self._threads == 0 or number.below(count)):
                    at, is_inside = self._clamp(first + row, column, width)
                    copy(Copier(self._slices, batch), at, [row, column], is_inside)
                return []

            return loop(Number(0), Number(count), Number(self._threads), (), iteration)

        vectors = self._copy_async if self.is_async else self._copy_vector
        is_aligned = self._is_aligned(batch)
        branch(is_aligned, [], lambda: each(self._width, vectors), lambda: each(1, self._copy_one))

    def _clamp(self, row: Number, column: Number, width: int) -> tuple[Mapping, Flag]:
        inside, rows = [], self._rows.size()
        if (rows.known or 1) % self._height:
            inside.append(row.below(rows))
            row = row.at_most(rows - 1)
        if self._length.known != self._padded:
            inside.append(column.below(self._length))
            column = column.at_most(self._length - width)
        return self._rows.at(row) | {self._column: column.value}, all_of(inside)

    def _is_contiguous(self, load: ir.Operation) -> bool:
        """Whether the columns are neighbours, from a start that no row changes."""
        memref, *at = load.operands
        if load in self._slices.checks or str(load.result.type) not in _PLAIN or not at:
            return False
        if (
            rewrite.defining_op(memref) is not None
            or self._length.is_multiple_of(self._width) is False
        ):
            return False
        forms = analysis.Forms(products=True)
        if (parts := forms(at[-1]).split(self._column)) is None:
            return False
        moving = {self._column, *self._rows.variables}
        return (
            memref.type.get_strides_and_offset()[0][-1] == 1
            and parts[0] == analysis.Polynomial.of(1)
            and not any(moving & self._slices.inputs(atom) for atom in parts[1].atoms)
            and not any(self._column in self._slices.inputs(index) for index in at[:-1])
        )

    def _is_aligned(self, batch: Mapping) -> Flag:
        if self._load is None:
            return False
        memref, *at = self._load.operands
        offset, strides = rewrite.offset_and_strides(memref)
        origin = dict.fromkeys([self._column, *self._rows.variables], rewrite.constant(0))
        start = Number(Copier(self._slices, batch).value(at[-1], origin)) + offset
        size = self._load.result.type.width // 8
        address = rewrite.address_of(memref) + start * size
        steps = [step for step, n in zip(strides[:-1], memref.type.shape, strict=False) if n != 1]
        flags = [Number(step).is_multiple_of(self._width) for step in steps]
        return all_of([*flags, address.is_multiple_of(min(self._width * size, VECTOR_BYTES))])

    def _held(self, value: ir.Value, is_inside: Flag) -> ir.Value:
        value = rewrite.cast("extf", value, self._element)
        return value if is_inside is True else rewrite.select(is_inside, value, 0)

    def _copy_one(self, copier: Copier, at: Mapping, place: list[Number], is_inside: Flag) -> None:
        store(self._held(copier.value(self._value, at), is_inside), self.buffer, place)

    def _copy_vector(
        self, copier: Copier, at: Mapping, place: list[Number], is_inside: Flag
    ) -> None:
        assert self._load is not None
        memref, *subscripts = (copier.value(value, at) for value in self._load.operands)
        vector, elements = load_vector(memref, subscripts, self._width), []
        for n in range(self._width):
            column = (Number(at[self._column]) + n).value
            own = at | {self._column: column, self._load.result: element_of(vector, n)}
            elements.append(self._held(copier.value(self._value, own), is_inside))
        store_vector(elements, self.buffer, [index.value for index in place])

    def _copy_async(
        self, copier: Copier, at: Mapping, place: list[Number], is_inside: Flag
    ) -> None:
        assert self._load is not None
        source = [copier.value(value, at) for value in self._load.operands]
        width = rewrite.constant(self._width)
        counts = [] if is_inside is True else [rewrite.select(is_inside, width, 0)]
        rewrite.create(
            "nvgpu.device_async_copy",
            [self.buffer, *(index.value for index in place), *source, *counts],
            [ir.Type.parse(_TOKEN)],
            dstElements=ir.IntegerAttr.get(ir.IndexType.get(), self._width),
            bypassL1=ir.UnitAttr.get(),
            operandSegmentSizes=[1, 2, 1, len(source) - 1, len(counts)],
        )


def wait() -> None:
    """For all of this thread's asynchronous copies."""
    group = rewrite.create("nvgpu.device_async_create_group", (), [ir.Type.parse(_TOKEN)])
    rewrite.create("nvgpu.device_async_wait", [group.result])
