"""`gpubuild inspect`: each kernel, and what it takes on each target."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_names
from gpubuild.commands.goals.artifacts import is_file_name, unwritten_goals
from gpubuild.model.diagnostics import BuildError, Diagnostic, ExitStatus, Position, UsageError
from gpubuild.model.inventory import Row, find_inventories, kernel_rows, schedule_rows
from gpubuild.model.kernels import BuiltKernel, Route
from gpubuild.planning.jobs import decode

_BINARIES = (b"\x7fELF", b"!<arch>\n")
_KERNELS_ALONE = (".fatbin", ".cubin", ".hsaco", ".spv")
_KERNEL_SYMBOL = re.compile(rb"\0gb_kernel_[0-9a-f]{10}_(\w+)(?=\0)")
_FIGURES = ("target", "block", "registers", "spills", "shared", "private", "occupancy", "source")
_UNKNOWN = dict.fromkeys((*_FIGURES, "configuration"))


class _Tables(NamedTuple):
    kernel: list[Row]
    schedule: list[Row]
    route: list[Row]


def add_flags(parser: Parser) -> None:
    help = "artifacts, sources, or libraries and programs that are built; default: every artifact"
    add_names(parser, "NAME|FILE", help)


def run(context: Context) -> int:
    names, tables, status = context.flags.names, _Tables([], [], []), ExitStatus.DONE
    files = [name for name in names if _is_built_file(context, name)]
    for file in files:
        _read_file(context, file, tables)
    if (others := [name for name in names if name not in files]) or not files:
        status = _build(context, others, tables)
    context.show("kernel", for_display(tables.kernel, context.json))
    if not context.json:  # where it is a field of each kernel
        context.show("kernel", [_configured(row) for row in tables.kernel if row["configuration"]])
    context.show("schedule", tables.schedule)
    context.show("route", tables.route)
    return status


def for_display(rows: Iterable[Row], exact: bool) -> list[Row]:
    """Rows of kernels, as they are or for a table."""

    def rounded(row: Row) -> Row:
        kept = {name: value for name, value in row.items() if name != "configuration"}
        return kept if row["occupancy"] is None else kept | {"occupancy": f"{row['occupancy']:.0%}"}

    return list(rows if exact else map(rounded, rows))


def _build(context: Context, names: Sequence[str], tables: _Tables) -> ExitStatus:
    project, goals = unwritten_goals(context.choices, names)
    built = context.engine.build(project.request(goals))
    for index, goal in enumerate(goals):
        artifact = {"artifact": goal.name}
        for kernel in sorted(built.kernels(index), key=_place):
            tables.kernel.extend(artifact | row for row in kernel_rows(kernel))
            tables.schedule.extend(artifact | row for row in schedule_rows(kernel))
        if data := built.output(index, "routes"):
            tables.route.extend(artifact | _route(route) for route in decode(data, list[Route]))
    return built.status


def _is_built_file(context: Context, name: str) -> bool:
    if not os.path.isfile(name):
        return False
    with open(name, "rb") as file:
        is_binary = file.read(8).startswith(_BINARIES) or name.endswith(_KERNELS_ALONE)
    if not is_binary or is_file_name(name):
        return is_binary
    table = context.project(required=False).document.table
    return not any(name in table.get(kind, {}) for kind in ("library", "executable"))


def _read_file(context: Context, name: str, tables: _Tables) -> None:
    if name.endswith(_KERNELS_ALONE):
        _read_kernels_alone(context, name, tables)
        return
    with open(name, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        try:
            inventories = list(find_inventories(data))
        except ValueError:
            raise BuildError(f"{name} is damaged or cut short", help="build it again") from None
        symbols = [] if inventories else _KERNEL_SYMBOL.findall(data)
    for one in inventories:
        artifact = {"artifact": one["artifact"]}
        tables.kernel.extend(artifact | row for row in one["kernels"])
        tables.schedule.extend(artifact | row for row in one["schedules"])
    if inventories:
        return
    help = "if an older gpubuild built it, build it again; or inspect its sources"
    if not symbols:
        raise BuildError(f"{name} has no list of kernels that gpubuild wrote", help=help)
    message = "this file has no list of its kernels, so only their names are known"
    context.report(Diagnostic("warning", message, Position(name), help))
    for symbol in sorted(set(symbols)):
        tables.kernel.append({"artifact": name, "kernel": symbol.decode(), **_UNKNOWN})


def _read_kernels_alone(context: Context, name: str, tables: _Tables) -> None:
    formats = (one for known in context.catalog().platforms.values() for one in known.formats)
    if not (read := next((one.read for one in formats if name.endswith(one.suffix)), None)):
        help = "inspect its source with the same --target, or read it with the vendor's tools"
        raise UsageError(f"{name} holds kernels alone, with no list of them", help=help)
    try:
        kernels = read(Path(name).read_bytes())
    except BuildError as error:
        error.diagnostic = replace(error.diagnostic, position=Position(os.path.abspath(name)))
        raise
    for row in sorted(kernels, key=lambda row: (row["kernel"], row["target"])):
        tables.kernel.append({"artifact": name, "kernel": None, **_UNKNOWN, **row})


def _configured(row: Row) -> Row:
    chosen = row["configuration"]
    tiles = {key: "x".join(map(str, chosen[key])) for key in ("tile", "subtile")}
    named = {key: row[key] for key in ("artifact", "kernel", "target")}
    return named | {key: value or None for key, value in (chosen | tiles).items()}


def _route(route: Route) -> Row:
    return {
        "operation": route.operation,
        "route": route.route,
        "source": str(route.position),
        "reason": route.reason or None,
    }


def _place(built: BuiltKernel) -> tuple[str, int]:
    position = built.kernel.position
    return (position.path, position.line) if position else ("", 0)
