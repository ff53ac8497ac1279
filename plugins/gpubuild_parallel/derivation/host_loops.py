"""Loops of the host that would launch many kernels, each with less work than its launch costs.

Such a loop runs whole instead: in one thread of one kernel, or on the host if the host works on the
same data anyway. Where sizes are dynamic, the host chooses before the loop starts.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mlir import ir

from gpubuild.api import analysis, frozen, rewrite
from gpubuild.api.kernel import HOST_REACHABLE, single_thread
from gpubuild.api.rewrite import Flag, Number, all_of, branch, move_here
from gpubuild_parallel import buffers
from gpubuild_parallel.builders import Draft, Values, store
from gpubuild_parallel.derivation.cost_model import Bound, Calls, Estimates, times, total
from gpubuild_parallel.derivation.device_clones import DeviceClones
from gpubuild_parallel.derivation.launcher import notice
from gpubuild_parallel.derivation.output_copies import on_stack, stage_outputs
from gpubuild_parallel.derivation.softmax import is_in_parallel_code, softmax_as_loops
from gpubuild_parallel.inliner import inline_calls
from gpubuild_parallel.isolation import Isolated
from gpubuild_parallel.obstacles import Obstacles
from gpubuild_parallel.regions import is_region, work_in

_DEEPEST = 16
_MANY = 128  # launches
_TOO_MANY_FOR_A_THREAD = 1 << 16  # which is tens of times slower than the host
_SMALL_FOR_A_THREAD, _SMALL_FOR_THE_HOST = 256, 2048  # iterations, that take as long as a launch
_LARGEST_BUFFER = 4096  # bytes, on a thread's stack
_WHY = "because each of its many kernels would have too little work"


@frozen
class HostLoop:
    """A loop that has stayed on the host."""

    op: ir.Operation
    written: Isolated | None
    """As it was before kernels were made in it, if it may hold small work."""
    inner: list[HostLoop | None]
    """One for each outermost loop in it. None for one that became a kernel."""


class _Unit(NamedTuple):
    """A part of a nest that runs as a whole."""

    op: ir.Operation
    calls: Calls
    runs: Bound
    work: Bound
    is_launched: bool
    is_flat: bool
    """Whether it is a single loop."""


@frozen
class HostLoops:
    effects: analysis.Effects
    obstacles: Obstacles
    clones: DeviceClones
    name: Callable[[str], str]
    may_use_host: bool
    warn: Callable[[ir.Location, str], None] | None

    def keep_whole(self, loops: list[HostLoop | None]) -> None:
        """Each of these that is such a loop, and else any such in it."""
        for loop in reversed(loops):  # a later one's copy may use an earlier one's results
            if loop is None or loop.written is None:
                continue
            draft = Draft(loop.op)
            with rewrite.before(loop.op):
                nest = loop.written.copy_back()[-1]
            self.clones.use_in(nest)
            with rewrite.before(nest):
                is_on_host, condition = self._choose(nest, loop)
            if condition is False:
                draft.discard()
                self.keep_whole(loop.inner)
            else:
                self._replace(loop.op, nest, is_on_host, condition)

    def _choose(self, nest: ir.Operation, loop: HostLoop) -> tuple[bool, Flag]:
        """Whether it is to run on the host rather than in one thread, and when."""
        symbols = self.effects.symbols
        if any(op.name != "gpu.printf" for op in symbols.reached(nest, "gpu.", "async.")):
            return False, False
        estimates = Estimates(nest, symbols)
        units = list(self._units(estimates, nest, (), Number(1), loop.inner))
        if not (launched := [unit for unit in units if unit.is_launched]):
            return False, False
        launches = total(unit.runs for unit in launched)
        is_many = launches is None or launches.compare("sge", _MANY)
        in_thread = all_of([is_many, *map(_suits_a_thread, units)])
        on_host = all_of([is_many, *map(_suits_the_host, launched)])
        is_mixed = self._shares_data_with_host(nest, launched)
        if in_thread is False and on_host is False:
            return False, False
        if inline_calls(nest, symbols, _reaches_linalg) is not None:
            return False, False
        obstacle = self._obstacle_of(nest)
        in_thread = False if obstacle else all_of([in_thread, self._has_small_buffers(nest)])
        if launches is not None and self.may_use_host and (is_mixed or obstacle):
            is_long = launches.known is None or launches.known >= _TOO_MANY_FOR_A_THREAD
            if (is_long or in_thread is False) and self._is_traced(nest):
                return True, on_host
        return False, in_thread

    def _obstacle_of(self, nest: ir.Operation) -> str | None:
        """Once its softmaxes are loops."""
        copy = nest.clone(ir.InsertionPoint(nest)).operation
        for op in rewrite.find(copy, "linalg.softmax"):
            op.erase()
        obstacle = self.obstacles.of(copy)
        copy.erase()
        return obstacle

    def _units(
        self,
        estimates: Estimates,
        outer: ir.Operation,
        calls: Calls,
        runs: Bound,
        inner: list[HostLoop | None] | None,
    ) -> Iterator[_Unit]:
        """`inner` is None in a callee, of whose loops only `scf`'s are known to stay."""
        runs, fates = times([runs, *(estimates.counts(outer, calls) or ())]), iter(inner or ())
        for op in work_in(outer, *analysis.LOOPS, "func.call", "memref.copy"):
            parts, is_launched = [], is_region(op)
            if op.name == "func.call":
                callee = self.effects.symbols.target_of(op)
                if callee is not None and op not in calls and len(calls) < _DEEPEST:
                    parts = list(self._units(estimates, callee, (*calls, op), runs, None))
            elif op.name in analysis.LOOPS and ((stayed := next(fates, None)) or not is_launched):
                parts = list(
                    self._units(estimates, op, calls, runs, stayed.inner if stayed else None)
                )
                is_launched = False
            if any(part.is_launched for part in parts):
                yield from parts
            else:
                rank = len(estimates.counts(op, calls) or ())
                is_flat = rank == 1 and not work_in(op, *analysis.LOOPS)
                yield _Unit(op, calls, runs, estimates.work(op, calls), is_launched, is_flat)

    def _shares_data_with_host(self, nest: ir.Operation, launched: list[_Unit]) -> bool:
        """Whether the host would have to wait for its kernels."""
        ops = [unit.calls[0] if unit.calls else unit.op for unit in launched]
        theirs = self.effects.accesses(*ops)
        inside = {access.op for access in theirs}
        inside.update(rewrite.find(nest, "memref.dealloc", "memref.copy"))
        own = [access for access in self.effects.accesses(nest) if access.op not in inside]
        sides = ((own, theirs), (theirs, own))
        meets = any({a.root for a in one if a.writes} & {a.root for a in two} for one, two in sides)
        return meets or any(len(unit.op.results) for unit in launched)

    def _has_small_buffers(self, nest: ir.Operation) -> Flag:
        symbols, fits = self.effects.symbols, []
        estimates = Estimates(nest, symbols)
        for op in symbols.reached(nest, "memref.alloc"):
            if op.name not in analysis.ALLOCATIONS:
                continue
            if analysis.outlives_iteration(op) or analysis.outlives_frame(op):
                return False
            type, is_own = op.result.type, rewrite.is_inside(op.result, nest)
            can_bound = is_own and rewrite.describe_type(type).strides is None
            if len(op.operands) and not can_bound:
                return False
            if (count := estimates.elements(op.result)) is None:
                return False
            fits.append(count.compare("sle", _most_elements(type)))
        return all_of(fits)

    def _is_traced(self, nest: ir.Operation) -> bool:
        """Whether it is known before the nest starts which buffers it uses."""
        memrefs = (access.memref for access in self.effects.accesses(nest))
        return all(memref is None or analysis.origins(memref) is not None for memref in memrefs)

    def _replace(self, old: ir.Operation, nest: ir.Operation, on_host: bool, when: Flag) -> None:
        message = f"this loop runs {'on the host' if on_host else 'in one thread'}, {_WHY}"
        if self.warn is not None and when is True:
            self.warn(old.location, message)
        for op in [] if on_host else rewrite.find(nest, *analysis.ALLOCATIONS):
            if len(op.operands):
                _move_to_stack(op)
        for op in (op for op in rewrite.find(nest) if not is_in_parallel_code(op)):
            stage_outputs(op, self.effects, None if on_host else _SMALL_FOR_A_THREAD)
        for op in rewrite.find(nest, "linalg.softmax"):
            softmax_as_loops(op)
        is_told = self.warn is None or when is True

        def whole() -> Values:
            if not is_told:
                notice(message)
            if on_host:
                move_here([nest])
                return list(nest.results)
            results = [buffers.allocate([], type) for type in nest.results.types]
            with single_thread(self.name("loop_in_order")):
                move_here([nest])
                for value, buffer in zip(nest.results, results, strict=True):
                    store(value, buffer)
            return [buffers.take(buffer) for buffer in results]

        def launching() -> Values:
            return list(old.clone(ir.InsertionPoint.current).results)

        with rewrite.before(old):
            if on_host and (foreign := list(filter(_may_be_on_device, rewrite.captured_by(nest)))):
                no = rewrite.constant(0, bit := ir.IntegerType.get_signless(1))
                (when,) = branch(when, [bit], lambda: [_are_reachable(foreign)], lambda: [no])
            rewrite.replace_op(old, branch(when, list(old.results.types), whole, launching))


def may_hold_small_work(loop: ir.Operation) -> bool:
    """Each such loop is copied, so a deep nest is left as it is."""
    level, has_work = [loop], False
    for _ in range(_DEEPEST):
        level = [op for each in level for op in rewrite.child_ops(each)]
        has_work |= any(is_region(op) or op.name == "func.call" for op in level)
    return has_work and not level


def _most_elements(type: ir.Type) -> int:
    return _LARGEST_BUFFER // (rewrite.byte_size(type.element_type) or _LARGEST_BUFFER)


def _move_to_stack(allocation: ir.Operation) -> None:
    type, given = allocation.result.type, iter(allocation.operands)
    sizes = [Number(next(given) if type.is_dynamic_dim(n) else k) for n, k in enumerate(type.shape)]
    with rewrite.before(allocation):
        buffer = on_stack(type, sizes, _most_elements(type))
    if "alignment" in allocation.attributes:
        analysis.root_of(buffer).owner.attributes["alignment"] = allocation.attributes["alignment"]
    rewrite.replace_op(allocation, [buffer])


def _reaches_linalg(call: ir.Operation, symbols: analysis.Symbols) -> bool:
    return bool(symbols.reached(call, "linalg."))


def _suits_a_thread(unit: _Unit) -> Flag:
    has_stayed = is_region(unit.op) and not unit.is_launched  # and the user has been told so
    if unit.work is None or has_stayed:
        return False
    return unit.work.compare("sle", _SMALL_FOR_A_THREAD)


def _suits_the_host(unit: _Unit) -> Flag:
    """A single loop whose length comes from data is taken for short, as a sparse row is."""
    return unit.is_flat if unit.work is None else unit.work.compare("sle", _SMALL_FOR_THE_HOST)


def _may_be_on_device(value: ir.Value) -> bool:
    if not rewrite.is_memref(value.type):
        return False
    producers = map(rewrite.defining_op, analysis.origins(value) or [value])
    return not all(
        op is not None and op.name.startswith(("memref.alloc", "memref.get_")) for op in producers
    )


def _are_reachable(memrefs: Values) -> ir.Value:
    """Emit whether the host can use them all. The step `mark-touches` asks the runtime."""
    name, flags = "memref.extract_aligned_pointer_as_index", []
    for memref in memrefs:
        answer = rewrite.create(name, [memref], [ir.IndexType.get()])
        HOST_REACHABLE.set(answer)
        flags.append(rewrite.compare("ne", answer.result, 0))
    return functools.reduce(functools.partial(rewrite.compute, "andi"), flags)
