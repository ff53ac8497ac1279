"""Which lanes of a subgroup reach an op together.

Hardware can tell which lanes happen to be in step, but not which ones the program means. So the
lanes vote at each branch and loop on the way to the op.
"""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild.api.rewrite import compare, compute, constant
from gpubuild_lower.subgroups import lanes
from gpubuild_lower.values import integer

_TO_SCF = (
    ("convert-linalg-to-loops", "linalg."),
    ("scf-forall-to-for", "scf.forall"),
    ("lower-affine", "affine."),
)


def is_kernel(function: ir.Operation) -> bool:
    return any(key in function.attributes for key in ("gpu.kernel", "kernel", "nvvm.kernel"))


def known_threads(function: ir.Operation) -> int | None:
    keys = [k for k in ("known_block_size", "gpu.known_block_size") if k in function.attributes]
    return math.prod(function.attributes[keys[0]]) if keys else None


def is_uniform(op: ir.Operation) -> bool:
    """Whether every thread is promised to reach it, or plainly does."""
    function = rewrite.function_of(op)
    at_top = is_kernel(function) and op.block == function.regions[0].blocks[0]
    return at_top or "uniform" in op.attributes


def structure(module: ir.Operation) -> None:
    """Leave `scf` as the only control flow."""
    present = rewrite.op_names(module)
    if passes := [name for name, trigger in _TO_SCF if trigger in present]:
        rewrite.run_passes(module.parent, *passes)
    for function in rewrite.symbols_in(module).values():
        if function.name in ("gpu.func", "func.func") and len(function.regions[0].blocks) > 1:
            _lift_branches(function)


def _lift_branches(function: ir.Operation) -> None:
    """The pass skips a `gpu.func`, so the body moves to a `func.func` meanwhile."""

    def move(source: ir.Operation, destination: ir.Operation) -> None:
        for block in list(source.regions[0].blocks):
            block.append_to(destination.regions[0])
        for op in rewrite.find(destination, source.name.replace(".func", ".return")):
            with rewrite.before(op):
                rewrite.create(destination.name.replace(".func", ".return"), list(op.operands))
            op.erase()

    inputs = [argument.type for argument in function.regions[0].blocks[0].arguments]
    type = ir.FunctionType.get(inputs, function.attributes["function_type"].value.results)
    with rewrite.before(function):
        stand_in = rewrite.create(
            "func.func", regions=1, sym_name='"gpubuild.body"', function_type=ir.TypeAttr.get(type)
        )
    move(function, stand_in)
    rewrite.run_passes(stand_in, "lift-cf-to-scf")
    move(stand_in, function)
    stand_in.erase()


class ActiveLanes:
    """Each method gives a mask, with a bit for each lane."""

    def __init__(self, module: ir.Operation, size: int) -> None:
        self._module, self._size = module, size
        self._known: dict[ir.Block, ir.Value] = {}

    def existing(self, op: ir.Operation) -> ir.Value:
        """All of a subgroup's lanes, but for the last one in a block, which may have fewer."""
        with rewrite.before(op):
            return self._existing(rewrite.function_of(op))

    def _existing(self, function: ir.Operation) -> ir.Value:
        size = self._size
        if (known_threads(function) or 1) % size == 0:
            return constant(-1, integer(size))
        earlier = compute("muli", lanes.subgroup_id(size), size)
        left = compute("subi", lanes.thread_count(), earlier)
        return lanes.first_lanes(compute("minui", left, size), size)

    def reaching(self, op: ir.Operation) -> ir.Value:
        """The lanes that reach `op` together."""
        block, owner = op.block, op.parent
        if block in self._known:
            return self._known[block]
        if block != block.region.blocks[0]:
            help = "write the branches with `scf`, or mark the reduction `uniform`"
            raise BuildError("cannot tell which lanes reach this op together", at=op, help=help)
        if owner.parent == self._module:
            self._enter_function(owner, op)
        else:
            outer = self.reaching(owner)
            with rewrite.before(owner):
                self._enter_regions(owner, outer)
        return self._known[block]

    def _enter_function(self, function: ir.Operation, op: ir.Operation) -> None:
        entry, name = function.regions[0].blocks[0], rewrite.symbol_name(function)
        if is_kernel(function):
            with ir.InsertionPoint.at_block_begin(entry), op.location:
                self._known[entry] = self._existing(function)
            return
        calls = rewrite.symbols_used(self._module).get(name, [])
        if function.name != "func.func" or any(call.name != "func.call" for call in calls):
            help = "call it directly, or mark the reduction `uniform`"
            raise BuildError(f"cannot tell which lanes call {name} together", at=op, help=help)
        (self._known[entry],) = rewrite.add_arguments(function, [integer(self._size)])
        for call in calls:
            operands = [*call.operands, self.reaching(call)]
            with rewrite.before(call):
                types, callee = [result.type for result in call.results], call.attributes["callee"]
                new = rewrite.create("func.call", operands, types, callee=callee)
            rewrite.replace_op(call, new.results)

    def _enter_regions(self, op: ir.Operation, outer: ir.Value) -> None:
        blocks = [region.blocks[0] for region in op.regions if len(region.blocks)]
        if op.name == "scf.if":
            taken = lanes.ballot(outer, op.operands[0])
            self._known.update(zip(blocks, (taken, compute("xori", outer, taken)), strict=False))
        elif op.name == "scf.index_switch":
            for block, case in zip(blocks[1:], op.attributes["cases"], strict=True):
                self._known[block] = lanes.ballot(outer, compare("eq", op.operands[0], case))
                outer = compute("xori", outer, self._known[block])
            self._known[blocks[0]] = outer
        elif op.name == "scf.for":
            start, end, step = list(op.operands)[:3]
            test = "ult" if "unsignedCmp" in op.attributes else "slt"
            slot = self._carry(op, lanes.ballot(outer, compare(test, start, end)), blocks)
            with ir.InsertionPoint.at_block_terminator(blocks[0]):
                again = compare(test, compute("addi", blocks[0].arguments[0], step), end)
                rewrite.create("memref.store", [lanes.ballot(self._known[blocks[0]], again), slot])
        elif op.name == "scf.while":
            slot = self._carry(op, outer, blocks)
            with ir.InsertionPoint.at_block_terminator(blocks[0]) as place:
                again = place.ref_operation.operands[0]
                rewrite.create("memref.store", [lanes.ballot(self._known[blocks[0]], again), slot])
        elif op.name in ("scf.execute_region", "memref.alloca_scope"):
            self._known[blocks[0]] = outer
        else:
            help = "use `scf.for`, or mark the reduction `uniform`"
            raise BuildError(f"cannot tell which lanes run `{op.name}` together", at=op, help=help)

    def _carry(self, loop: ir.Operation, first: ir.Value, blocks: list[ir.Block]) -> ir.Value:
        """A variable for the lanes that are still in a loop. LLVM keeps it in a register."""
        with ir.InsertionPoint.at_block_begin(rewrite.function_of(loop).regions[0].blocks[0]):
            slot = rewrite.allocate("memref.alloca", ir.MemRefType.get([], first.type))
        rewrite.create("memref.store", [first, slot])
        for block in blocks:
            with ir.InsertionPoint.at_block_begin(block):
                self._known[block] = rewrite.create("memref.load", [slot], [first.type]).result
        return slot
