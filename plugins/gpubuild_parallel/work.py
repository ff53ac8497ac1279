"""How a kernel says that it is yet to be mapped to threads.

Until then it is a launch of one thread, with a marker and then one linalg op or nest:

    builtin.unrealized_conversion_cast extents…, lengths…, team, parts, scratch…
        {gpubuild.unscheduled = {role, extents, lengths, shares, ordered?}}
    linalg.matmul {gpubuild.work} …

The marker's operands are arguments of the kernel, so that a `Shape` can name them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import field
from typing import Literal

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild.api.rewrite import Number
from gpubuild_parallel.builders import Values, ops_of
from gpubuild_parallel.markers import MARK, WORK

Role = Literal["whole", "parts", "total", "rows"]
"""A kernel does the whole op; or leaves a state for each part in scratch, if there are several
parts; or finishes from those states; or makes several passes over each row, as chains.py says."""

_CAST = "builtin.unrealized_conversion_cast"
_UNKNOWN = -1


@frozen
class Work:
    extents: list[Number]
    """Those of the parallel dimensions."""
    lengths: list[Number]
    """Those of the reduced dimensions."""
    team: Number = field(default_factory=lambda: Number(1))
    """The threads that share one part of one output: a power of two."""
    parts: Number = field(default_factory=lambda: Number(1))
    role: Role = "whole"
    scratch: Values = field(default_factory=list)
    is_ordered: bool = False
    """Whether each output's elements must be reduced one by one, with the ops that are written."""


@frozen
class Marked:
    marker: ir.Operation
    op: ir.Operation
    work: Work
    factors: Values
    """The arguments whose product is the number of threads."""


@contextmanager
def one_thread(name: str) -> Iterator[ir.Operation]:
    """Build the body of a launch."""
    launch = rewrite.create(
        "gpu.launch",
        [rewrite.constant(1)] * 6,
        regions=1,
        operandSegmentSizes=[0, *[1] * 6, 0, 0, 0, 0],
        module=ir.FlatSymbolRefAttr.get(name),
        function=ir.FlatSymbolRefAttr.get(name),
    )
    with ir.InsertionPoint(launch.regions[0].blocks.append(*[ir.IndexType.get()] * 12)):
        yield launch
        rewrite.create("gpu.terminator")


def notice(message: str) -> None:
    """Emit what tells the user, when the host gets here, that it takes a slower way."""
    never = rewrite.constant(0, ir.IntegerType.get_signless(1))
    op = rewrite.create("cf.assert", [never], msg=ir.StringAttr.get(message))
    op.attributes["gpubuild.notice"] = ir.UnitAttr.get()


def launch_unscheduled(name: str, op: ir.Operation, work: Work) -> ir.Operation:
    """Emit a launch that holds a copy of `op`."""
    sizes = [*work.extents, *work.lengths, work.team, work.parts]
    # Behind a cast, even a constant is passed to the kernel.
    passed = [rewrite.create(_CAST, [size.value], [ir.IndexType.get()]).result for size in sizes]
    about = {
        "role": ir.StringAttr.get(work.role),
        "extents": _known(work.extents),
        "lengths": _known(work.lengths),
        "shares": _known([work.team, work.parts]),
    }
    if work.is_ordered:
        about["ordered"] = ir.UnitAttr.get()
    with one_thread(name) as launch:
        marker = rewrite.create(_CAST, [*passed, *work.scratch], [ir.IndexType.get()])
        marker.attributes[MARK] = ir.DictAttr.get(about)
        op.clone(ir.InsertionPoint.current).attributes[WORK] = ir.UnitAttr.get()
    return launch


def find_marked(kernel: ir.Operation) -> Marked | None:
    """None for a kernel that was written by hand, or that another step has mapped."""
    markers = [op for op in rewrite.find(kernel, _CAST) if MARK in op.attributes]
    if not markers:
        return None
    (marker,) = markers
    about, operands = marker.attributes[MARK], iter(marker.operands)
    groups = [
        list(zip(about[key], operands, strict=False)) for key in ("extents", "lengths", "shares")
    ]
    extents, lengths, (team, parts) = (
        [Number(value if known == _UNKNOWN else known) for known, value in group]
        for group in groups
    )
    work = Work(
        extents, lengths, team, parts, about["role"].value, list(operands), "ordered" in about
    )
    factors = groups[0] + groups[2][: 1 if work.role == "total" else 2]
    (op,) = (op for op in ops_of(marker.block) if WORK in op.attributes)
    return Marked(marker, op, work, [value for _, value in factors])


def _known(sizes: Sequence[Number]) -> ir.Attribute:
    return ir.DenseI64ArrayAttr.get([_UNKNOWN if s.known is None else s.known for s in sizes])
