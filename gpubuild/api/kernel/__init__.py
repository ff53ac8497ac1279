"""The kernel contract: what `outline`, `schedule` and `lower`, and their plugins, tell each other.

A schedule asks a target for a `Feature`, and a step leaves a fact on an op as a `Tag`.
"""

from gpubuild.api.tags import (
    COLLECTIVE_BUFFER,
    DECLARED_TYPE,
    FUSABLE,
    FUSED_MATMUL,
    HAS_2_TO_4_PATTERN,
    HOST_REACHABLE,
    IN_BLOCK,
    IN_THREAD,
    LINK_SYMBOL,
    NOTICE,
    PIPELINE_STAGES,
    SWIZZLE,
    TENSOR_BUFFER,
    WAS_AFFINE,
    WORKSPACE,
    Tag,
)
from gpubuild.model.targets import Feature

__all__ = [
    "COLLECTIVE_BUFFER",
    "DECLARED_TYPE",
    "FUSABLE",
    "FUSED_MATMUL",
    "HAS_2_TO_4_PATTERN",
    "HOST_REACHABLE",
    "IN_BLOCK",
    "IN_THREAD",
    "LINK_SYMBOL",
    "NOTICE",
    "PIPELINE_STAGES",
    "SWIZZLE",
    "TENSOR_BUFFER",
    "WAS_AFFINE",
    "WORKSPACE",
    "Feature",
    "Tag",
]
