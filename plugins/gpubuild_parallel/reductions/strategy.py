"""The reduction strategy: the threads that share an output, and the splits across blocks.

The host decides, at run time if a size is dynamic.
"""

from __future__ import annotations

import math
from dataclasses import replace

from gpubuild.api.kernel import Nest, Work
from gpubuild.api.rewrite import Number, product
from gpubuild_parallel import buffers
from gpubuild_parallel.indices import both, choose
from gpubuild_parallel.reductions.recognition import Reduction
from gpubuild_parallel.strides import Strides

_FULL = 1 << 17  # threads that keep a large GPU busy
_LARGEST_GROUP = 256
_SMALL_GROUP = 32  # enough to read whole cache lines, and it needs no barrier
_HELD = 16  # elements of a row that a thread keeps: four vectors of four
_FEW = 1024  # outputs, below which a thread each is worse than scattered reads
_SHORT = 8  # elements in a row, below which neighbouring outputs are close enough
_LONG = 256  # elements, below which a second launch costs more than it saves


def choose_strategy(nest: Nest, reduction: Reduction, has_reuse: bool) -> list[Work]:
    """Emit the choice, and return the launches. The second is only for more than one split.

    An op `has_reuse` if outputs share their inputs, as in a matmul. It is not split here:
    a schedule that tiles knows better when to.
    """
    whole = Work(nest.extents, nest.lengths)
    outputs, length = product(whole.extents), product(whole.lengths)
    fewest = math.prod(extent.known or 1 for extent in whole.extents)
    if _runs_along_memory(nest):
        most = choose(outputs.below(_FULL // _SMALL_GROUP), _LARGEST_GROUP, _SMALL_GROUP)
        group_size = _power_of_two(length // 4, most)
    elif has_reuse:
        group_size = _size_if_idle(outputs, length, _LONG) if fewest < _FEW else Number(1)
    else:
        group_size = Number(1)
    whole = replace(whole, group_size=group_size)
    if has_reuse or length.below(_LONG) is True or 2 * fewest * (group_size.known or 1) > _FULL:
        return [whole]
    splits = (length // (group_size * 16)).at_most(
        Number(_FULL) // (outputs * group_size).at_least(1)
    )
    splits = choose(length.below(_LONG), 1, splits.at_least(1))
    if splits.known == 1:
        return [whole]
    size = choose(splits.equals(1), 0, splits * outputs)
    scratch = [buffers.allocate([size], type) for type in reduction.types]
    first = replace(whole, splits=splits, role="parts", scratch=scratch)
    return [first, replace(first, group_size=_size_if_idle(outputs, splits, 32), role="total")]


def row_group_size(length: Number) -> Number:
    """The fewest threads whose registers hold a row, but enough to read whole cache lines."""
    holding = _power_of_two((length - 1).at_least(0) // _HELD * 2, _LARGEST_GROUP)
    return holding.at_least(_power_of_two(length // 4, 8))


def _runs_along_memory(nest: Nest) -> bool:
    """Whether the elements of one output lie closer together than those of two outputs."""
    strides = Strides(nest)
    outputs = zip(nest.parallel, nest.extents, strict=True)
    across = [strides.cost(variable) for variable, size in outputs if size.known != 1]
    reduced = zip(nest.reduced, nest.lengths, strict=True)
    along = [strides.cost(v) for v, size in reduced if size.below(_SHORT) is not True]
    return not across or min(along, default=math.inf) < min(across)


def _size_if_idle(outputs: Number, length: Number, long: int) -> Number:
    """A group only where a thread for each output would leave the device idle."""
    is_idle = both(outputs.below(_FEW), Number(long - 1).below(length))
    return (
        Number(1)
        if is_idle is False
        else choose(is_idle, _power_of_two(length // 4, _LARGEST_GROUP), 1)
    )


def _power_of_two(wanted: Number, most: Number | int) -> Number:
    """The greatest power of two that is no more than either, and at least 1."""
    if wanted.below(_SMALL_GROUP + 1) is True:
        most = _SMALL_GROUP
    bits = wanted.at_least(1).at_most(most)
    for shift in (1, 2, 4, 8):
        bits |= bits // (1 << shift)
    return bits - bits // 2
