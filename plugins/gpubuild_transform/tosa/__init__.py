"""TOSA to linalg, op by op from the specification.

MLIR's own passes take few dynamic sizes, unsigned types or computed zero points, and its folds and
its lowering give wrong values for several ops. So this comes before any pass, and runs none.
"""

from __future__ import annotations

from mlir import ir

from gpubuild_transform.tosa.conversion import Conversion
from gpubuild_transform.tosa.ops import (
    block_scaling,
    control_flow,
    convolutions,
    data_layout,
    elementwise,
    reductions,
    resize,
    shapes,
)

_PARTS = (
    block_scaling,
    convolutions,
    control_flow,
    elementwise,
    data_layout,
    reductions,
    resize,
    shapes,
)


def convert(module: ir.Operation) -> None:
    """Leaves only the ops that have no meaning of their own, such as `tosa.custom`."""
    Conversion(module, {name: rule for part in _PARTS for name, rule in part.RULES.items()}).run()
