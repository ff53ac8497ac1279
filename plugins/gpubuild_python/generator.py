"""The module's text: the prelude, and then a wrapper for each export."""

from __future__ import annotations

import builtins
import functools
import hashlib
import re
from collections.abc import Collection
from pathlib import Path

from gpubuild.api import Interface
from gpubuild_python.signatures import describe
from gpubuild_python.wrappers import Wrapper, docstring, python_name

_PRELUDE = ("library", "arrays", "parameters", "sparse", "operators", "namespace")
_IMPORTS = re.compile(r"\A(?:(?:from|import) [^(\n]*(?:\([^)]*\))?\n|\n)*")


def add_module(interface: Interface) -> None:
    texts = [Path(__file__).with_name("prelude").joinpath(f"{n}.py").read_text() for n in _PRELUDE]
    prelude = "\n\n".join([texts[0], *(_IMPORTS.sub("", text) for text in texts[1:])])
    prelude = prelude.replace("  # noqa: F401", "")

    wanted = [export.name for export in interface.exported]
    reserved = {"rt"}
    if any(name.startswith("_") for name in wanted):
        reserved |= set(re.findall(r"\b_\w*", prelude))
        reserved |= {
            name for name in wanted if re.fullmatch(r"__\w*[^_]__|_(call|layout)_.*", name)
        }
    names = [python_name(name, reserved, wanted) for name in wanted]
    shadowed = {name for name in names if hasattr(builtins, name)}
    qualify = functools.partial(_qualify_builtins, shadowed=shadowed)
    functions = "\n\n".join(
        Wrapper(index, export, name, qualify).text()
        for index, (export, name) in enumerate(zip(interface.exported, names, strict=True))
    )
    # The module and the library's C trust each other, so the entry point is named by their hash.
    signatures = [(e.symbol.name, e.symbol.arguments, e.symbol.results) for e in interface.exported]
    version = hashlib.sha256(f"{prelude}{functions}{signatures}".encode()).hexdigest()[:16]
    prefix = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", interface.name)
    interface.c_code.append(
        '#include "gpubuild/python.h"\n__attribute__((visibility("default")))\n'
        f"void *{prefix}_rt_python_{version}(void *interpreter, void *context) {{\n"
        "  return gb_python_open(gb_exports, interpreter, context);\n}"
    )
    about = (
        f"The functions of {interface.file_name}, which must lie beside this file.\n\n"
        "They take NumPy arrays, DLPack tensors and SciPy sparse matrices. Results are new, and\n"
        "are on the device if any argument was. `rt` has the devices, memory and streams."
    )
    interface.outputs["signatures"] = describe(interface, names)
    interface.outputs["python"] = (
        "# Written by gpubuild; edits are lost.\n"
        "# mypy: disable-error-code=no-any-return\n"
        f"{docstring(about)}\n\n{qualify(prelude)}\n"
        f"_library.open({interface.file_name!r}, {prefix!r}, {version!r}, _DeviceArray)\n\n"
        f"__all__ = {[*names, 'rt']!r}\n\n{functions}"
    ).encode()


def _qualify_builtins(code: str, shadowed: Collection[str]) -> str:
    """A function called `max` shadows the built-in in all of the module."""
    if not shadowed:
        return code
    import ast

    lines = code.split("\n")
    names = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name))
    places = [(name.lineno - 1, name.col_offset) for name in names if name.id in shadowed]
    for row, column in sorted(places, reverse=True):
        lines[row] = f"{lines[row][:column]}_builtins.{lines[row][column:]}"
    return "\n".join(lines)
