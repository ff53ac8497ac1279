"""The tables that `inspect`, `plugins` and `doctor` print on stdout."""

from __future__ import annotations

from collections.abc import Sequence

from gpubuild.reporting.text import Painter, printable


def render_table(head: Sequence[str], rows: Sequence[Sequence[object]], paint: Painter) -> str:
    """Columns of plain text, never wrapped, so that `grep` finds whole rows."""
    cells = [[printable(_cell(value)) for value in row] for row in (head, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    numeric = [any(isinstance(row[i], int) for row in rows) for i in range(len(head))]
    lines = [
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    ]
    return "\n".join([paint(lines[0], "bold"), *lines[1:]])


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else str(value)
