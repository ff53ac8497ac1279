"""Scalar promotion: an element that a loop uses as a variable, as in `s[0] += a[i]`, is carried."""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.analysis import Access, Effects, overlaps_itself
from gpubuild.api.kernel import Nest
from gpubuild.api.rewrite import Flag, Number, branch, is_inside, move_here, select, when
from gpubuild_parallel.builders import Values, load, store
from gpubuild_parallel.indices import both, negated, size_of

_STORES = ("memref.store", "affine.store")
_ACCESSES = ("memref.load", "affine.load", *_STORES)
_FREE = ("arith.constant", "arith.index_cast", "arith.index_castui")


def privatize_scalars(root: ir.Operation) -> None:
    """Give each iteration its own copy of a one-element buffer that it writes before it reads."""
    for memref in dict.fromkeys(op.operands[1] for op in rewrite.find(root, *_STORES)):
        producer = rewrite.defining_op(memref)
        if producer is None or producer.name not in ("memref.alloc", "memref.alloca"):
            continue
        if is_inside(memref, root) or any(size != 1 for size in memref.type.shape):
            continue
        others = [op for op in rewrite.users(memref) if root not in rewrite.ancestors(op)]
        uses = [op for op in rewrite.find(root) if memref in list(op.operands)]
        first = uses[0]
        if (
            all(op.name == "memref.dealloc" or _goes_to(op, memref, _STORES) for op in others)
            and all(_goes_to(op, memref) for op in uses)
            and first.name in _STORES
            and all(rewrite.op_in(first.block, op) is not None for op in uses)
        ):
            with rewrite.before(first):
                own = rewrite.allocate("memref.alloca", memref.type)
            for op in uses:
                op.replace_uses_of_with(memref, own)


def _goes_to(op: ir.Operation, memref: ir.Value, names: Sequence[str] = _ACCESSES) -> bool:
    return op.name in names and op.operands[op.name in _STORES] == memref


@frozen
class _Scalar:
    memref: ir.Value
    constants: tuple[int | None, ...]
    """Its subscripts, with None for each of `values`."""
    values: tuple[ir.Value, ...]

    @classmethod
    def of(cls, op: ir.Operation) -> _Scalar:
        memref, *given = list(op.operands)[op.name in _STORES :]
        values = tuple(value for value in given if rewrite.constant_of(value) is None)
        return cls(memref, tuple(map(rewrite.constant_of, given)), values)

    @property
    def at(self) -> list[Number]:
        values = iter(self.values)
        return [Number(next(values) if n is None else n) for n in self.constants]


def promote_scalars(loop: ir.Operation, effects: Effects) -> tuple[ir.Operation, Flag] | None:
    """Replace an `scf.for` by one that carries its scalars as values, if it has any.

    The result has one iteration, which loads the scalars, runs that loop, and stores them. It comes
    with a test for a scalar that does not exist, which the loop may name if it never gets there.
    """
    if not (scalars := _scalars_of(loop, loop, effects)):
        return None
    carried = list(dict.fromkeys(scalars.values()))
    with rewrite.before(loop):
        exist: Flag = True
        for scalar in carried:
            for axis, at in enumerate(scalar.at):
                exist = both(
                    exist, both(Number(-1).below(at), at.below(size_of(scalar.memref, axis)))
                )
        is_missing = negated(exist)
        with Nest.create([]) as nest:
            initial = {scalar: load(scalar.memref, scalar.at) for scalar in carried}
            for scalar, value in _Promoter(scalars).rebuild(loop, initial).items():
                store(value, scalar.memref, scalar.at)
    return nest.root, is_missing


def promote_in_place(loop: ir.Operation, root: ir.Operation, effects: Effects) -> bool:
    """The same for an inner loop, if it writes one scalar in every iteration and nothing else."""
    scalars = _scalars_of(loop, root, effects)
    stores = [access.op for access in effects.accesses(loop) if access.writes]
    if len(stores) != 1 or stores[0] not in scalars or stores[0].parent != loop:
        return False
    scalar, ops = scalars[stores[0]], rewrite.body_ops(loop.block)
    if set(scalars.values()) != {scalar}:
        return False
    place = ops.index(loop)
    start = next((op for op in reversed(ops[:place]) if effects.accesses(op)), None)
    with rewrite.before(ops[place + 1]):
        runs: Flag = True
        if start is not None and start.name == "memref.store" and _Scalar.of(start) == scalar:
            initial = start.operands[0]
            start.erase()
        else:
            runs = Number(loop.operands[0]).below(Number(loop.operands[1]))
            type = scalar.memref.type.element_type
            (initial,) = branch(
                runs,
                [type],
                lambda: [load(scalar.memref, scalar.at)],
                lambda: [rewrite.create("ub.poison", (), [type]).result],
            )
        final = _Promoter(scalars).rebuild(loop, {scalar: initial})[scalar]
        with when(runs):
            store(final, scalar.memref, scalar.at)
    return True


def _scalars_of(
    loop: ir.Operation, root: ir.Operation, effects: Effects
) -> dict[ir.Operation, _Scalar]:
    """The scalar of each access that goes to one. The buffers from outside `root` must be apart."""
    buffers: dict[ir.Value | None, list[Access]] = {}
    for access in effects.accesses(loop):
        if not access.is_local_to(loop):
            buffers.setdefault(access.base_in(root), []).append(access)
    scalars: dict[ir.Operation, _Scalar] = {}
    for base, accesses in () if len(loop.results) or None in buffers else buffers.items():
        if any(access.writes for access in accesses) and not overlaps_itself(base):
            scalars |= _scalars_in(base, accesses, loop)
    return scalars


def _scalars_in(
    base: ir.Value, accesses: Sequence[Access], loop: ir.Operation
) -> dict[ir.Operation, _Scalar]:
    """Those of one buffer; none unless every access goes to one, and no two may be the same."""
    found = {}
    for access in accesses:
        around = list(rewrite.ancestors(access.op))
        if not _goes_to(access.op, base) or any(
            op.name not in ("scf.for", "scf.if") for op in around[: around.index(loop)]
        ):
            return {}
        found[access.op] = _Scalar.of(access.op)
    scalars = set(found.values())
    values = [value for scalar in scalars for value in scalar.values]
    is_fixed = not values or (len(scalars) == 1 and not any(is_inside(v, loop) for v in values))
    return found if is_fixed else {}


_State = dict[_Scalar, ir.Value]


def _as_selects(choice: ir.Operation) -> Values:
    """The results of an `scf.if`, without it if it only chooses, as reductions are spelled."""
    yes, no = (rewrite.body_ops(region.blocks[0]) for region in choice.regions)
    if any(op.name not in _FREE for op in yes[:-1] + no[:-1]):
        return list(choice.results)
    move_here(yes[:-1] + no[:-1])
    pairs = zip(yes[-1].operands, no[-1].operands, strict=True)
    values = [select(choice.operands[0], one, other) for one, other in pairs]
    choice.erase()
    return values


class _Promoter:
    def __init__(self, scalars: dict[ir.Operation, _Scalar]) -> None:
        self._scalars = dict(scalars)

    def rebuild(self, op: ir.Operation, state: _State) -> _State:
        """Emit an `scf.for` or `scf.if` in place of `op`, with a further result for each scalar."""
        inner = (self._scalars[each] for each in rewrite.find(op) if each in self._scalars)
        scalars = list(dict.fromkeys(inner))
        before, is_loop = [state[scalar] for scalar in scalars], op.name == "scf.for"
        types = [value.type for value in before]
        operands = [*op.operands, *(before if is_loop else ())]
        new = rewrite.create(
            op.name, operands, [*op.results.types, *types], regions=len(op.regions)
        )
        for name in op.attributes:
            new.attributes[name] = op.attributes[name]
        for old, region in zip(op.regions, new.regions, strict=True):
            if len(old.blocks):
                old.blocks[0].append_to(region)
            else:
                with ir.InsertionPoint(region.blocks.append()):
                    rewrite.create("scf.yield")
            block = region.blocks[0]
            entry = [block.add_argument(t, op.location) for t in types] if is_loop else before
            self._run(block, dict(zip(scalars, entry, strict=True)))
        results = list(new.results) if is_loop else _as_selects(new)
        kept = len(op.results)
        rewrite.replace_op(op, results[:kept])
        return state | dict(zip(scalars, results[kept:], strict=True))

    def _run(self, block: ir.Block, state: _State) -> None:
        *ops, end = rewrite.body_ops(block)
        for op in ops:
            if (scalar := self._scalars.pop(op, None)) is None:
                if any(each in self._scalars for each in rewrite.find(op)):
                    with rewrite.before(op):
                        state = self.rebuild(op, state)
            elif op.name in _STORES:
                state[scalar] = op.operands[0]
                op.erase()
            else:
                rewrite.replace_op(op, [state[scalar]])
        with rewrite.before(end):
            rewrite.create("scf.yield", [*end.operands, *state.values()])
        end.erase()
