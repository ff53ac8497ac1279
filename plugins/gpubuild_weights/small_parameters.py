"""A model's small parameters become resources, so that they too leave the code.

torch-mlir prints a tensor of one element, such as the bias of a binary classifier, as a `dense<…>`,
and other exporters print every tensor so.
"""

from __future__ import annotations

import struct

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_weights.constants import is_parameter


def promote(module: ir.Operation) -> None:
    for op in rewrite.find(module, "arith.constant"):
        if is_parameter(op):
            value = op.attributes["value"]
            op.attributes["value"] = ir.DenseResourceElementsAttr.get_from_buffer(
                _bytes_of(value), "constant", value.type, alignment=1
            )


def _bytes_of(value: ir.DenseElementsAttr) -> bytes:
    if isinstance(value.type.element_type, ir.BF16Type):  # the bindings give no buffer of these
        return struct.pack("<f", value.get_splat_value().value)[2:]
    return bytes(value)
