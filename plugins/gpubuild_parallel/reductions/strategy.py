"""How many threads share a reduction. The host decides, at run time if a size is dynamic."""

from __future__ import annotations

import math
from dataclasses import replace

from gpubuild.api.kernel import Nest, Work
from gpubuild.api.rewrite import Number
from gpubuild_parallel import buffers
from gpubuild_parallel.indices import both, choose, product
from gpubuild_parallel.reductions.recognition import Reduction
from gpubuild_parallel.strides import Strides

_FULL = 1 << 17  # threads that keep a large GPU busy
_LARGEST_TEAM = 256
_SMALL_TEAM = 32  # enough to read whole cache lines, and it needs no barrier
_HELD = 16  # elements of a row that a thread keeps: four packs of four
_FEW = 1024  # outputs, below which a thread each is worse than scattered reads
_SHORT = 8  # elements in a row, below which neighbouring outputs are close enough
_LONG = 256  # elements, below which a second launch costs more than it saves


def share(nest: Nest, reduction: Reduction, has_reuse: bool) -> list[Work]:
    """Emit the choice, and return the launches. The second is only for more than one part.

    An op `has_reuse` if outputs share their inputs, as in a matrix product. It is never split, so
    that one kernel holds it for a schedule that tiles.
    """
    whole = Work(nest.extents, nest.lengths)
    outputs, length = product(whole.extents), product(whole.lengths)
    fewest = math.prod(extent.known or 1 for extent in whole.extents)
    if _runs_along_memory(nest):
        most = choose(outputs.below(_FULL // _SMALL_TEAM), _LARGEST_TEAM, _SMALL_TEAM)
        team = _team(length // 4, most)
    elif has_reuse:
        team = _spare_team(outputs, length, _LONG) if fewest < _FEW else Number(1)
    else:
        team = Number(1)
    whole = replace(whole, group_size=team)
    if has_reuse or length.below(_LONG) is True or 2 * fewest * (team.known or 1) > _FULL:
        return [whole]
    parts = (length // (team * 16)).at_most(Number(_FULL) // (outputs * team).at_least(1))
    parts = choose(length.below(_LONG), 1, parts.at_least(1))
    if parts.known == 1:
        return [whole]
    size = choose(parts.equals(1), 0, parts * outputs)
    scratch = [buffers.allocate([size], type) for type in reduction.types]
    first = replace(whole, splits=parts, role="parts", scratch=scratch)
    return [first, replace(first, group_size=_spare_team(outputs, parts, 32), role="total")]


def row_team(length: Number) -> Number:
    """The fewest threads whose registers hold a row, but enough to read whole cache lines."""
    holding = _team((length - 1).at_least(0) // _HELD * 2, _LARGEST_TEAM)
    return holding.at_least(_team(length // 4, 8))


def _runs_along_memory(nest: Nest) -> bool:
    """Whether the elements of one output lie closer together than those of two outputs."""
    strides = Strides(nest)
    outputs = zip(nest.parallel, nest.extents, strict=True)
    across = [strides.cost(variable) for variable, size in outputs if size.known != 1]
    reduced = zip(nest.reduced, nest.lengths, strict=True)
    along = [strides.cost(v) for v, size in reduced if size.below(_SHORT) is not True]
    return not across or min(along, default=math.inf) < min(across)


def _spare_team(outputs: Number, length: Number, long: int) -> Number:
    """A team only where a thread for each output would leave the device idle."""
    is_idle = both(outputs.below(_FEW), Number(long - 1).below(length))
    return Number(1) if is_idle is False else choose(is_idle, _team(length // 4, _LARGEST_TEAM), 1)


def _team(wanted: Number, most: Number | int) -> Number:
    """The greatest power of two that is no more than either, and at least 1."""
    if wanted.below(_SMALL_TEAM + 1) is True:
        most = _SMALL_TEAM
    bits = wanted.at_least(1).at_most(most)
    for shift in (1, 2, 4, 8):
        bits |= bits // (1 << shift)
    return bits - bits // 2
