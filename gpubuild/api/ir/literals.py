"""Reading the attributes that the bindings have no class for."""

from __future__ import annotations

import re

from mlir import ir


def sparse_entries(attribute: ir.Attribute) -> tuple[dict[tuple[int, ...], int], str]:
    """A `sparse<…>` attribute: the index of each entry's value, and the values as `dense` text.

    Of coordinates that are listed twice the first value counts, as it does for MLIR.
    """
    text, rank = str(attribute).removeprefix("sparse<").partition("> : ")[0], attribute.type.rank
    end = "]]" if text.startswith("[[") else "]" if text.startswith("[") else ""
    coordinates, _, values = text.partition(f"{end}, ")
    numbers = [*map(int, re.findall(r"\d+", coordinates))]
    if coordinates.isdigit():  # one entry, however many values there are
        numbers, count = numbers * rank, len(re.findall(r"\(.*?\)|[^\s,\[\]]+", values))
    else:
        count = len(numbers) // max(rank, 1)
    indices: dict[tuple[int, ...], int] = {}
    for index in range(len(numbers) // max(rank, 1)):
        indices.setdefault(tuple(numbers[index * rank : (index + 1) * rank]), index)
    type = ir.RankedTensorType.get([count], attribute.type.element_type)
    return indices, f"dense<{values}> : {type}"
