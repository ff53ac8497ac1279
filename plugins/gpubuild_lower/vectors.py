"""The lowerings of `vector` ops that MLIR has as patterns, but in no pass."""

from __future__ import annotations

import math

from mlir import ir

from gpubuild.api import rewrite

_PATTERNS = (
    "lower_masked_transfers",
    "transfer_permutation_patterns",
    'lower_multi_reduction lowering_strategy = "innerreduction"',
    "lower_scan",
)
PATTERN_OPS = tuple(
    f"vector.{name}"
    for name in ("mask", "multi_reduction", "scan", "transfer_read", "transfer_write")
)


def apply_patterns(module: ir.Operation) -> None:
    from mlir._mlir_libs._mlirTransformInterpreter import apply_named_sequence

    patterns = "\n".join(f"transform.apply_patterns.vector.{name}" for name in _PATTERNS)
    script = ir.Module.parse(f"""
        module attributes {{transform.with_named_sequence}} {{
          transform.named_sequence @lower(%root: !transform.any_op {{transform.readonly}}) {{
            transform.apply_patterns to %root {{ {patterns} }} : !transform.any_op
            transform.yield
          }}
        }}""")
    apply_named_sequence(module, script.body.operations[0], script.operation)


def flatten_scatter(op: ir.Operation) -> None:
    """LLVM scatters only vectors of one dimension."""
    with rewrite.before(op):
        for index, value in enumerate(op.operands):
            if isinstance(type := value.type, ir.VectorType) and type.rank > 1:
                flat = ir.VectorType.get([math.prod(type.shape)], type.element_type)
                op.operands[index] = rewrite.create("vector.shape_cast", [value], [flat]).result
