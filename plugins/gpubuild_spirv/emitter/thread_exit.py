"""A thread that ends at a failed assertion while the rest of its block has barriers to pass.

SPIR-V has no barrier that a returned thread is excused from. So such a thread only sets a flag,
skips all that it would do alone, and comes to each barrier. It cannot tell where a branch or a loop
with barriers goes, so the block votes there, and returns as a whole if any thread has ended.
"""

from __future__ import annotations

from collections.abc import Iterator

from gpubuild.api.kernel import BALLOT, END_THREAD, READ_LANE
from gpubuild_spirv.builder.binary import Op
from gpubuild_spirv.builder.layouts import Unsupported
from gpubuild_spirv.builder.scalars import Code, Scalar
from gpubuild_spirv.emitter.dataflow import Body, Dataflow, Node, callee_of
from gpubuild_spirv.emitter.subgroups import Subgroups


class ThreadExits:
    def __init__(self, code: Code, flow: Dataflow, subgroups: Subgroups) -> None:
        self._code, self._subgroups = code, subgroups
        self._collective: set[Node] = set()
        """The ops that the whole block takes part in, and those around them."""
        self._deferred: set[Node] = set()
        """The exits that a collective op may follow, and the ops around them."""
        self._skipped: set[Node] = set()
        self._votes: set[Node] = set()
        for node in flow.nodes:
            if _is_collective(node) or not self._collective.isdisjoint(_children(node)):
                self._collective.add(node)
        if not self._find_deferred(flow.body, is_awaited=False):
            return
        self._plan(flow.body, has_ended=False)
        self._order = {node: at for at, node in enumerate(flow.nodes)}
        self._last_use = {v: at for at, node in enumerate(flow.nodes) for v in node.operands}
        self._flag = code.variable(code.module.scalar("i1"), code.number(1, "i1").id)

    def _find_deferred(self, body: Body, is_awaited: bool) -> bool:
        for node in reversed(body.nodes):
            repeats = node.name == "scf.while" and node in self._collective
            inner = [self._find_deferred(region, is_awaited or repeats) for region in node.regions]
            if any(inner) or (is_awaited and callee_of(node) == END_THREAD):
                self._deferred.add(node)
            is_awaited |= node in self._collective
        return not self._deferred.isdisjoint(body.nodes)

    def _plan(self, body: Body, has_ended: bool) -> bool:
        """Takes and gives whether any thread that comes here may have ended."""
        for node in body.nodes[:-1]:
            is_collective = node in self._collective
            if has_ended and not is_collective:
                self._skipped.add(node)
            elif has_ended and node.regions:
                self._votes.add(node)
                has_ended = False
            if node.name == "scf.while":
                test, step = node.regions
                within = self._plan(test, self._plan(step, False))
                if within and is_collective:
                    self._votes.add(test.nodes[-1])
                has_ended |= within and not is_collective
            elif node.regions:
                has_ended |= sum(self._plan(region, False) for region in node.regions) > 0
            else:
                has_ended |= node in self._deferred
        return has_ended

    def runs(self, nodes: list[Node]) -> Iterator[tuple[list[Node], list[int] | None]]:
        """The ops in order. A run that ended threads skip comes with the values that leave it."""
        run: list[Node] = []
        for node, following in zip(nodes, [*nodes[1:], None], strict=False):
            run.append(node)
            if node not in self._skipped:
                yield run, None
            elif node in self._deferred or following not in self._skipped:
                values, end = (v for each in run for v in each.results), self._order[node]
                yield run, [value for value in values if self._last_use.get(value, 0) > end]
            else:
                continue
            run = []

    def is_running(self) -> Scalar:
        return self._code.compute(Op.Load, "i1", self._flag)

    def continues(self, loop: Node, condition: Scalar) -> Scalar:
        return condition & self.is_running() if loop in self._deferred else condition

    def end(self, node: Node) -> None:
        if node in self._deferred:
            self._code.body.add(Op.Store, self._flag, self._code.number(0, "i1").id)
        else:
            self._code.end_thread()

    def vote_before(self, node: Node) -> None:
        if node not in self._votes:
            return
        if not node.is_uniform:
            what = "a branch with barriers, after an assertion and under a condition that varies,"
            raise Unsupported(
                what, "put a gpu.barrier before it, to say that all threads come here"
            )
        self._code.branch(self._subgroups.any_in_block(~self.is_running()), self._code.end_thread)


def _children(node: Node) -> Iterator[Node]:
    return (child for region in node.regions for child in region.nodes)


def _is_collective(node: Node) -> bool:
    """An exchange that the whole block reaches may go through memory, between barriers."""
    is_exchange = node.name == "gpu.shuffle" or callee_of(node) in (BALLOT, READ_LANE)
    return node.name == "gpu.barrier" or (is_exchange and node.is_uniform)
