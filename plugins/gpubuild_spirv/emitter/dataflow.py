"""A kernel as a plain tree, and a points-to and uniformity analysis of its values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlir import ir

DEVICE = "device memory"
_VARYING = "varies within a block"
_PER_THREAD = ("gpu.thread_id", "gpu.global_id", "gpu.lane_id", "gpu.shuffle", "llvm.call")
_READS = ("llvm.load", "llvm.atomicrmw", "llvm.cmpxchg", "llvm.intr.masked.")


@dataclass(eq=False, slots=True)
class Node:
    """An op. Values are numbers, because the bindings are slow to ask again and again."""

    name: str
    op: ir.Operation
    operands: list[int]
    results: list[int]
    regions: list[Body]
    is_uniform: bool = True
    """Whether all threads of a block reach it together."""


@dataclass(slots=True)
class Body:
    arguments: list[int]
    nodes: list[Node]


def callee_of(node: Node) -> str | None:
    """None for an indirect call, and for any other op."""
    is_direct = node.name == "llvm.call" and "callee" in node.op.attributes
    return str(node.op.attributes["callee"].value) if is_direct else None


def _has_barrier(body: Body) -> bool:
    """A barrier is a promise that every thread gets there."""
    return any(node.name == "gpu.barrier" for node in body.nodes)


class Dataflow:
    """Which memory each value may point into, and where the threads of a block may diverge.

    An *origin* is `DEVICE`, or the name of a variable: a global's, or one made up for an alloca.
    """

    def __init__(self, function: ir.Operation) -> None:
        self.types: list[str] = []
        self.nodes: list[Node] = []
        self.variables: dict[Node, str] = {}
        self._numbers: dict[ir.Value, int] = {}
        self._texts: dict[ir.Type, str] = {}
        self.body = self._read(function.regions[0].blocks[0])
        self._facts = [frozenset[str]()] * len(self.types)
        self._stored = frozenset[str]()
        self._private = {name for node, name in self.variables.items() if "alloca" in node.name}
        self._changed = True
        self._add_facts(
            [a for a in self.body.arguments if "ptr" in self.types[a]], frozenset([DEVICE])
        )
        while self._changed:
            self._changed = False
            self._visit(self.body, is_uniform=True)

    def origins(self, value: int) -> list[str]:
        return sorted(self._facts[value] - {_VARYING}) or [DEVICE]

    def _number(self, value: ir.Value) -> int:
        if (type := value.type) not in self._texts:
            self._texts[type] = str(type)
        self._numbers[value] = len(self.types)
        self.types.append(self._texts[type])
        return len(self.types) - 1

    def _read(self, block: ir.Block) -> Body:
        body = Body([self._number(value) for value in block.arguments], [])
        for view in block.operations:
            op = view.operation
            regions = [self._read(region.blocks[0]) for region in op.regions if len(region.blocks)]
            operands = [self._numbers[value] for value in op.operands]
            node = Node(op.name, op, operands, list(map(self._number, op.results)), regions)
            if node.name == "llvm.mlir.addressof":
                self.variables[node] = "@" + op.attributes["global_name"].value
            elif node.name == "llvm.alloca":
                self.variables[node] = f"%{node.results[0]}"
            body.nodes.append(node)
            self.nodes.append(node)
        return body

    def _add_facts(self, values: Sequence[int], facts: frozenset[str]) -> None:
        for value in values:
            if not facts <= self._facts[value]:
                self._facts[value] |= facts
                self._changed = True

    def _propagate(self, sources: Sequence[int], targets: Sequence[int]) -> None:
        for source, target in zip(sources, targets, strict=False):
            self._add_facts([target], self._facts[source])

    def _visit(self, body: Body, is_uniform: bool) -> None:
        is_uniform |= _has_barrier(body)
        for node in body.nodes:
            node.is_uniform = is_uniform
            if node.regions:
                self._visit_regions(node)
                continue
            facts = frozenset[str]().union(*(self._facts[value] for value in node.operands))
            if node.name == "llvm.store" and "ptr" in self.types[node.operands[0]]:
                stored = self._stored.union(self.origins(node.operands[0]))
                self._changed, self._stored = self._changed or stored != self._stored, stored
            elif node in self.variables:
                facts = frozenset([self.variables[node]])
            elif node.name.startswith(_READS) and node.results:
                varies = node.name != "llvm.load" or _VARYING in facts or facts & self._private
                facts = self._stored if "ptr" in self.types[node.results[0]] else frozenset()
                facts |= {_VARYING} if varies else set()
            elif node.name in _PER_THREAD:
                facts = frozenset([_VARYING])
            elif node.name == "llvm.icmp":
                facts &= {_VARYING}
            elif node.name == "llvm.inttoptr" and facts <= {_VARYING}:
                facts |= {DEVICE}
            self._add_facts(node.results, facts)

    def _visit_regions(self, node: Node) -> None:
        condition: int | None
        ends = [region.nodes[-1].operands for region in node.regions]
        if node.name == "scf.while":
            (condition, *passed), (first, second) = ends[0], node.regions
            self._propagate(node.operands, first.arguments)
            self._propagate(ends[1], first.arguments)
            self._propagate(passed, second.arguments)
            ends = [passed]
        else:
            condition = node.operands[0] if node.operands else None
        diverges = condition is None or _VARYING in self._facts[condition]
        diverges &= not (node.name == "scf.if" and any(map(_has_barrier, node.regions)))
        for region in node.regions:
            self._visit(region, node.is_uniform and not diverges)
        for end in ends:
            self._propagate(end, node.results)
        if diverges:
            self._add_facts(node.results, frozenset([_VARYING]))
