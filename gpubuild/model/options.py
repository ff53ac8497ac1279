"""Typed options: the fields of a step's frozen dataclass, as keys of its stage's TOML table."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import sys
import typing
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, Literal, TypeVar

from gpubuild.model.values import frozen

T = TypeVar("T")
Scalar = str | int | float | bool


def option(
    default: T,
    help: str,
    *,
    debug: T | None = None,
    check: Callable[[T], str | None] | None = None,
    needs_locations: bool = False,
    shared: bool = False,
) -> T:
    """Declare a field of a step's options, which is `stage.STAGE.field-name` in the manifest.

    Its type is bool, int, float, str, a Literal, or `tuple[X, ...]`.
    `debug` is its default in the debug profile. `check` returns what a wrong value must be instead.
    With `needs_locations`, its stage sees source locations whenever the option is on.

    Two plugins cannot declare one name in a stage. To read the option of another plugin, or a
    built-in one, declare it with the same type and defaults, and as `shared`.
    """
    about = {"help": help, "debug": debug, "check": check, "needs_locations": needs_locations}
    sharing = {"shared": shared, "declaration": _declaration(sys._getframe(1))}
    return dataclasses.field(default=default, metadata={**about, **sharing})


def _declaration(body: FrameType) -> object:
    """A top-level class is known by its place, since each plugin that imports a file has a copy."""
    is_top_level = body.f_back is not None and body.f_back.f_code.co_name == "<module>"
    return (os.path.abspath(body.f_code.co_filename), body.f_lineno) if is_top_level else object()


@frozen
class Option:
    key: str
    type: Any
    default: Any
    debug: Any
    help: str = dataclasses.field(compare=False)
    check: Callable[[Any], str | None] | None = dataclasses.field(compare=False)
    needs_locations: bool
    shared: bool = dataclasses.field(compare=False)
    declaration: object = dataclasses.field(compare=False)
    """The same for a dataclass and for all that inherit from it."""

    def fault(self, value: object) -> str | None:
        """What the value must be, if it is not that."""
        if not has_type(value, self.type):
            return type_name(self.type)
        return self.check(value) if self.check else None


@functools.cache
def options_of(options: type | None) -> list[Option]:
    if options is None:
        return []
    if not dataclasses.is_dataclass(options):
        raise TypeError(f"the options {options!r} must be a dataclass")
    types = typing.get_type_hints(options)
    for field in dataclasses.fields(options):
        if "help" not in field.metadata:
            raise TypeError(
                f"the option `{field.name}` must be declared with option(default, help)"
            )
        try:
            expected = type_name(types[field.name])
        except KeyError:
            raise TypeError(f"the option `{field.name}` has a type that TOML lacks") from None
        if not has_type(field.default, types[field.name]):
            raise TypeError(f"the default of the option `{field.name}` must be {expected}")
    return [
        Option(
            key=field.name.replace("_", "-"),
            type=types[field.name],
            default=field.default,
            debug=field.default if field.metadata["debug"] is None else field.metadata["debug"],
            **{key: value for key, value in field.metadata.items() if key != "debug"},
        )
        for field in dataclasses.fields(options)
    ]


def instantiate(options: type, values: Mapping[str, Any]) -> Any:
    """The dataclass, filled in from a table that has every key."""
    chosen = {f.name: values[f.name.replace("_", "-")] for f in dataclasses.fields(options)}
    return options(**{k: tuple(v) if isinstance(v, list) else v for k, v in chosen.items()})


def type_name(expected: Any) -> str:
    if typing.get_origin(expected) is Literal:
        return "one of " + ", ".join(map(json.dumps, typing.get_args(expected)))
    if typing.get_origin(expected) is tuple:
        item = typing.get_args(expected)[0]
        plurals = {int: "integers", float: "numbers", str: "strings", Scalar: "strings or numbers"}
        plural = plurals.get(item)
        return f"a list of {plural}" if plural else f"a list, each item {type_name(item)}"
    return {bool: "true or false", int: "an integer", float: "a number", str: "a string"}[expected]


def has_type(value: object, expected: Any) -> bool:
    arguments = typing.get_args(expected)
    if typing.get_origin(expected) is Literal:
        return any(value == choice and type(value) is type(choice) for choice in arguments)
    if typing.get_origin(expected) is tuple:
        return isinstance(value, list | tuple) and all(has_type(v, arguments[0]) for v in value)
    if expected == Scalar:
        return type(value) in arguments
    return type(value) is expected or (expected is float and type(value) is int)
