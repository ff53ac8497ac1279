"""All that is done with a buffer: through views and control flow, and in callees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from mlir import ir

from gpubuild.api.analysis.control.flow import LOOPS, destinations, frame_of, is_repeated
from gpubuild.api.analysis.control.symbols import Symbols
from gpubuild.api.analysis.memory.views import is_confined
from gpubuild.api.ir.operands import Role, role_of
from gpubuild.api.ir.queries import ancestors, defined_by, op_in, users, uses_of
from gpubuild.api.ir.types import is_memref

_ESCAPING = (Role.RETURN, Role.ESCAPE, Role.ADDRESS)
# Of the ops whose use of a buffer is not known, these may use it after they have run.
_CAPTURING = ("async.", "builtin.", "ptr.", "llvm.", "linalg.yield", "nvgpu.tma.create")
_HARMLESS = (Role.SHAPE, Role.VIEW, Role.FORWARD, Role.FREE)


class Use(NamedTuple):
    """One operand of one op."""

    op: ir.Operation
    operand: int
    role: Role


class Uses:
    """The uses of every value that may be one of `memrefs`, or a view of it.

    With `symbols` it follows them into the functions and kernels that they are passed to.
    """

    aliases: list[ir.Value]
    """Those values, beginning with the given ones."""
    uses: list[Use]
    """Without the calls that were followed. An address that is only compared is a `SHAPE`."""

    def __init__(self, *memrefs: ir.Value, symbols: Symbols | None = None) -> None:
        self.aliases, self.uses = list(memrefs), []
        seen = set(memrefs)
        calls: dict[ir.Operation, list[ir.Operation]] = {}  # by their function
        returns: dict[ir.Operation, set[int]] = defaultdict(set)
        for alias in self.aliases:  # the list grows
            for op, operand in uses_of(alias):
                role, more = role_of(op, operand), _results(op)
                if role is Role.FORWARD:
                    known = destinations(op, operand)
                    role, more = (Role.ESCAPE, []) if known is None else (role, known)
                elif role is Role.ADDRESS and _is_only_compared(op.result):
                    role = Role.SHAPE
                elif role is Role.CALL and symbols is not None:
                    if (received := symbols.receiver(op, operand)) is not None:
                        calls.setdefault(callee := received.owner.owner.operation, []).append(op)
                        role, more = Role.FORWARD, [received, *_returned([op], returns[callee])]
                    elif symbols.only_reads(op, operand):
                        role = Role.READ
                elif role is Role.RETURN:
                    returns[op.parent].add(operand)
                    more = _returned(calls.get(op.parent, ()), [operand])
                elif role is Role.UNKNOWN:
                    more = _memrefs(defined_by(op))
                elif role not in (Role.VIEW, Role.CALL):
                    more = []
                self.uses.append(Use(op, operand, role))
                self.aliases += [value for value in dict.fromkeys(more) if value not in seen]
                seen.update(more)

    @property
    def users(self) -> list[ir.Operation]:
        return [use.op for use in self.uses]

    @property
    def escapes(self) -> bool:
        """Whether it goes where it cannot be followed: to a caller, to memory, or to a pointer."""
        return any(
            use.role in _ESCAPING
            or (use.role is Role.UNKNOWN and use.op.name.startswith(_CAPTURING))
            for use in self.uses
        )

    @property
    def reads(self) -> bool:
        """Whether its elements may be read. To return it is neither to read nor to write."""
        return any(use.role not in (*_HARMLESS, Role.RETURN, Role.WRITE) for use in self.uses)

    @property
    def writes(self) -> bool:
        """Whether its elements may be written."""
        return any(use.role not in (*_HARMLESS, Role.RETURN, Role.READ) for use in self.uses)

    @property
    def reaches_past(self) -> bool:
        """Whether a view of it may have elements that it has not."""
        views = (use.op for use in self.uses if use.role is Role.VIEW)
        return any(not is_confined(op) and any(op.results[0].uses) for op in views)

    def are_within(self, block: ir.Block) -> bool:
        """Whether it is dead when control leaves `block`."""
        last = block.operations[-1].operation
        is_local = all(op != last and op_in(block, op) is not None for op in self.users)
        return is_local and not self.escapes

    def may_be_read_after(self, op: ir.Operation) -> bool:
        """For a buffer that is made in the block of `op`: whether its elements may matter later."""
        for use in self.uses:
            if use.role not in (Role.SHAPE, Role.VIEW, Role.FREE):
                outer = op_in(op.block, use.op)
                is_plain = use.role in (Role.READ, Role.WRITE, Role.UPDATE)
                if not is_plain or outer is None or op.is_before_in_block(outer):
                    return True
                if use.op.name == "bufferization.to_tensor" or is_asynchronous(outer):
                    return True
        return False


def results_of(maker: ir.Operation) -> Uses:
    """The uses of the memrefs that an op gives."""
    return Uses(*_results(maker))


def outlives_frame(maker: ir.Operation) -> bool:
    """Whether the buffer that an op allocates may be used outside its own function or task."""
    uses, frame = results_of(maker), frame_of(maker)
    return uses.escapes or any(frame_of(op) != frame for op in uses.users)


def outlives_iteration(maker: ir.Operation) -> bool:
    """Whether the buffer that an op allocates may still be in use when the op runs again."""
    around = list(ancestors(maker))
    around = around[: around.index(frame_of(maker))]
    if not any(is_repeated(op.block) for op in (maker, *around)):
        return False
    for op, _, role in results_of(maker).uses:
        ends_iteration = op.parent.name in LOOPS and op.parent in around and not len(op.results)
        if role is Role.FORWARD and (ends_iteration or len(op.successors)):
            return True
    return outlives_frame(maker)


def is_asynchronous(op: ir.Operation) -> bool:
    """Whether its work may go on after the op that follows it has begun."""
    if not op.name.startswith(("gpu.", "async.", "nvgpu.")):
        return False
    return any(str(type).endswith("async.token") for type in op.results.types)


def _is_only_compared(address: ir.Value) -> bool:
    numbers, seen = [address], {address}
    for number in numbers:  # the list grows
        for op in users(number):
            if not op.name.startswith("arith."):
                return False
            if op.name != "arith.cmpi" and op.results[0] not in seen:
                numbers += op.results
                seen.update(op.results)
    return True


def _returned(calls: Iterable[ir.Operation], numbers: Iterable[int]) -> list[ir.Value]:
    return [call.results[number] for call in calls for number in numbers]


def _results(op: ir.Operation) -> list[ir.Value]:
    return _memrefs(op.results)


def _memrefs(values: Iterable[ir.Value]) -> list[ir.Value]:
    return [value for value in values if is_memref(value.type)]
