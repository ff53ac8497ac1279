"""Linking: objects, blobs and the runtime become an executable or a library."""

from __future__ import annotations

from gpubuild.api import Artifact, Interface, Source, Steps, hookimpl
from gpubuild_link.entry_points import compile_entry_points
from gpubuild_link.exports import choose_exports
from gpubuild_link.imports import check_imports
from gpubuild_link.kernel_tables import compile_tables
from gpubuild_link.linker import LinkOptions, link
from gpubuild_link.modules import link_modules
from gpubuild_link.modules.device_code import hide_device_functions
from gpubuild_link.noalias_arguments import find_noalias_arguments, record_noalias_arguments
from gpubuild_link.renames import rename
from gpubuild_link.symbols import check_symbols


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    # A source's script must not see imported code, and every later step must.
    steps.add("link-modules", link_modules, after="apply-script", before="legalize")


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("hide-device-functions", hide_device_functions, before="rename")
    # Transform scripts, which run earlier, know the functions by the names in their source.
    steps.add("rename", rename, before="note-declared-types")
    steps.add("note-restricted", find_noalias_arguments, after="rename", before="bufferize")
    steps.add("list-restricted", record_noalias_arguments, after="verify")


@hookimpl
def gpubuild_link(interface: Steps[Interface], steps: Steps[Artifact]) -> None:
    interface.add("check-symbols", check_symbols)
    interface.add("choose-exports", choose_exports, after="check-symbols")
    interface.add("entry-points", compile_entry_points, after="choose-exports")
    steps.add("check-imports", check_imports, before="link")
    steps.add("tables", compile_tables)
    steps.add("link", link, options=LinkOptions, after="tables")
