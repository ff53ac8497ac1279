"""Argument packs: a call's values in one buffer, as `gpubuild/program.h` lays them out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlir import ir

from gpubuild.api.codegen.conversion import llvm_call
from gpubuild.api.rewrite import byte_size, create, symbol_name
from gpubuild.model.diagnostics import BuildError

_Path = tuple[int, ...]


def signature_of(function: ir.Operation) -> tuple[list[ir.Type], list[ir.Type]]:
    """The parameter types of an `llvm.func`, and its result type if it has one."""
    result, _, rest = _split(str(function.attributes["function_type"].value)[len("!llvm.func<") :])
    parameters = _members(rest[: rest.rindex(")")])
    return parameters, [] if result == "void" else [_parse(result)]


def define_unpacker(
    function: ir.Operation, name: str, result_count: int = 1, *, optimize: bool = True
) -> None:
    """Define `void name(const void *arguments, void *results)`, which calls the `llvm.func`.

    Several results come as one struct, which only their count tells from a complex number.
    """
    parameters, results = signature_of(function)
    pointer = ir.Type.parse("!llvm.ptr")
    with ir.InsertionPoint.after(function), function.location:
        wrapper = create(
            "llvm.func",
            regions=1,
            sym_name=ir.StringAttr.get(name),
            function_type="!llvm.func<void (ptr, ptr)>",
        )
        if not optimize:
            _leave_unoptimized(wrapper)
        block = wrapper.regions[0].blocks.append(pointer, pointer)
        with ir.InsertionPoint(block):
            source, destination = map(_Cursor, block.arguments)
            call = llvm_call(symbol_name(function), list(map(source.load, parameters)), results)
            for result in call.results:
                destination.store(result, split=result_count > 1)
            create("llvm.return")


def define_packer(declaration: ir.Operation, callee: str, direct: int) -> None:
    """Give an `llvm.func` a body that calls `callee`, and make it internal.

    The first `direct` parameters are passed on as they are, and the rest in a pack after them.
    """
    parameters, results = signature_of(declaration)
    size = sum(_padded(field) for t in parameters[direct:] for _, field in _fields(t))
    declaration.attributes["linkage"] = ir.Attribute.parse("#llvm.linkage<internal>")
    _leave_unoptimized(declaration)
    with declaration.location:
        block = declaration.regions[0].blocks.append(*parameters)
        with ir.InsertionPoint(block):
            word, pointer = ir.IntegerType.get_signless(64), ir.Type.parse("!llvm.ptr")
            words = ir.IntegerAttr.get(word, size // 8)
            count = create("llvm.mlir.constant", (), [word], value=words).result
            memory = create("llvm.alloca", [count], [pointer], elem_type="i64").result
            pack, arguments = _Cursor(memory), list(block.arguments)
            for argument in arguments[direct:]:
                pack.store(argument)
            call = llvm_call(callee, [*arguments[:direct], memory], results)
            create("llvm.return", call.results)


def _leave_unoptimized(function: ir.Operation) -> None:
    """There is nothing to gain in a run of loads and stores, and LLVM is slow to find that out."""
    for name in ("no_inline", "optimize_none"):
        function.attributes[name] = ir.UnitAttr.get()


class _Cursor:
    """A position in an argument pack."""

    def __init__(self, memory: ir.Value) -> None:
        self._memory = memory
        self._offset = 0

    def _next(self, field: ir.Type) -> ir.Value:
        offset = ir.DenseI32ArrayAttr.get([self._offset])
        self._offset += _padded(field)
        return create(
            "llvm.getelementptr",
            [self._memory],
            [self._memory.type],
            rawConstantIndices=offset,
            elem_type="i8",
        ).result

    def load(self, type: ir.Type) -> ir.Value:
        return create("llvm.load", [self._next(type)], [type], alignment="8").result

    def store(self, value: ir.Value, split: bool = False) -> None:
        for path, field in _fields(value.type, split=split):
            member = value
            if path:
                position = ir.DenseI64ArrayAttr.get(list(path))
                member = create("llvm.extractvalue", [value], [field], position=position).result
            if isinstance(field, ir.IntegerType) and field.width < (bits := 8 * _size(field)):
                extension = "llvm.zext" if field.width == 1 else "llvm.sext"
                member = create(extension, [member], [ir.IntegerType.get_signless(bits)]).result
            create("llvm.store", [member, self._next(field)], alignment="8")


def _fields(
    type: ir.Type, path: _Path = (), split: bool = False
) -> Iterator[tuple[_Path, ir.Type]]:
    """The parts of a value that are stored separately. A complex number or an array stays whole."""
    members = _struct_members(type)
    if members is None or (_is_complex(members) and not split):
        yield path, type
    else:
        for index, member in enumerate(members):
            yield from _fields(member, (*path, index))


def _is_complex(members: Sequence[ir.Type]) -> bool:
    is_pair = len(members) == 2 and members[0] == members[1]
    return is_pair and isinstance(members[0], ir.FloatType | ir.IntegerType)


def _padded(type: ir.Type) -> int:
    return -(-_size(type) // 8) * 8


def _size(type: ir.Type) -> int:
    text = str(type)
    if text.startswith("!llvm.array<"):
        count, _, element = text[len("!llvm.array<") : -1].partition(" x ")
        return int(count) * _size(_parse(element))
    if (members := _struct_members(type)) is not None and _is_complex(members):
        return 2 * _size(members[0])
    if (size := byte_size(type)) is None:
        raise BuildError(f"a value of type {type} cannot be passed here", at=ir.Location.current)
    return size


# The bindings cannot take apart LLVM's function, array and literal struct types, so their text is.


def _struct_members(type: ir.Type) -> list[ir.Type] | None:
    text = str(type)
    return _members(text[len("!llvm.struct<(") : -2]) if text.startswith("!llvm.struct<(") else None


def _members(text: str) -> list[ir.Type]:
    members = []
    while text:
        first, _, text = _split(text, ", ")
        if first != "...":
            members.append(_parse(first))
    return members


def _split(text: str, separator: str = " (") -> tuple[str, str, str]:
    """Like `partition`, but never inside angle brackets."""
    depth = 0
    for index, character in enumerate(text):
        if depth == 0 and text.startswith(separator, index):
            return text[:index], separator, text[index + len(separator) :]
        depth += (character == "<") - (character == ">")
    return text, "", ""


def _parse(text: str) -> ir.Type:
    return ir.Type.parse(f"!llvm.{text}" if text.startswith(("ptr", "struct", "array")) else text)
