"""The module's functions as JSON, from which `test`, `bench` and `verify` make their calls."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from gpubuild.api import Export, Interface, ValueType
from gpubuild_python.element_types import element_of


def describe(interface: Interface, python_names: Sequence[str]) -> bytes:
    listed = interface.symbols.items()
    sources = {s.name: path for path, symbols in listed for s in symbols if s.defined}
    functions = [
        {"python": name, "source": sources[export.symbol.name], **_function(export)}
        for export, name in zip(interface.exported, python_names, strict=True)
    ]
    return json.dumps(functions).encode()


def _function(export: Export) -> dict[str, Any]:
    symbol, count = export.symbol, len(export.arguments)
    firsts = [number for number, type in enumerate(symbol.arguments) if not type.part]
    values = [_value(types) for _, types in export.parameters]
    for value, first in zip(values, firsts, strict=False):
        value["written"] = value["kind"] == "memref" and first not in symbol.unwritten
    dense = {first: n for n, first in enumerate(firsts) if values[n]["kind"] == "memref"}
    return {
        "name": symbol.name,
        "arguments": values[:count],
        "keywords": export.arguments,
        "results": values[count:],
        "equal": [
            (dense[one], axis, dense[other], its_axis)
            for one, axis, other, its_axis in symbol.equal_sizes
            if one in dense and other in dense
        ],
    }


def _value(parts: Sequence[ValueType]) -> dict[str, Any]:
    type, sparse = parts[-1], parts[0].sparse
    return {
        "text": sparse.text if sparse else type.text,
        "kind": "sparse" if sparse else type.kind,
        "element": element_of(type).name,
        "size": type.size,
        "shape": sparse.shape if sparse else type.shape,
        "strides": None if sparse else type.strides,
        "format": sparse.format if sparse else None,
        "block": sparse.block if sparse else None,
        "levels": [asdict(level) for level in sparse.levels] if sparse else [],
        "parts": [element_of(part).name for part in parts] if sparse else [],
    }
