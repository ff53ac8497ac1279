"""The address spaces that the back end demands, where a program has only generic pointers."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite

_GENERIC, _GLOBAL, _SHARED, _PRIVATE = 0, 1, 3, 5


def allocate_private_buffers(module: ir.Operation) -> None:
    """Make each private attribution a `memref.alloca`, since its type no longer says `private`."""
    for function in (op for op in rewrite.symbols_in(module).values() if op.name == "gpu.func"):
        attributes, entry = function.attributes, function.regions[0].blocks[0]
        first = len(entry.arguments) - len(rewrite.attributions_of(function)[1])
        key, tables = "private_attrib_attrs", []
        if key in attributes:
            tables = list(attributes[key])
            del attributes[key]
        while len(entry.arguments) > first:
            buffer, table = entry.arguments[first], tables.pop(0) if tables else {}
            with rewrite.at_start(entry):
                new = rewrite.allocate("memref.alloca", buffer.type)
            if "llvm.align" in table:
                new.owner.attributes["alignment"] = table["llvm.align"]
            buffer.replace_all_uses_with(new)
            entry.erase_argument(first)


def place_memory(module: ir.Operation) -> None:
    """Put the stack and the globals of a module of `llvm` ops where they belong."""
    moved = set()
    for name, op in rewrite.symbols_in(module).items():
        if op.name == "llvm.mlir.global":
            space = op.attributes["addr_space"]
            if space.value == _GENERIC:
                op.attributes["addr_space"] = ir.IntegerAttr.get(space.type, _GLOBAL)
                moved.add(name)
            elif space.value == _SHARED and _is_empty(op):
                _make_external(op)
    _hoist_allocas(module)
    generic = _pointer(_GENERIC)
    for op in rewrite.find(module, *_POINTER_OPS):
        if op.name.startswith("llvm.intr.lifetime."):
            op.erase()  # only a hint, and one that cannot see through a cast
        elif op.name == "llvm.intr.stackrestore":
            if op.operands[0].type == generic:
                with rewrite.before(op):
                    op.operands[0] = _cast(op.operands[0], _PRIVATE).result
        elif op.name == "llvm.mlir.addressof":
            if op.attributes["global_name"].value in moved:
                _set_space(op, _GLOBAL)
        elif op.result.type == generic:
            _set_space(op, _PRIVATE)


def _hoist_allocas(module: ir.Operation) -> None:
    """Outside the entry block, even a fixed size would come from the small dynamic stack."""
    for op in rewrite.find(module, "llvm.alloca"):
        entry = op.parent.regions[0].blocks[0]
        size = rewrite.defining_op(op.operands[0])
        if size and op.block != entry and rewrite.constant_of(op.operands[0]) is not None:
            op.move_before(entry.operations[0])
            with rewrite.before(op):
                op.operands[0] = size.clone(ir.InsertionPoint.current).operation.result


_POINTER_OPS = (
    *("llvm.alloca", "llvm.mlir.addressof", "llvm.intr.stacksave", "llvm.intr.stackrestore"),
    *("llvm.intr.lifetime.start", "llvm.intr.lifetime.end"),
)


def _pointer(space: int) -> ir.Type:
    return ir.Type.parse(f"!llvm.ptr<{space}>")


def _cast(pointer: ir.Value, space: int) -> ir.Operation:
    return rewrite.create("llvm.addrspacecast", [pointer], [_pointer(space)])


def _set_space(op: ir.Operation, space: int) -> None:
    op.result.set_type(_pointer(space))
    with rewrite.after(op):
        cast = _cast(op.result, _GENERIC)
    op.result.replace_all_uses_except(cast.result, cast)


def _is_empty(variable: ir.Operation) -> bool:
    return str(variable.attributes["global_type"].value).startswith("!llvm.array<0 x")


def _make_external(variable: ir.Operation) -> None:
    """Dynamic shared memory is an external array. LLVM would drop accesses to one of its own."""
    keys = ("sym_name", "global_type", "addr_space", "alignment")
    kept = {key: variable.attributes[key] for key in keys if key in variable.attributes}
    with rewrite.before(variable):
        rewrite.create("llvm.mlir.global", regions=1, linkage="#llvm.linkage<external>", **kept)
    variable.erase()
