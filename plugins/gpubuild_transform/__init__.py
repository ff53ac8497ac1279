"""Transforming: the user's own passes and script come first, and then tensor ops fuse."""

from __future__ import annotations

from gpubuild.api import Source, Steps, hookimpl
from gpubuild_transform.decomposing import decompose
from gpubuild_transform.fusing import FusionOptions, fuse
from gpubuild_transform.scripts import apply_script
from gpubuild_transform.simplifying import simplify


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    steps.add("apply-script", apply_script)
    steps.add("simplify", simplify, after="apply-script")
    steps.add("decompose", decompose, after="simplify")
    steps.add("fuse", fuse, options=FusionOptions, after="decompose")
