"""Frozen dataclasses that are quick to define.

`dataclass` compiles six methods for each class, which came to a sixth of a build's start.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import MISSING, Field, FrozenInstanceError
from typing import Any, NoReturn, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen(cls: type[T]) -> type[T]:
    """Like `@dataclass(frozen=True)`, but much quicker to import, which every build does."""
    made: Any = cls
    doc, made.__doc__ = cls.__doc__, "-"  # or `dataclass` would slowly make one up
    inherits = dataclasses.is_dataclass(cls)
    dataclasses.dataclass(init=False, repr=False, eq=False, frozen=inherits)(made)
    fields = dataclasses.fields(made)
    compared = [field.name for field in fields if field.compare]
    shown = [field.name for field in fields if field.repr]

    def key(self: object) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in compared])

    def equals(self: object, other: object) -> Any:
        return key(self) == key(other) if type(other) is type(self) else NotImplemented

    def show(self: object) -> str:
        parts = ", ".join(f"{name}={getattr(self, name)!r}" for name in shown)
        return f"{type(self).__qualname__}({parts})"

    methods = {
        "__init__": _initializer(cls, fields),
        "__setattr__": _refuse,
        "__delattr__": _refuse,
    }
    methods |= {"__eq__": equals, "__hash__": lambda self: hash(key(self)), "__repr__": show}
    for name, method in methods.items():
        if name not in vars(cls):
            setattr(cls, name, method)
    made.__doc__ = doc
    made.__dataclass_params__.frozen = True  # for a subclass that is a plain dataclass
    return cls


def _initializer(cls: type, fields: Sequence[Field[Any]]) -> Any:
    positional = [field.name for field in fields if field.init and not field.kw_only]
    defaults = {field.name: field.default for field in fields if field.default is not MISSING}
    factories = {f.name: f.default_factory for f in fields if f.default_factory is not MISSING}
    fields = [f for f in fields if f.init or f.name in defaults or f.name in factories]
    names = {field.name for field in fields}
    finish = getattr(cls, "__post_init__", None)

    def initialize(self: object, /, *arguments: object, **keywords: object) -> None:
        given = dict(zip(positional, arguments, strict=False), **keywords)
        values = defaults | {n: make() for n, make in factories.items() if n not in given} | given
        if len(given) != len(arguments) + len(keywords) or values.keys() != names:
            faults = [f"has no field `{name}`" for name in keywords if name not in names]
            faults += [f"needs `{field.name}`" for field in fields if field.name not in values]
            raise TypeError(f"{cls.__name__} {[*faults, 'was given too many values'][0]}")
        vars(self).update({field.name: values[field.name] for field in fields})
        if finish:
            finish(self)

    return initialize


def _refuse(self: object, name: str, value: object = None) -> NoReturn:
    raise FrozenInstanceError(f"cannot change the field `{name}`; use dataclasses.replace")
