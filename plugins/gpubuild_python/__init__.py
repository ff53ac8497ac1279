"""A shared library's Python module, which needs NumPy and nothing of gpubuild's.

Its calls go through C of its own: apache-tvm-ffi is no faster, and would be a 13 MB dependency.
"""

from __future__ import annotations

from pathlib import Path

from gpubuild.api import Interface, Registry, RuntimeSources, Source, Steps, hookimpl
from gpubuild_python.read_only_arguments import find_read_only_arguments
from gpubuild_python.result_sizes import find_result_sizes


def write_module(interface: Interface) -> None:
    """Write a shared library's Python module, and the C entry point that it calls."""
    if interface.kind == "shared":
        from gpubuild_python.generator import add_module

        add_module(interface)


@hookimpl
def gpubuild_register(registry: Registry) -> None:
    here = Path(__file__).parent
    registry.add_runtime(RuntimeSources(here / "c", include=here / "include"))


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("note-writes", find_read_only_arguments, after="verify")
    steps.add("note-result-sizes", find_result_sizes, after="verify")


@hookimpl
def gpubuild_link(interface: Steps[Interface]) -> None:
    interface.add("python-module", write_module, after="choose-exports", before="entry-points")
