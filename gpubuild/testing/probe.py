"""The plugin of a step's test. It reports the step's unit before and after, and stops the build."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Iterator

from gpubuild.api import BuildError, DeviceModule, ModuleUnit, Unit

_HIDDEN = ("module", "cc", "targets", "target")
_LONGEST = 1 << 20


def show(unit: Unit, proceed: Callable[[], None]) -> None:
    unit.warn("before", notes=["".join(_lines(unit))])
    proceed()
    raise BuildError("after", notes=["".join(_lines(unit))])


def _lines(unit: Unit | DeviceModule) -> Iterator[str]:
    if isinstance(unit, ModuleUnit | DeviceModule):
        yield unit.module.operation.get_asm(use_local_scope=True) + "\n"
    for field in dataclasses.fields(unit):
        if field.repr and field.name not in _HIDDEN:
            yield from _field(field.name, getattr(unit, field.name))


def _field(name: str, value: object) -> Iterator[str]:
    if isinstance(value, DeviceModule):
        yield f"{name} =\n"
        yield from _lines(value)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _field(f"{name}[{key}]", item)
    elif isinstance(value, list | tuple):
        for number, item in enumerate(value):
            yield from _field(f"{name}[{number}]", item)
    elif isinstance(value, bytes) and value:
        yield f"{name} = {_readable(value[:_LONGEST])}\n"
    elif value:
        yield f"{name} = {value if isinstance(value, str) else repr(value)[:_LONGEST]}\n"


def _readable(data: bytes) -> str:
    """Text as it is; of a binary, its first bytes in hex and then what `strings` would find."""
    if b"\0" not in data:
        return data.decode(errors="replace")
    return " ".join([data[:8].hex(), *map(bytes.decode, re.findall(rb"[ -~]{3,}", data))])
