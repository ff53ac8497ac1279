"""When the code for the oldest target serves its family, so that adding a chip lowers nothing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from gpubuild.model.kernels import Kernel, dynamic_shared_of
from gpubuild.model.targets import Limits, Target


def families_of(targets: Sequence[Target]) -> list[tuple[Target, ...]]:
    names = dict.fromkeys(target.family for target in targets)
    return [tuple(target for target in targets if target.family == name) for name in names]


def specific_targets(
    family: Sequence[Target], named: Sequence[Target], known: Mapping[str, Target]
) -> dict[Target, Target]:
    """Each one's `specific` target, unless that is built anyway. One from a plugin has none."""
    chips = {target.chip for target in named}
    return {
        target: known[target.specific]
        for target in family
        if target.specific and target.specific not in chips and target.name == target.chip
    }


def gain_from(target: Target, kernels: Iterable[Kernel]) -> bool:
    """Whether one of these scheduled kernels has a better schedule on this target."""
    return any(kernel.gains_from and kernel.gains_from in target.features for kernel in kernels)


def limiting_targets(targets: Sequence[Target]) -> tuple[Target, ...]:
    """The oldest, and each that allows less of anything but shared memory, which seldom matters."""
    oldest = targets[0].limits
    return targets[0], *(target for target in targets[1:] if not _allows(target.limits, oldest))


def fit_shared_memory(targets: Sequence[Target], kernels: Iterable[Kernel]) -> bool:
    """Whether every target has the shared memory that these scheduled kernels ask for."""
    budget = min(target.limits.shared for target in targets)
    return all(kernel.shared + dynamic_shared_of(kernel) <= budget for kernel in kernels)


def _allows(limits: Limits, other: Limits) -> bool:
    def sizes(of: Limits) -> tuple[int, ...]:
        return *of.grid, *of.block, of.threads, of.static_shared, of.private, of.cluster, of.span

    is_as_large = all(a >= b for a, b in zip(sizes(limits), sizes(other), strict=True))
    return is_as_large and limits.subgroup == other.subgroup
