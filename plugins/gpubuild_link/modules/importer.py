"""Private copies of other sources' functions, which kernels call in the place of declarations.

The host goes on calling the function itself, so its kernels are built once, with its own options.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from mlir import ir

from gpubuild.api import BuildError, Definition, Source, Symbol, position_of, rewrite
from gpubuild.api.kernel import IMPORT_OBSTACLE
from gpubuild_link.modules.symbol_graph import (
    forget_rename,
    is_public_definition,
    linked_name,
    make_private,
    signature_of,
    unused_name,
)


class Importer:
    def __init__(self, source: Source, table: ir.Operation) -> None:
        """`table` is the source's module, or a `gpu.module` in it."""
        self._source, self._table = source, table
        self._is_host = table.name != "gpu.module"
        self._imports = source.linkage.imports or {}
        self._symbols = rewrite.symbols_in(table)
        self._taken = {*self._symbols, *source.renames.values()}
        self._copies: dict[tuple[str, str], str] = {}
        """The name here of each symbol that has been copied, by its source and its name there."""
        self._pending: list[tuple[ir.Operation, str]] = []
        """Declarations, each with the name in the artifact of the function that it must match."""
        self._modules: list[ir.Module] = []

    def resolve(self, references: Mapping[str, Sequence[ir.Operation]]) -> None:
        """`references` has the users of each declaration that are to use the definition."""
        copied = {}
        for name, users in references.items():
            linked = linked_name(self._source, name) if self._is_host else name
            if copy := self._import(linked, self._symbols[name], users[0]):
                copied[name] = copy
                for user in users:
                    key = next(
                        k for k in ("callee", "value", "global_name") if k in user.attributes
                    )
                    user.attributes[key] = ir.FlatSymbolRefAttr.get(copy)
        for declaration, linked in self._pending:
            self._check(declaration, linked)
        roots = (op for op in rewrite.body_ops(self._table) if op.name != "gpu.module")
        used = {name for op in roots for name in rewrite.symbols_used(op)}
        for name in (name for name in copied if name not in used):
            self._symbols.pop(name).erase()
            if self._is_host:
                forget_rename(self._source, name)

    def _import(self, linked: str, declaration: ir.Operation, user: ir.Operation) -> str | None:
        """The name of the function's copy, if it can have one."""
        if (definition := self._imports.get(linked)) is None:
            return None
        if definition.obstacle:
            if any(op.name in ("gpu.launch", "gpu.module") for op in rewrite.ancestors(user)):
                raise BuildError(
                    f"no kernel can call `{linked}`, which {definition.obstacle}", at=user
                )
            IMPORT_OBSTACLE.put(declaration, definition.obstacle)
            return None
        self._pending.append((declaration, linked))
        if (definition.source, definition.symbol) not in self._copies:
            self._copy(definition, user)
        return self._copies[definition.source, definition.symbol]

    def _copy(self, definition: Definition, user: ir.Operation) -> None:
        self._modules.append(module := ir.Module.parse(definition.code))
        symbols, names, new = rewrite.symbols_in(module.operation), {}, []
        for name, op in symbols.items():
            if name not in definition.declared:
                if (key := (definition.source, name)) not in self._copies:
                    self._copies[key] = unused_name(f"{name}.imported", self._taken)
                    self._taken.add(self._copies[key])
                    self._symbols[self._copies[key]] = op
                    new.append(op)
                names[name] = self._copies[key]
        for name, linked in definition.declared.items():
            op = symbols[name]
            names[name] = self._import(linked, op, user) or self._declare(linked, op, user, new)
        rewrite.rename_symbols(module.operation, names)
        for op in new:
            if not rewrite.is_declaration(op):
                make_private(op)
                if "llvm.emit_c_interface" in op.attributes:
                    del op.attributes["llvm.emit_c_interface"]
            self._table.regions[0].blocks[0].append(op)

    def _declare(
        self, linked: str, declaration: ir.Operation, user: ir.Operation, new: list[ir.Operation]
    ) -> str:
        """The name here of a symbol that stays where it is defined."""
        source = self._source
        if not self._is_host and declaration.name.endswith(".global"):
            message = f"this call uses the global `{linked}`, which a `gpu.module` cannot reach"
            raise BuildError(message, at=user, help="pass it as an argument, or use a `gpu.launch`")
        for name, op in self._symbols.items():
            is_linked = is_public_definition(op) or rewrite.is_declaration(op)
            if is_linked and (linked_name(source, name) if self._is_host else name) == linked:
                return name
        name = unused_name(linked, self._symbols)
        if name != linked:
            source.renames = {**source.renames, name: linked}
        self._taken.add(name)
        self._symbols[name] = declaration
        new.append(declaration)
        return name

    def _check(self, declaration: ir.Operation, linked: str) -> None:
        definition = self._imports[linked]
        function = self._symbols[self._copies[definition.source, definition.symbol]]
        declared, defined = (f"{op.name} {signature_of(op)}" for op in (declaration, function))
        if declared != defined:
            raise BuildError(
                f"this declaration of `{linked}` disagrees with its definition",
                at=declaration,
                notes=[
                    f"it is declared as {declared}",
                    f"it is defined as  {defined} at {position_of(function)}",
                ],
            )
        at = position_of(declaration)
        symbol = Symbol(linked, "device function", signature_of(declaration), False, at)
        self._source.symbols.append(symbol)
