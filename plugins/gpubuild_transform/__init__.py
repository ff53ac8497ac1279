"""Transforming: the user's own passes and script come first, and then tensor ops fuse."""

from __future__ import annotations

from gpubuild.api import Source, Steps, hookimpl
from gpubuild_transform.decomposing import decompose
from gpubuild_transform.fusing import FusionOptions, fuse
from gpubuild_transform.scripts import apply_script
from gpubuild_transform.simplifying import simplify
from gpubuild_transform.sizes import list_equal_sizes, note_equal_sizes


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    steps.add("apply-script", apply_script)
    steps.add("simplify", simplify, after="apply-script")
    steps.add("note-equal-sizes", note_equal_sizes, after="simplify", before="decompose")
    steps.add("decompose", decompose, after="simplify")
    steps.add("fuse", fuse, options=FusionOptions, after="decompose")


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("list-equal-sizes", list_equal_sizes, after="verify")
