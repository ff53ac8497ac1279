"""Keeps MLIR's own faults from changing a program's results. `faults.py` lists them."""

from __future__ import annotations

import re
from collections.abc import Callable

from mlir import ir
from mlir.rewrite import RewritePatternSet, walk_and_apply_patterns

from gpubuild.api.workarounds.faults import FAULTS
from gpubuild.api.workarounds.thread_mapping import MAP_TO_THREADS, tag_levels

CANONICALIZE = r"(?:^|(?<=[({,])|(?<=pipeline=))canonicalize(?=[{},)\s]|$)"
_SCRIPTED = ("transform.apply_patterns.canonicalization", "transform.apply_registered_pass")
# A pattern's label is its C++ name, and GCC and Clang write its namespace differently.
_NAMESPACES = ("", "{anonymous}::", "(anonymous namespace)::")


def prepare(root: ir.Operation, text: str) -> str:
    """Rewrite the ops that the pass `text` would get wrong, and add the options that it needs."""
    canonicalizes = re.search(CANONICALIZE, text) is not None
    name = "canonicalize" if canonicalizes else re.split(r"[{\s]", text)[0]
    faults = [fault for fault in FAULTS if fault.affects(name) and not fault.repair]
    if not faults:
        return text
    found = _find(root, {MAP_TO_THREADS, *_SCRIPTED, *(op for f in faults for op in f.ops)})
    for op in found.get(MAP_TO_THREADS, ()) if name == "transform-interpreter" else ():
        tag_levels(op)
    is_scripted = name == "transform-interpreter" and any(op in found for op in _SCRIPTED)
    has_all_patterns = is_scripted or name == "sparsification-and-bufferization"
    patterns: dict[str, None] = {}
    for fault in faults:
        for op in [op for kind in fault.ops for op in found.get(kind, ())]:
            if fault.avoid(op):
                patterns.update(dict.fromkeys(fault.patterns))
                if has_all_patterns or name in fault.also_in:
                    fault.otherwise(op)
        if fault.option:
            text = _with_option(text, name, fault.option)
    if not patterns or not canonicalizes:
        return text
    labels = ",".join(namespace + pattern for pattern in patterns for namespace in _NAMESPACES)
    return _with_option(text, CANONICALIZE, f"disable-patterns={{{labels}}}")


def repair(root: ir.Operation) -> None:
    """Rewrite the ops that passes have left in a form which MLIR's verifier wrongly refuses."""
    repairs = {op: fault.repair for fault in FAULTS if fault.repair for op in fault.ops}
    for name, ops in _find(root, set(repairs)).items():
        for op in ops:
            repairs[name](op)


def _with_option(text: str, name: str, option: str) -> str:
    """Give the option to each pass that matches `name`, which may be in another's options."""

    def with_option(found: re.Match[str]) -> str:
        return f"{found[1]}{{{option} " + ("" if found[2] else "}")

    return re.sub(rf"({name})(\{{)?", with_option, text)


def _find(root: ir.Operation, names: set[str]) -> dict[str, list[ir.Operation]]:
    """The pattern driver passes over other ops forty times as fast as a walk in Python."""
    found: dict[str, list[ir.Operation]] = {}

    def collector(name: str) -> Callable[[ir.OpView, object], bool]:
        def collect(op: ir.OpView, _: object) -> bool:
            found.setdefault(name, []).append(op.operation)
            return True  # no match

        return collect

    patterns = RewritePatternSet(root.context)
    for name in names:
        patterns.add(name, collector(name))
    walk_and_apply_patterns(root, patterns.freeze())
    return found
