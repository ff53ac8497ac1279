"""The manifest's keys and its plugins' options as a JSON Schema, for editors."""

from __future__ import annotations

import typing
from collections.abc import Mapping
from typing import Any, Literal

from gpubuild.manifest import schema
from gpubuild.model.options import Option, Scalar

Json = dict[str, Any]
_TYPES: dict[object, object] = {bool: "boolean", int: "integer", float: "number", str: "string"}
_TYPES[Scalar] = ["string", "number", "boolean"]
# Editors read patterns as JavaScript does, where `\w` is ASCII alone.
_NAME = r"[\w\u0080-\uffff][\w\u0080-\uffff.+-]{0,99}"


def json_schema(options: Mapping[str, Mapping[str, Option]]) -> Json:
    """`options` are by stage and key. It is in draft 7, the newest that TOML editors all read."""
    tables = {
        stage: _table({key: _option(option) for key, option in known.items()})
        for stage, known in options.items()
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "gpubuild.toml",
        **_node(schema.MANIFEST, "", options),
        "definitions": tables,
    }


def _node(node: schema.Node, name: str, options: Mapping[str, Mapping[str, Option]]) -> Json:
    if isinstance(node, schema.Value):
        described = {"description": node.help, **_type(node.type)}
        if node.type is int:
            described |= {"minimum": node.least, "maximum": schema.LARGEST_INTEGER}
        if node.required and not node.unless and described.get("type") == "array":
            described["minItems"] = 1
        return described
    if isinstance(node, schema.Listed):
        return {"type": "array", "items": _node(node.each, name, options)}
    if isinstance(node, schema.Keyed):
        return {"type": "object", "additionalProperties": _node(node.each, name, options)}
    if isinstance(node, schema.Named):
        each = _node(node.each, name, options)
        names = {"pattern": f"^{_NAME}$"}
        return {"type": "object", "propertyNames": names, "additionalProperties": each}
    properties = {key: _node(child, key, options) for key, child in node.keys.items()}
    if node.open:  # a stage's table, under the stage's name
        place = f"#/definitions/{name}"
        if not properties:
            return {"$ref": place}
        properties |= {key: {"$ref": f"{place}/properties/{key}"} for key in options[name]}
    needed = {k: v for k, v in node.keys.items() if isinstance(v, schema.Value) and v.required}
    required = [key for key, value in needed.items() if not value.unless]
    choices = (
        name for key, value in needed.items() if value.unless for name in (key, value.unless)
    )
    either = [{"required": [key], "properties": {key: {"minItems": 1}}} for key in choices]
    demands = {"required": required, "anyOf": either}
    return _table(properties) | {key: listed for key, listed in demands.items() if listed}


def _table(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _option(option: Option) -> Json:
    default = list(option.default) if isinstance(option.default, tuple) else option.default
    return {"description": option.help, **_type(option.type), "default": default}


def _type(expected: Any) -> Json:
    arguments = typing.get_args(expected)
    if typing.get_origin(expected) is Literal:
        return {"enum": list(arguments)}
    if typing.get_origin(expected) is tuple:
        return {"type": "array", "items": _type(arguments[0])}
    return {"type": _TYPES[expected]}
