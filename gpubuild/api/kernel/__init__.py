"""The kernel contract: what `outline`, `schedule` and `lower`, and their plugins, tell each other.

`outline` wraps each op that is to become a kernel in a `DerivedLaunch`, which knows no target. In
`schedule` that is a `DerivedKernel`: a schedule reads its op, asks the targets for a `Feature`,
chooses a `Configuration`, emits code, and claims the kernel with the `Shape` of its launch. What a
step leaves on an op for another plugin is a `Tag`.
"""

from gpubuild.api.kernel.attention import AttentionLoop
from gpubuild.api.kernel.fused_matmuls import FusedMatmul, is_fused_matmul
from gpubuild.api.kernel.nests import Nest
from gpubuild.api.kernel.primitives import BALLOT, END_THREAD, READ_LANE, gpu_index
from gpubuild.api.kernel.scheduling import DerivedKernel, derived_kernels, rewritten_kernels
from gpubuild.api.kernel.structured_ops import StructuredOp, dimension_of, is_structured
from gpubuild.api.kernel.work import (
    DerivedLaunch,
    Work,
    derived_launches,
    record_work,
    single_thread,
)
from gpubuild.api.tags import (
    ASSERTION_FAILURE,
    ATTENTION,
    COLLECTIVE_BUFFER,
    DECLARED_TYPE,
    FUSABLE,
    FUSED_MATMUL,
    HAS_2_TO_4_PATTERN,
    HOST_REACHABLE,
    IMPORT_OBSTACLE,
    IN_BLOCK,
    IN_THREAD,
    LINK_SYMBOL,
    NOTICE,
    PIPELINE_STAGES,
    SWIZZLE,
    TENSOR_BUFFER,
    WAS_AFFINE,
    WORKSPACE,
    WRITTEN_NAME,
    Tag,
)
from gpubuild.model.kernels import Configuration, Derivation, TensorMap
from gpubuild.model.targets import Feature

__all__ = [
    "ASSERTION_FAILURE",
    "ATTENTION",
    "BALLOT",
    "COLLECTIVE_BUFFER",
    "DECLARED_TYPE",
    "END_THREAD",
    "FUSABLE",
    "FUSED_MATMUL",
    "HAS_2_TO_4_PATTERN",
    "HOST_REACHABLE",
    "IMPORT_OBSTACLE",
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
    "WRITTEN_NAME",
    "AttentionLoop",
    "Configuration",
    "Derivation",
    "DerivedKernel",
    "DerivedLaunch",
    "Feature",
    "FusedMatmul",
    "Nest",
    "StructuredOp",
    "Tag",
    "TensorMap",
    "Work",
    "derived_kernels",
    "derived_launches",
    "dimension_of",
    "gpu_index",
    "is_fused_matmul",
    "is_structured",
    "record_work",
    "rewritten_kernels",
    "single_thread",
]
