"""The kernel contract: what `outline`, `schedule` and `lower`, and their plugins, tell each other.

A schedule asks a target for a `Feature`, and a step leaves a fact on an op as a `Tag`.
"""

from gpubuild.api.kernel.primitives import BALLOT, END_THREAD, READ_LANE
from gpubuild.api.tags import (
    ASSERTION_FAILURE,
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
    "ASSERTION_FAILURE",
    "BALLOT",
    "COLLECTIVE_BUFFER",
    "DECLARED_TYPE",
    "END_THREAD",
    "FUSABLE",
    "FUSED_MATMUL",
    "HAS_2_TO_4_PATTERN",
    "HOST_REACHABLE",
    "IN_BLOCK",
    "IN_THREAD",
    "LINK_SYMBOL",
    "NOTICE",
    "PIPELINE_STAGES",
    "READ_LANE",
    "SWIZZLE",
    "TENSOR_BUFFER",
    "WAS_AFFINE",
    "WORKSPACE",
    "Feature",
    "Tag",
]
