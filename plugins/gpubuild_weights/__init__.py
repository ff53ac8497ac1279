"""Weights: large constants go to the linker as raw bytes, or to a file beside the artifact.

They leave the IR before any kernel is outlined, so new weights compile no code.
"""

from __future__ import annotations

from typing import Literal

from gpubuild.api import Artifact, Source, Steps, frozen, hookimpl, option, rewrite
from gpubuild.api.kernel import Tag
from gpubuild_weights.constants import VALUE_ATTRIBUTES, is_exported_parameter, weight_of

_HAS_WEIGHTS = Tag("has_weights", bool)  # if a pass drops it, the weights are only left unfolded


@frozen
class WeightOptions:
    weights: Literal["embedded", "safetensors"] = option(
        "embedded", "Keep weights in the artifact, or in a safetensors file beside it."
    )


def check_weights(source: Source) -> None:
    """Refuse a `dense_resource` with no data or the wrong amount, and make model state private."""
    module = source.module.operation
    constants = rewrite.find(module, *VALUE_ATTRIBUTES)
    if found := [op for op in constants if op.name == "ml_program.global" or weight_of(op)]:
        from gpubuild_weights.validation import check

        check(source, found)
    if found or any(map(is_exported_parameter, constants)):
        _HAS_WEIGHTS.set(module)


def fold_weights(source: Source) -> None:
    """Transpose and reshape weights now, and not in each call."""
    module = source.module.operation
    if _HAS_WEIGHTS.is_on(module):
        from gpubuild_weights.constant_folding import fold, inline_constant_globals
        from gpubuild_weights.small_parameters import promote

        _HAS_WEIGHTS.remove(module)
        inline_constant_globals(module)
        promote(module)
        fold(module)


def take_weights(source: Source) -> None:
    """Move the data of each large global out of the IR, and leave a declaration."""
    ops = rewrite.body_ops(source.module.body)
    if found := [one for op in ops if op.name == "memref.global" and (one := weight_of(op))]:
        from gpubuild_weights.extraction import extract

        extract(source, found)


def place_weights(artifact: Artifact, options: WeightOptions) -> None:
    """Put the weights in an object file, or in a safetensors file that the first call reads."""
    if options.weights == "safetensors":
        from gpubuild_weights.storage import write_safetensors

        write_safetensors(artifact)
    elif any(source.weights for source in artifact.sources):
        from gpubuild_weights.storage import embed

        embed(artifact)


@hookimpl
def gpubuild_transform(steps: Steps[Source]) -> None:
    # `simplify` drops the lines of the constants that it moves.
    steps.add("check-weights", check_weights, after="legalize", before="simplify")
    steps.add("fold-weights", fold_weights, after="decompose", before="fuse", optional=True)


@hookimpl
def gpubuild_memref(steps: Steps[Source]) -> None:
    steps.add("take-weights", take_weights, after="describe-interface", before="verify")


@hookimpl
def gpubuild_link(steps: Steps[Artifact]) -> None:
    steps.add("place-weights", place_weights, options=WeightOptions, after="tables", before="link")
