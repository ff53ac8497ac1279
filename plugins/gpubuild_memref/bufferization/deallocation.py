"""Freeing the buffers that bufferization made, and no others.

MLIR's own deallocation takes over every buffer of a function, and refuses ops whose effects it
does not know, which includes most of the `gpu` dialect. Here ownership is static instead. An
*owner* is a new allocation, a call's tensor result, or a loop's or a conditional's value that may
be a buffer made inside it. Whatever flows into an owner, or out as a tensor result, is a *demand*.
An owner that dies at a demand moves into it; any other demand gets a copy; an owner that does not
move is freed after its last use.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild_memref.bufferization.boundaries import FRESH
from gpubuild_memref.bufferization.clones import clone_buffer
from gpubuild_memref.bufferization.conversions import OURS, is_taken_over
from gpubuild_memref.bufferization.tensors import block_of

_USERS_OWN = "gpubuild.users_own"
_CONDITIONALS = ("scf.if", "scf.index_switch")
_SCOPES = ("scf.execute_region", "memref.alloca_scope")
_STORES = ("llvm.store", "memref.store", "affine.store")
_POINTERS = ("memref.extract_aligned_pointer_as_index", "builtin.unrealized_conversion_cast")

_Slot = tuple[ir.Operation, int]
"""An operand of an op."""


@dataclass(eq=False)
class _Merge:
    """Values of a loop or a conditional, and the operands that flow into them."""

    op: ir.Operation
    values: list[ir.Value]
    slots: list[_Slot]
    owns: bool = False


@dataclass
class _Life:
    """All that keeps an owner alive."""

    values: list[ir.Value] = field(default_factory=list)
    uses: list[_Slot] = field(default_factory=list)


def mark_own_buffers(function: ir.Operation, symbols: analysis.Symbols) -> None:
    """Before bufferization, note the allocations that are the user's to free."""
    copies = rewrite.find(function, "bufferization.materialize_in_destination")
    ours = {analysis.root_of(op.operands[1]) for op in copies if OURS in op.attributes}
    for op in rewrite.find(function, "memref.alloc"):
        # A branch may have become a yield since, and what is yielded beside it must not be copied.
        if op.result not in ours or is_taken_over(op.result, symbols):
            op.attributes[_USERS_OWN] = ir.UnitAttr.get()


def free_buffers(function: ir.Operation) -> None:
    """After bufferization, free each of its buffers exactly once, or hand it to the caller."""
    _Ownership(function).settle()


class _Ownership:
    def __init__(self, function: ir.Operation) -> None:
        ops = rewrite.find(function)
        self._owners: list[ir.Value] = []
        returned: list[_Slot] = []
        self._frees: list[tuple[ir.Value, _Life, ir.Block, ir.Operation | None]] = []
        for op in ops:
            if FRESH in op.attributes:
                if op.name.endswith(".return"):
                    returned += [(op, index) for index in op.attributes[FRESH]]
                else:
                    self._owners += [op.results[index] for index in op.attributes[FRESH]]
                del op.attributes[FRESH]
            elif _USERS_OWN in op.attributes:
                del op.attributes[_USERS_OWN]
            elif op.name == "memref.alloc":
                self._owners.append(op.result)
        # An op's hash follows its attributes and operands, so none changes while these are in use.
        self._order = {op: index for index, op in enumerate(ops)}
        self._merges = {slot: merge for op in ops for merge in _merges(op) for slot in merge.slots}
        self._merge_of = {value: m for m in self._merges.values() for value in m.values}
        self._demands = dict.fromkeys(returned, False)
        """Whether an owner moves into each."""

    def settle(self) -> None:
        for owner in self._owners:  # the list grows
            self._life_of(owner)
        for owner in self._owners:
            self._release(owner, self._life_of(owner), block_of(owner))
        for (op, index), moved in self._demands.items():
            if not moved:
                with rewrite.before(op):
                    op.operands[index] = clone_buffer(op.operands[index], op)
        for free in self._frees:
            _free(*free)

    def _life_of(self, owner: ir.Value) -> _Life:
        """Follow `owner` through views, and make owners of the merges by which it gets out."""
        life, seen = _Life([owner]), {owner}
        around = {(home := block_of(owner).owner.operation), *rewrite.ancestors(home)}
        for value in life.values:  # the list grows
            for use in value.uses:
                life.uses.append(slot := (use.owner.operation, use.operand_number))
                merge = self._merges.get(slot)
                if slot[1] == 0 and slot[0].name in _STORES and not rewrite.is_memref(value.type):
                    # Its address may be loaded again at any time.
                    life.uses.append((block_of(owner).operations[-2].operation, -1))
                if merge is None:
                    followers = self._followers(slot[0], value)
                elif merge.owns or merge.op in around:
                    followers = []
                    if not merge.owns and rewrite.is_memref(value.type):
                        merge.owns = True
                        self._owners += merge.values
                        self._demands |= dict.fromkeys(merge.slots, False)
                else:
                    followers = merge.values
                if merge is None or not merge.owns:
                    followers = [*followers, *_tokens_around(slot[0], around)]
                life.values += [follower for follower in followers if follower not in seen]
                seen.update(followers)
        return life

    def _followers(self, user: ir.Operation, value: ir.Value) -> list[ir.Value]:
        """The results of `user` that are good only while the buffer behind `value` lives."""
        if user.name == "async.add_to_group":
            return [user.operands[1]]
        is_address = not rewrite.is_memref(value.type) and not _is_token(value)
        if is_address or user.name in _POINTERS:
            return list(user.results)
        if _is_token(value):
            return list(filter(_is_token, user.results))
        views = [result for result in user.results if rewrite.is_memref(result.type)]
        return [view for view in views if view not in self._owners] if views else []

    def _release(self, owner: ir.Value, life: _Life, block: ir.Block) -> None:
        """Move `owner` or free it, on every path through `block`."""
        located = [(outer, slot) for slot in life.uses if (outer := rewrite.op_in(block, slot[0]))]
        last = max((outer for outer, _ in located), key=self._order.__getitem__, default=None)
        final = sorted(
            (slot for outer, slot in located if outer == last),
            key=lambda slot: (self._order[slot[0]], slot[1]),
        )
        moves = [
            slot
            for slot in final
            if self._demands.get(slot) is False and self._is_view(slot[0].operands[slot[1]], owner)
        ]
        if last is not None and moves:
            is_only_passed = all(op == last and (op, i) in self._demands for op, i in final)
            if moves[0][0] == last and (is_only_passed or not len(last.regions)):
                self._demands[moves[0]] = True
                return
            if last.name in _CONDITIONALS and all(len(region.blocks) for region in last.regions):
                for region in last.regions:
                    self._release(owner, life, region.blocks[0])
                return
        self._frees.append((owner, life, block, last))

    def _is_view(self, value: ir.Value, owner: ir.Value) -> bool:
        """Whether freeing `value` frees `owner`, whichever way control went."""
        pending, seen = [value], {owner}
        while pending:
            if (value := pending.pop()) in seen:
                continue
            seen.add(value)
            merge = self._merge_of.get(value)
            if merge is not None and not merge.owns:
                pending += [op.operands[index] for op, index in merge.slots]
            elif (source := rewrite.view_source(value)) is not None:
                pending.append(source)
            else:
                return False
        return True


def _merges(op: ir.Operation) -> Iterator[_Merge]:
    if op.name in (*_CONDITIONALS, *_SCOPES):
        for index, result in enumerate(op.results):
            yield _Merge(op, [result], [(_end(region), index) for region in op.regions])
    elif op.name == "scf.for":
        first, body = len(op.operands) - len(op.results), op.regions[0]
        for index, result in enumerate(op.results):
            carried = body.blocks[0].arguments[index + 1]
            yield _Merge(op, [carried, result], [(op, first + index), (_end(body), index)])
    elif op.name == "scf.while":
        test, body = op.regions
        for index, carried in enumerate(test.blocks[0].arguments):
            yield _Merge(op, [carried], [(op, index), (_end(body), index)])
        for index, carried in enumerate(body.blocks[0].arguments):
            yield _Merge(op, [carried, op.results[index]], [(_end(test), index + 1)])


def _free(owner: ir.Value, life: _Life, block: ir.Block, last: ir.Operation | None) -> None:
    origin = rewrite.defining_op(owner)
    if last is None and origin is not None and origin.block == block:
        last = origin
    if last is None:
        place = ir.InsertionPoint.at_block_begin(block)
    elif last == _end(block.region):
        place = ir.InsertionPoint(last)
    else:
        place = ir.InsertionPoint.after(last)
    with place, owner.location:
        for token in filter(_is_token, life.values):  # its work may still be using the buffer
            if rewrite.defining_op(token) is not None and block_of(token) == block:
                is_gpu = str(token.type).startswith("!gpu.")
                rewrite.create("gpu.wait" if is_gpu else "async.await", [token])
        rewrite.create("memref.dealloc", [owner])


def _tokens_around(user: ir.Operation, around: set[ir.Operation]) -> Iterator[ir.Value]:
    """The tokens of the asynchronous ops as a part of which `user` runs."""
    for op in (user, *rewrite.ancestors(user)):
        if op in around:
            return
        if op.name.startswith(("gpu.", "async.")):
            yield from filter(_is_token, op.results)


def _is_token(value: ir.Value) -> bool:
    return not rewrite.is_memref(value.type) and str(value.type).endswith("async.token")


def _end(region: ir.Region) -> ir.Operation:
    operations = region.blocks[0].operations
    return operations[len(operations) - 1].operation
