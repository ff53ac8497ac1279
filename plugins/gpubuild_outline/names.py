"""Kernel names that every assembler takes, and that are unique in their source."""

from __future__ import annotations

import itertools
import re

from mlir import ir

from gpubuild.api import Source, rewrite
from gpubuild_outline.launches import device_modules, kernels_in, launches_in

# Words of PTX, and the functions that a device provides.
_RESERVED = ("WARP_SZ", "function_name", "inlined_at", "malloc", "free", "vprintf", "printf", "_")
_LONGEST = 200


def name_kernels(source: Source) -> None:
    """Give each kernel a legal name of its own, as near to the one it has as can be."""
    host = source.module.operation
    modules = device_modules(host)
    kernels = [(name, kernel) for name, module in modules.items() for kernel in kernels_in(module)]
    taken = set(_RESERVED)
    for module in modules.values():
        taken |= rewrite.symbols_in(module).keys() - kernels_in(module).keys()
    launches = launches_in(host)
    renamed: dict[str, dict[str, str]] = {}
    # Those whose names are legal as they stand choose first.
    for module, old in sorted(kernels, key=lambda kernel: _legal(kernel[1]) != kernel[1]):
        numbered = (f"{_legal(old)}_{number}" for number in itertools.count(1))
        new = next(name for name in itertools.chain([_legal(old)], numbered) if name not in taken)
        taken.add(new)
        if new != old:
            renamed.setdefault(module, {})[old] = new
            for launch in launches.get((module, old), ()):
                launch.attributes["kernel"] = ir.SymbolRefAttr.get([module, new])
    for module, names in renamed.items():
        rewrite.rename_symbols(modules[module], names)


def _legal(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", name)[:_LONGEST]
