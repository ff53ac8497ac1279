"""TOSA to linalg, op by op from the specification.

MLIR's own passes take few dynamic sizes, unsigned types or computed zero points, and its folds and
its lowering give wrong values for several ops. So this comes before any pass, and runs none.

An unsigned type means unsigned comparisons and conversions. An unranked result gets the rank that
its op gives it.
"""

from __future__ import annotations

from importlib import import_module

from mlir import ir

from gpubuild_transform.tosa.conversion import Conversion

_OP_MODULES = (
    *("block_scaling", "control_flow", "convolutions", "data_layout", "elementwise", "fft"),
    *("matmul", "pooling", "reductions", "resize", "shapes"),
)


def convert(module: ir.Operation) -> None:
    """Leaves only the ops that have no meaning of their own, such as `tosa.custom`."""
    rules = {}
    for name in _OP_MODULES:
        rules.update(import_module(f"gpubuild_transform.tosa.ops.{name}").RULES)
    Conversion(module, rules).run()
