"""Which kernels are compiled together."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from gpubuild.planning.jobs import OutlinedModule

# A compile's fixed cost is about that of one small kernel. Threes save most of it in a cold
# build, and larger groups save little more while making every edit wait for unchanged kernels.
_GROUP = 3
_BUCKET = 12


def group_modules(modules: Sequence[OutlinedModule], bit: int = 0) -> list[list[OutlinedModule]]:
    """Split into buckets by the hash of each name, so that a new kernel disturbs only one.

    A module with imported code stays alone, so that an edit to that recompiles no other kernel.
    """
    if alone := sorted((module for module in modules if module.has_imports), key=name_of):
        others = [module for module in modules if not module.has_imports]
        return [*group_modules(others), *([module] for module in alone)]
    if len(modules) <= _BUCKET:
        ordered = sorted(modules, key=name_of)
        return [ordered[start : start + _GROUP] for start in range(0, len(ordered), _GROUP)]
    halves: tuple[list[OutlinedModule], ...] = ([], [])
    for module in modules:
        number = int.from_bytes(hashlib.sha256(name_of(module).encode()).digest())
        halves[number >> bit & 1].append(module)
    return [group for half in halves for group in group_modules(half, bit + 1)]


def name_of(module: OutlinedModule) -> str:
    if module.foreign:
        return module.foreign.binary or "kernels"
    return min(kernel.name for kernel in module.kernels)
