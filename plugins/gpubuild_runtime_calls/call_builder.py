"""Building calls of the runtime in host code.

Most of its functions take a pack: a pointer to their further arguments, laid out in memory. That
layout is known only once memrefs are lowered. So a call goes to a stub that takes the values as
ordinary arguments, and `define_stubs` later gives the stub a body that packs them.
"""

from __future__ import annotations

from collections.abc import Sequence

from mlir import ir

from gpubuild.api import BuildError, codegen, rewrite

_STUB = "gpubuild.stub."
_UNRANKED = -1


class CallBuilder:
    def __init__(self, module: ir.Operation) -> None:
        self._module = module
        self._symbols = set(rewrite.symbols_in(module))
        self._stubs: dict[tuple[str, ir.Type], str] = {}
        self.i32, self.i64 = ir.IntegerType.get_signless(32), ir.IntegerType.get_signless(64)
        self.pointer = ir.Type.parse("!llvm.ptr")

    def call(
        self,
        name: str,
        direct: Sequence[ir.Value] = (),
        packed: Sequence[ir.Value] | None = None,
        results: Sequence[ir.Type] = (),
    ) -> ir.Operation:
        """Call `name(direct…)`, or `name(direct…, pack)` if there is anything to pack."""
        operands = [*direct, *(packed or ())]
        type = ir.FunctionType.get([value.type for value in operands], list(results))
        if packed is None:
            callee = self._declare(name, type)
        elif not (callee := self._stubs.get((name, type), "")):
            inputs = [*type.inputs[: len(direct)], self.pointer]
            self._declare(name, ir.FunctionType.get(inputs, list(results)))
            callee = f"{_STUB}{name}.{len(direct)}.{len(self._symbols)}"
            self._stubs[name, type] = self._declare(callee, type)
        return rewrite.create(
            "func.call", operands, results, callee=ir.FlatSymbolRefAttr.get(callee)
        )

    def call_on_memrefs(
        self,
        name: str,
        leading: Sequence[ir.Value],
        packed: Sequence[ir.Value],
        results: Sequence[ir.Type] = (),
    ) -> ir.Operation:
        """Call `name(leading…, size, rank, pack)`, with the element size and rank of the first."""
        type = packed[0].type
        rank = type.rank if isinstance(type, ir.MemRefType) else _UNRANKED
        return self.call(
            name, [*leading, self.element_size(type), self.int64(rank)], packed, results
        )

    def int64(self, number: int) -> ir.Value:
        return rewrite.constant(number, self.i64)

    def int32(self, number: int) -> ir.Value:
        return rewrite.constant(int(number), self.i32)

    def element_size(self, memref: ir.Type) -> ir.Value:
        if (size := rewrite.byte_size(memref.element_type)) is None:
            message = f"a {memref} cannot be used with a device"
            help = "its elements have no fixed size"
            raise BuildError(message, at=ir.Location.current, help=help)
        return self.int64(size)

    def address(self, symbol: str) -> ir.Value:
        """The address of something that the link defines."""
        return self._global(symbol, "external", None)

    def string(self, text: str) -> ir.Value:
        return self._global(f"gpubuild.text.{len(self._symbols)}", "private", text.encode() + b"\0")

    def _global(self, name: str, linkage: str, data: bytes | None) -> ir.Value:
        self._add_symbol(
            "llvm.mlir.global",
            name,
            global_type=f"!llvm.array<{len(data or b' ')} x i8>",
            linkage=f"#llvm.linkage<{linkage}>",
            constant="unit",
            **({} if data is None else {"value": ir.StringAttr.get(data)}),
        )
        symbol = ir.FlatSymbolRefAttr.get(name)
        return rewrite.create("llvm.mlir.addressof", (), [self.pointer], global_name=symbol).result

    def _declare(self, name: str, type: ir.Type) -> str:
        self._add_symbol(
            "func.func", name, sym_visibility='"private"', function_type=ir.TypeAttr.get(type)
        )
        return name

    def _add_symbol(self, op: str, name: str, **attributes: ir.Attribute | str) -> None:
        if name not in self._symbols:
            self._symbols.add(name)
            with ir.InsertionPoint(self._module.regions[0].blocks[0]):
                rewrite.create(op, regions=1, sym_name=ir.StringAttr.get(name), **attributes)


def is_runtime_call(op: ir.Operation) -> bool:
    return op.name == "func.call" and str(op.attributes["callee"].value).startswith(_STUB)


def define_stubs(module: ir.Operation) -> None:
    """Give each stub its body, once the module is in the `llvm` dialect."""
    for name, op in rewrite.symbols_in(module).items():
        if name.startswith(_STUB):
            callee, direct, _ = name.removeprefix(_STUB).split(".")
            codegen.define_packer(op, callee, int(direct))
