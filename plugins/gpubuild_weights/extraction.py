"""Weight extraction: a global loses its data, and becomes a declaration that the link defines."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from gpubuild.api import Source, Weight, public_symbol, rewrite
from gpubuild.api.kernel import LINK_SYMBOL
from gpubuild_weights.constants import Constant
from gpubuild_weights.raw_data import buffer_bytes

_ALIGNMENT = 64  # a cache line, and the widest vector


def extract(source: Source, constants: Sequence[Constant]) -> None:
    part = source.linkage.part
    owner = hashlib.sha256(f"{source.path}{part.functions if part else ''}".encode()).hexdigest()[
        :16
    ]
    for constant in constants:
        op = constant.op
        name, type = rewrite.symbol_name(op), op.attributes["type"].value
        if rewrite.space_of(type) != "global":
            continue
        symbols = [f"gb_weight_{owner}_{len(source.weights)}"]
        symbols += [public_symbol(name)] if rewrite.is_public(op) else []
        alignment = op.attributes["alignment"].value if "alignment" in op.attributes else 1
        is_named = not name.startswith("__constant_")  # as bufferization calls its own
        source.weights.append(
            Weight(
                name=name if is_named else constant.resource or "constant",
                symbols=tuple(symbols),
                element=str(type.element_type),
                shape=tuple(type.shape),
                alignment=max(alignment, _ALIGNMENT),
                is_constant="constant" in op.attributes,
                data=buffer_bytes(constant),
            )
        )
        del op.attributes["initial_value"]
        LINK_SYMBOL.put(op, symbols[0])
