"""`gpubuild inspect`: each kernel, and what it takes on each target."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from gpubuild.commands.cli.context import Context
from gpubuild.commands.cli.flags import Parser, add_names
from gpubuild.commands.goals.artifacts import unwritten_goals
from gpubuild.model.kernels import BuiltKernel, Kernel, Route, dynamic_shared_of
from gpubuild.planning.jobs import decode


def add_flags(parser: Parser) -> None:
    add_names(parser, "NAME|FILE.mlir")


def run(context: Context) -> int:
    project, goals = unwritten_goals(context.choices, context.flags.names)
    built = context.engine.build(project.request(goals))
    rows: list[dict[str, Any]] = []
    routes: list[dict[str, Any]] = []
    schedules: list[dict[str, Any]] = []
    for index, goal in enumerate(goals):
        artifact = {"artifact": goal.name}
        for kernel in sorted(built.kernels(index), key=_place):
            rows += [artifact | row for row in kernel_rows(kernel, context.json)]
            schedules += [artifact | row for row in _schedules(kernel)]
        if data := built.output(index, "routes"):
            routes += [artifact | _route(route) for route in decode(data, list[Route])]
    context.show("kernel", rows)
    context.show("schedule", schedules)
    context.show("route", routes)
    return built.status


def _schedules(built: BuiltKernel) -> Iterator[dict[str, Any]]:
    for variant in built.variants:
        if schedule := variant.kernel.schedule:
            yield {"kernel": built.kernel.name, "target": variant.target, "schedule": schedule}


def _route(route: Route) -> dict[str, Any]:
    return {
        "operation": route.operation,
        "route": route.route,
        "source": str(route.position),
        "reason": route.reason or None,
    }


def _place(built: BuiltKernel) -> tuple[str, int]:
    position = built.kernel.position
    return (position.path, position.line) if position else ("", 0)


def kernel_rows(built: BuiltKernel, exact: bool) -> Iterator[dict[str, Any]]:
    for variant in built.variants:
        kernel, usage = variant.kernel, variant.usage
        configuration = kernel.configuration
        occupancy = usage.occupancy if usage else None
        yield {
            "kernel": kernel.name,
            "target": variant.target,
            "block": _block(kernel),
            "registers": usage.registers if usage else None,
            "spills": usage.spills if usage else None,
            "shared": (usage.shared if usage else kernel.shared) + dynamic_shared_of(kernel),
            "private": usage.stack if usage else kernel.private,
            "occupancy": occupancy if exact or occupancy is None else f"{occupancy:.0%}",
            "source": str(built.kernel.position),
        } | ({"configuration": configuration and asdict(configuration)} if exact else {})


def _block(kernel: Kernel) -> str | None:
    blocks = {kernel.shape.block} if kernel.shape else {one.block for one in kernel.launches}
    if len(blocks) != 1:
        return None
    return "x".join("?" if extent is None else str(extent) for extent in blocks.pop())
