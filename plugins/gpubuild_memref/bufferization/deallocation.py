"""Deallocation of the buffers that bufferization made, and of no others.

MLIR's own deallocation takes over every buffer of a function, and refuses ops whose effects it
does not know, which includes most of the `gpu` dialect. Here ownership is static instead. An
*owner* is a new allocation, a call's tensor result, or a loop's or a conditional's value that may
be a buffer made inside it. Each operand that flows into an owner, or out as a tensor result, is a
*transfer* of ownership. An owner whose last use is a transfer moves; any other transfer gets a
copy; an owner that does not move is freed after its last use.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from mlir import ir

from gpubuild.api import analysis, rewrite
from gpubuild.api.kernel import Tag
from gpubuild_memref.bufferization.boundaries import TENSOR_RESULTS
from gpubuild_memref.bufferization.clones import clone_buffer
from gpubuild_memref.bufferization.conversions import MANAGED, is_user_owned
from gpubuild_memref.bufferization.tensors import block_of

_USER_OWNED = Tag("users_own", bool)
_CONDITIONALS = ("scf.if", "scf.index_switch")
_STRUCTURED = ("scf.", "affine.", "memref.alloca_scope")
_STORES = ("llvm.store", "memref.store", "affine.store")
_POINTERS = ("memref.extract_aligned_pointer_as_index", "builtin.unrealized_conversion_cast")

_Operand = tuple[ir.Operation, int]
"""An operand of an op."""


@dataclass(eq=False)
class _Merge:
    """Values of a loop or a conditional, and the operands that flow into them."""

    op: ir.Operation
    values: list[ir.Value]
    operands: list[_Operand]
    owns: bool = False


@dataclass
class _Lifetime:
    """The values and uses that keep an owner alive."""

    values: list[ir.Value] = field(default_factory=list)
    uses: list[_Operand] = field(default_factory=list)


def mark_user_buffers(function: ir.Operation, symbols: analysis.Symbols) -> None:
    """Before bufferization, tag the allocations that are the user's to free."""
    copies = rewrite.find(function, "bufferization.materialize_in_destination")
    ours = {analysis.root_of(op.operands[1]) for op in copies if MANAGED.is_on(op)}
    for op in rewrite.find(function, "memref.alloc"):
        # A branch may have become a yield since, and what is yielded beside it must not be copied.
        if op.result not in ours or is_user_owned(op.result, symbols):
            _USER_OWNED.set(op)


def free_buffers(function: ir.Operation) -> None:
    """After bufferization, free each of its buffers exactly once, or hand it to the caller."""
    _Ownership(function).run()


class _Ownership:
    def __init__(self, function: ir.Operation) -> None:
        ops = rewrite.find(function)
        self._owners: list[ir.Value] = []
        returned: list[_Operand] = []
        self._frees: list[tuple[ir.Value, _Lifetime, ir.Block, ir.Operation | None]] = []
        for op in ops:
            if TENSOR_RESULTS in op.attributes:
                if op.name.endswith(".return"):
                    returned += [(op, index) for index in op.attributes[TENSOR_RESULTS]]
                else:
                    self._owners += [op.results[index] for index in op.attributes[TENSOR_RESULTS]]
                del op.attributes[TENSOR_RESULTS]
            elif _USER_OWNED.is_on(op):
                _USER_OWNED.remove(op)
            elif op.name == "memref.alloc":
                self._owners.append(op.result)
        # An op's hash follows its attributes and operands, so none changes while these are in use.
        self._order = {op: index for index, op in enumerate(ops)}
        self._merges: dict[_Operand, _Merge] = {}
        self._merge_of: dict[ir.Value, _Merge] = {}
        for op in (op for op in ops if op.name.startswith(_STRUCTURED)):
            for index in range(len(op.operands)):
                if values := analysis.destinations(op, index):
                    new = _Merge(op if len(op.regions) else op.parent, values, [])
                    merge = self._merges[op, index] = self._merge_of.get(values[0], new)
                    merge.operands.append((op, index))
                    self._merge_of |= dict.fromkeys(values, merge)
        self._transfers = dict.fromkeys(returned, False)
        """Whether an owner moves into each."""

    def run(self) -> None:
        for owner in self._owners:  # the list grows
            self._lifetime_of(owner)
        for owner in self._owners:
            self._release(owner, self._lifetime_of(owner), block_of(owner))
        for (op, index), moved in self._transfers.items():
            if not moved:
                with rewrite.before(op):
                    op.operands[index] = clone_buffer(op.operands[index], op)
        for free in self._frees:
            _free(*free)

    def _lifetime_of(self, owner: ir.Value) -> _Lifetime:
        """Follow `owner` through views, and make owners of the merges by which it gets out."""
        lifetime, seen = _Lifetime([owner]), {owner}
        around = {(home := block_of(owner).owner.operation), *rewrite.ancestors(home)}
        for value in lifetime.values:  # the list grows
            for operand in rewrite.uses_of(value):
                lifetime.uses.append(operand)
                merge = self._merges.get(operand)
                if (
                    operand[1] == 0
                    and operand[0].name in _STORES
                    and not rewrite.is_memref(value.type)
                ):
                    # Its address may be loaded again at any time.
                    lifetime.uses.append((block_of(owner).operations[-2].operation, -1))
                if merge is None:
                    dependents = self._dependents(operand[0], value)
                elif merge.owns or merge.op in around:
                    dependents = []
                    if not merge.owns and rewrite.is_memref(value.type):
                        merge.owns = True
                        self._owners += merge.values
                        self._transfers |= dict.fromkeys(merge.operands, False)
                else:
                    dependents = merge.values
                if merge is None or not merge.owns:
                    dependents = [*dependents, *_tokens_around(operand[0], around)]
                lifetime.values += [dependent for dependent in dependents if dependent not in seen]
                seen.update(dependents)
        return lifetime

    def _dependents(self, user: ir.Operation, value: ir.Value) -> list[ir.Value]:
        """The results of `user` that are valid only while the buffer behind `value` lives."""
        if user.name == "async.add_to_group":
            return [user.operands[1]]
        is_address = not rewrite.is_memref(value.type) and not _is_token(value)
        if is_address or user.name in _POINTERS:
            return list(user.results)
        if _is_token(value):
            return list(filter(_is_token, user.results))
        views = [result for result in user.results if rewrite.is_memref(result.type)]
        return [view for view in views if view not in self._owners] if views else []

    def _release(self, owner: ir.Value, lifetime: _Lifetime, block: ir.Block) -> None:
        """Move `owner` or free it, on every path through `block`."""
        located = [
            (outer, operand)
            for operand in lifetime.uses
            if (outer := rewrite.op_in(block, operand[0]))
        ]
        last = max((outer for outer, _ in located), key=self._order.__getitem__, default=None)
        final = sorted(
            (operand for outer, operand in located if outer == last),
            key=lambda operand: (self._order[operand[0]], operand[1]),
        )
        moves = [
            operand
            for operand in final
            if self._transfers.get(operand) is False
            and self._is_view(operand[0].operands[operand[1]], owner)
        ]
        if last is not None and moves:
            is_only_passed = all(op == last and (op, i) in self._transfers for op, i in final)
            if moves[0][0] == last and (is_only_passed or not len(last.regions)):
                self._transfers[moves[0]] = True
                return
            if last.name in _CONDITIONALS and all(len(region.blocks) for region in last.regions):
                for region in last.regions:
                    self._release(owner, lifetime, region.blocks[0])
                return
        self._frees.append((owner, lifetime, block, last))

    def _is_view(self, value: ir.Value, owner: ir.Value) -> bool:
        """Whether freeing `value` frees `owner`, whichever way control went."""
        pending, seen = [value], {owner}
        while pending:
            if (value := pending.pop()) in seen:
                continue
            seen.add(value)
            merge = self._merge_of.get(value)
            if merge is not None and not merge.owns:
                pending += [op.operands[index] for op, index in merge.operands]
            elif (source := rewrite.view_source(value)) is not None:
                pending.append(source)
            else:
                return False
        return True


def _free(owner: ir.Value, lifetime: _Lifetime, block: ir.Block, last: ir.Operation | None) -> None:
    origin = rewrite.defining_op(owner)
    if last is None and origin is not None and origin.block == block:
        last = origin
    if last is None:
        place = ir.InsertionPoint.at_block_begin(block)
    elif last == block.operations[-1].operation:
        place = ir.InsertionPoint(last)
    else:
        place = ir.InsertionPoint.after(last)
    with place, owner.location:
        for token in filter(_is_token, lifetime.values):  # its work may still be using the buffer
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
