"""The `transform` stage: the user's passes and script, legalization, and fusion on tensors."""

from __future__ import annotations

from typing import Literal

from gpubuild.api import Source, Steps, frozen, hookimpl, option
from gpubuild_transform.decomposition.dispatch import decompose
from gpubuild_transform.fusion.pipeline import FusionOptions, fuse
from gpubuild_transform.legalization.dispatch import legalize
from gpubuild_transform.scripts import apply_script
from gpubuild_transform.simplification import simplify


@frozen
class PrecisionOptions:
    demote_f64: bool = option(
        False, "Compute f64 scalars and tensors in f32. Signatures and memrefs keep their types."
    )


@frozen
class OrderOptions:
    reduction_order: Literal["any", "written"] = option(
        "any", "Reorder floating-point sums and products, or give a sequential loop's exact bits."
    )


def order_reductions(source: Source, options: OrderOptions) -> None:
    """Tell later steps whether they may reorder floating-point sums and products."""
    source.keeps_order = options.reduction_order == "written"


def demote_f64(source: Source, options: PrecisionOptions) -> None:
    """Compute in f32 what the source computes in f64, if asked to."""
    if options.demote_f64:
        from gpubuild_transform.demotion import demote

        demote(source.module.operation)


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    steps.add("apply-script", apply_script, optional=True)
    steps.add("legalize", legalize, after="apply-script")
    steps.add("simplify", simplify, after="legalize", optional=True)
    steps.add("demote", demote_f64, options=PrecisionOptions, after="simplify", optional=True)
    steps.add("order-reductions", order_reductions, options=OrderOptions, after="demote")
    steps.add("decompose", decompose, after="order-reductions")
    steps.add("fuse", fuse, options=FusionOptions, after="decompose", optional=True)
