"""Linking of IR: kernels import functions from other sources, and a source is split into parts."""

from __future__ import annotations

from gpubuild.api import Source, Summary, rewrite
from gpubuild_link.modules.definitions import definitions_of, plain_functions
from gpubuild_link.modules.device_code import device_references, device_summary
from gpubuild_link.modules.symbol_graph import FUNCTIONS, linked_name, public_definitions


def link_modules(source: Source) -> None:
    """Import the functions of other sources that kernels call."""
    linkage, module = source.linkage, source.module.operation
    if linkage.is_alone:
        return
    public = public_definitions(module)
    functions = {linked_name(source, n): op for n, op in public.items() if op.name in FUNCTIONS}
    offered = functions if linkage.asked == "definitions" else plain_functions(module, functions)
    definitions = definitions_of(source, offered)
    source.summary = Summary(tuple(functions), (), definitions, *device_summary(source))
    if linkage.asked != "code":
        source.is_stopped = True
        return
    if linkage.part:
        from gpubuild_link.modules.parts import keep_part

        keep_part(source, linkage.part)

    tables = [module, *(op for op in rewrite.body_ops(module) if op.name == "gpu.module")]
    wanted = [(table, found) for table in tables if (found := device_references(source, table))]
    if wanted and linkage.imports is None:
        names = (linked_name(source, n) if t == module else n for t, found in wanted for n in found)
        source.summary = source.summary._replace(wanted=tuple(dict.fromkeys(names)))
        source.is_stopped = True
        return
    for table, references in wanted:
        from gpubuild_link.modules.importer import Importer

        Importer(source, table).resolve(references)
