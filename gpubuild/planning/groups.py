"""Which kernels are compiled together."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from gpubuild.planning.jobs import OutlinedModule

# Each compile has a fixed cost, which a large group shares and a small one repeats after an edit.
_MOST = 4


def group_modules(modules: Sequence[OutlinedModule], bit: int = 0) -> list[list[OutlinedModule]]:
    """Split by the bits of each name's hash, so that a new kernel disturbs one group alone."""
    if len(modules) <= _MOST:
        return [sorted(modules, key=name_of)] if modules else []
    halves: tuple[list[OutlinedModule], ...] = ([], [])
    for module in modules:
        number = int.from_bytes(hashlib.sha256(name_of(module).encode()).digest())
        halves[number >> bit & 1].append(module)
    return [group for half in halves for group in group_modules(half, bit + 1)]


def name_of(module: OutlinedModule) -> str:
    return min(kernel.name for kernel in module.kernels)
