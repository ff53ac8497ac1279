"""The record of how each computation runs, for `inspect` and for warnings about slow ones."""

from __future__ import annotations

import itertools
from dataclasses import replace

from mlir import ir

from gpubuild.api import BuildError, Route, Source, position_of, rewrite
from gpubuild_sparse.options import Options

_ALLOW = 'set stage.sparse.host-work = "allow" if that is what you want'


class Router:
    def __init__(self, source: Source, options: Options, only_loops: bool) -> None:
        """With `only_loops`, only the sparsifier is used: no matmul or kernel of our own."""
        self._source, self.only_loops = source, only_loops
        self.options = (
            replace(options, strategy="auto", host_work="allow") if only_loops else options
        )
        self._names = set(rewrite.symbols_in(source.module.operation))

    def name(self, op: ir.Operation, word: str) -> str:
        """A new name for a kernel: the function's name and then `word`."""
        function = op if op.name == "func.func" else rewrite.function_of(op)
        stem = f"{rewrite.symbol_name(function)}_{word}"
        numbered = (f"{stem}_{number}" for number in itertools.count(1))
        name = next(name for name in itertools.chain([stem], numbered) if name not in self._names)
        self._names.add(name)
        return name

    def record(self, op: ir.Operation, operation: str, route: str, reason: str = "") -> None:
        self._source.routes.append(Route(operation, route, reason, position_of(op)))

    def record_host(self, at: ir.Location, operation: str, obstacle: str | None) -> None:
        """Work that is a kernel, unless `obstacle` keeps it on the host."""
        route = "kernels" if obstacle is None else "host"
        self._source.routes.append(Route(operation, route, obstacle or "", position_of(at)))
        if obstacle is not None:
            self._report_slow(at, f"runs on the host, because {obstacle}")

    def record_dense(self, op: ir.Operation, obstacle: str | None) -> None:
        """Work on dense copies. With an `obstacle`, they may be far larger than all else."""
        self.record(op, "dense copies", "kernels", obstacle or "")
        if obstacle is not None:
            self._report_slow(op.location, f"runs on dense copies, because {obstacle}")

    def _report_slow(self, at: ir.Location, what: str) -> None:
        message = f"this sparse computation {what}"
        if self.options.host_work == "error":
            self._source.report(BuildError(message, at=at, help=_ALLOW))
        elif self.options.host_work == "warn":
            self._source.warn(message, at=at, help=_ALLOW)

    @property
    def keeps_order(self) -> bool:
        return self._source.keeps_order

    def must_keep_order(self, op: ir.Operation) -> bool:
        """Whether its sums must be those of sequential loops, bit for bit."""
        elements = (type.element_type for type in op.results.types)
        is_inexact = any(isinstance(each, ir.FloatType | ir.ComplexType) for each in elements)
        return self.keeps_order and is_inexact
