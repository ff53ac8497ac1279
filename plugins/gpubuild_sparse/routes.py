"""Choosing the route of each product, and putting the product in the place of its linalg op."""

from __future__ import annotations

import itertools
from dataclasses import replace

from mlir import ir

from gpubuild.api import BuildError, Route, Source, position_of, rewrite
from gpubuild_sparse.builders.scalars import require, values_of
from gpubuild_sparse.builders.tensors import empty, transposed
from gpubuild_sparse.formats.matrices import Matrix
from gpubuild_sparse.formats.parts import buffer_of, joined, parts_of, replace_by_parts, sizes_of
from gpubuild_sparse.formats.storage import Storage
from gpubuild_sparse.matmul import library
from gpubuild_sparse.matmul.placeholders import Work, defer
from gpubuild_sparse.matmul.recognition import Product
from gpubuild_sparse.options import Options

_ALLOW = 'set stage.sparse.host-work = "allow" if that is what you want'


class Router:
    def __init__(self, source: Source, options: Options, only_loops: bool) -> None:
        """With `only_loops`, no computation is a product, or a kernel over stored values."""
        self._source, self.only_loops = source, only_loops
        self._options = (
            replace(options, strategy="auto", host_work="allow") if only_loops else options
        )
        self._names = set(rewrite.symbols_in(source.module.operation))

    def name(self, op: ir.Operation, word: str) -> str:
        """For a kernel: the function's name and then `word`."""
        function = op if op.name == "func.func" else rewrite.function_of(op)
        stem = f"{rewrite.symbol_name(function)}_{word}"
        numbered = (f"{stem}_{number}" for number in itertools.count(1))
        name = next(name for name in itertools.chain([stem], numbered) if name not in self._names)
        self._names.add(name)
        return name

    def note(self, op: ir.Operation, operation: str, route: str, reason: str = "") -> None:
        self._source.routes.append(Route(operation, route, reason, position_of(op)))

    def note_host(self, at: ir.Location, operation: str, obstacle: str | None) -> None:
        """Work that is a kernel, unless `obstacle` keeps it on the host."""
        route = "kernels" if obstacle is None else "host"
        self._source.routes.append(Route(operation, route, obstacle or "", position_of(at)))
        if obstacle is not None:
            self._tell_of_slowness(at, f"runs on the host, because {obstacle}")

    def note_dense(self, op: ir.Operation, obstacle: str | None) -> None:
        """Work on dense copies. With an `obstacle`, they may be far larger than all else."""
        self.note(op, "dense copies", "kernels", obstacle or "")
        if obstacle is not None:
            self._tell_of_slowness(op.location, f"runs on dense copies, because {obstacle}")

    def _tell_of_slowness(self, at: ir.Location, what: str) -> None:
        message = f"this sparse computation {what}"
        if self._options.host_work == "error":
            self._source.report(BuildError(message, at=at, help=_ALLOW))
        elif self._options.host_work == "warn":
            self._source.warn(message, at=at, help=_ALLOW)

    @property
    def keeps_order(self) -> bool:
        return self._source.keeps_order

    def must_keep_order(self, op: ir.Operation) -> bool:
        """Whether its sums must be those of sequential loops, bit for bit."""
        elements = (type.element_type for type in op.results.types)
        is_inexact = any(isinstance(each, ir.FloatType | ir.ComplexType) for each in elements)
        return self.keeps_order and is_inexact

    def refuse_without_library(self, op: ir.Operation) -> None:
        """For an op that is not one of the products."""
        if self._options.strategy == "library":
            raise BuildError(
                f"the sparse library has no call for this `{op.name}`",
                at=op,
                help='set stage.sparse.strategy = "auto" or "kernels"',
                notes=["it has SpMV and SpMM over COO, CSR, CSC, BSR and 2:4, SDDMM and SpGEMM"],
            )

    def can_place(self, op: ir.Operation, product: Product) -> bool:
        """False for a product that has neither a call nor kernels, so that loops must do it."""
        if self.must_keep_order(op) and self._options.strategy == "library":
            message = "the sparse library does not add in the written order"
            raise BuildError(message, at=op, help='set stage.sparse.strategy = "auto" or "kernels"')
        if self.must_keep_order(op):
            return False
        has_route = product.kind != "spgemm" or library.obstacle(product) is None
        return has_route or self._options.strategy != "auto"

    def place(self, op: ir.Operation, product: Product) -> None:
        storage = Storage.of(product.matrix.type)
        routes = self._routes(op, product, storage)
        name, parts = self.name(op, product.kind), parts_of(product.matrix)
        if product.kind == "spgemm":
            left, right = (self._on_buffers(value) for value in (product.matrix, *product.others))
            result = Storage.of(product.out.type)
            sizes = [size.value for size in (left.sizes[0], right.sizes[1])]
            if (width := getattr(result.coordinate, "width", 64)) < 32:
                require(
                    right.sizes[1] <= 1 << width, f"the product is too wide for crdWidth = {width}"
                )
            arrays = library.multiply_sparse(name, left, right, result)
            replace_by_parts(op, [*sizes[:: -1 if result.levels[0].dimension else 1], *arrays])
            return
        work = Work(product.kind, name, storage.about.text, routes, product.transposed)
        if product.kind == "sddmm":
            values = defer(work, [*parts[:-1], *product.others], parts[-1:])
            replace_by_parts(op, [*parts[:-1], *values])
            return
        # Both routes want the dense matrices row-major, to read and write whole rows.
        _, turns_dense, turns_out = product.transposed
        dense = transposed(product.others[0]) if turns_dense else product.others[0]
        (out,) = defer(
            work, [*parts, dense], [transposed(product.out) if turns_out else product.out]
        )
        rewrite.replace_op(op, [transposed(out) if turns_out else out])

    def compress(self, op: ir.Operation, dense: ir.Value, storage: Storage) -> ir.Value:
        """A conversion of a dense matrix to 2:4."""
        sizes = sizes_of(dense)
        self.note(op, "convert 2:4", "kernels")
        name, count = self.name(op, "compress"), sizes[0] * sizes[1] // 2
        work = Work("compress", name, storage.about.text, prunes=self._options.prune)
        arrays = [empty([count], type.element_type) for type in storage.part_types[2:]]
        return joined([*values_of(*sizes), *defer(work, [dense], arrays)], storage.type)

    def _routes(self, op: ir.Operation, product: Product, storage: Storage) -> list[str]:
        strategy, vendor = self._options.strategy, library.name_for(storage)
        operation, obstacle = f"{product.kind} {storage.about.format}", library.obstacle(product)
        if obstacle is not None and strategy == "library":
            help = 'set stage.sparse.strategy = "auto" or "kernels"'
            raise BuildError(f"{vendor} {obstacle}", at=op, help=help)
        if product.kind == "spgemm":
            if strategy == "kernels":
                message = "the product of two sparse matrices has no kernels, only a library call"
                raise BuildError(
                    message, at=op, help='set stage.sparse.strategy = "auto" or "library"'
                )
            routes = ["library"]
        elif strategy == "auto":
            routes = ["kernels"] if obstacle else ["library", "kernels"]
        else:
            routes = [strategy]
        reason = f"{vendor} {obstacle}" if obstacle and strategy == "auto" else ""
        self.note(op, operation, ", else ".join(routes), reason)
        return routes

    def _on_buffers(self, value: ir.Value) -> Matrix:
        parts = parts_of(value)
        return Matrix(Storage.of(value.type), [*parts[:2], *map(buffer_of, parts[2:])])
