"""Paths: which iteration of each loop, and which chain of calls, a thread is in.

The threads of the cpu device run one after another. Lanes that reach an instruction by the same
path are those that a GPU would have run it for together, however they diverged on the way.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_cpu.routines import Routines, number
from gpubuild_cpu.types import flat_pointer, integer

_BEGIN = "%path = call i64 @gb_cpu_path()\nstore i64 %path, ptr %a\nret void"
_STEP = "%old = load i64, ptr %a\n%new = call i64 @gb_cpu_step(i64 %old, i64 %b)\n"


class Paths:
    """Keeps a variable up to date with the path of one function, and one for each of its loops."""

    def __init__(self, function: ir.Operation, routines: Routines) -> None:
        self._routines = routines
        blocks = list(function.regions[0].blocks)
        successors = {block: list(_last(block).successors) for block in blocks}
        loops = _loops(blocks[0], successors)
        with rewrite.before(_first(blocks[0])):
            outermost, variables = self._variable(), {header: self._variable() for header in loops}
        self._variables = dict.fromkeys(blocks, outermost)
        for header, body in sorted(loops.items(), key=lambda loop: -len(loop[1])):
            around, own = self._variables[header], variables[header]
            self._variables.update(dict.fromkeys(body, own))
            for block in blocks:
                if block not in body and header in successors[block]:
                    with rewrite.before(_last(block)):
                        self._advance(around, own)
            with rewrite.before(_first(header)):
                self._advance(own, own)

    def of(self, op: ir.Operation) -> ir.Value:
        """At the insertion point, a number for this run of `op`."""
        operands = [self._variables[op.block], number(self._routines.next_site(), 64)]
        return self._routines.call(_STEP + "ret i64 %new", operands, [integer(64)])[0]

    def _variable(self) -> ir.Value:
        attributes = {"elem_type": ir.TypeAttr.get(integer(64))}
        made = ir.Operation.create("llvm.alloca", [flat_pointer()], [number(1)], attributes)
        self._routines.call(_BEGIN, [made.result])
        return made.result

    def _advance(self, source: ir.Value, target: ir.Value) -> None:
        operands = [source, number(self._routines.next_site(), 64), target]
        self._routines.call(_STEP + "store i64 %new, ptr %c\nret void", operands)


def _first(block: ir.Block) -> ir.Operation:
    return block.operations[0].operation


def _last(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def _loops(
    entry: ir.Block, successors: dict[ir.Block, list[ir.Block]]
) -> dict[ir.Block, set[ir.Block]]:
    """The blocks of each loop, by its header."""
    predecessors: dict[ir.Block, list[ir.Block]] = {block: [] for block in successors}
    order, open_blocks = {entry: 0}, {entry: iter(successors[entry])}
    back_edges = []
    while open_blocks:
        block = next(reversed(open_blocks))
        if (following := next(open_blocks[block], None)) is None:
            del open_blocks[block]
            continue
        predecessors[following].append(block)
        if following in open_blocks:
            back_edges.append((block, following))
        elif following not in order:
            order[following] = len(order)
            open_blocks[following] = iter(successors[following])
    loops: dict[ir.Block, set[ir.Block]] = {}
    for latch, header in back_edges:
        body, pending = loops.setdefault(header, {header}), [latch]
        while pending:
            if (block := pending.pop()) not in body and order[block] > order[header]:
                body.add(block)
                pending += predecessors[block]
    return loops
