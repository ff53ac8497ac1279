"""`vector.print` in a kernel and `gpu.printf` on the host, each through the other side's printf."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mlir import ir

from gpubuild.api import BuildError, HostCode, codegen, rewrite
from gpubuild.api.rewrite import cast
from gpubuild_lower import values
from gpubuild_lower.values import integer

_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}
_MOST_ARGUMENTS = 32  # that CUDA's printf takes

_Piece = tuple[bytes, ir.Value | None]


def _promoted(value: ir.Value) -> ir.Value:
    """A value as C passes it to a variadic function."""
    type = value.type
    if isinstance(type, ir.IndexType):
        return cast("index_cast", value, integer(64))
    if isinstance(type, ir.FloatType):
        return cast("extf" if type.width < 64 else "truncf", value, ir.F64Type.get())
    if not isinstance(type, ir.IntegerType) or type.width > 64:
        help = "print integers of up to 64 bits, floats, and vectors of them"
        raise BuildError(
            f"a value of type {type} cannot be printed", at=ir.Location.current, help=help
        )
    if not type.is_signless:
        name = "builtin.unrealized_conversion_cast"
        value = rewrite.create(name, [value], [integer(type.width)]).result
    extension = "extui" if type.width == 1 or type.is_unsigned else "extsi"
    return cast(extension, value, integer(32 if type.width <= 32 else 64))


def promote_arguments(op: ir.Operation) -> None:
    with rewrite.before(op):
        for index, value in enumerate(op.operands):
            op.operands[index] = _promoted(value)


def _pieces(value: ir.Value) -> Iterator[_Piece]:
    type = value.type
    if isinstance(type, ir.VectorType):
        yield from _nested(list(type.shape) or [1], iter(values.elements_of(value)))
    elif isinstance(type, ir.FloatType):
        yield b"%g", _promoted(value)
    else:
        is_unsigned = isinstance(type, ir.IndexType) or getattr(type, "is_unsigned", False)
        wide = _promoted(value)
        yield (b"%ll" if wide.type.width == 64 else b"%") + (b"u" if is_unsigned else b"d"), wide


def _nested(shape: Sequence[int], elements: Iterator[ir.Value]) -> Iterator[_Piece]:
    for index in range(shape[0]):
        yield b", " if index else b"( ", None
        yield from _nested(shape[1:], elements) if shape[1:] else _pieces(next(elements))
    yield b" )", None


def print_through_printf(op: ir.Operation) -> None:
    """In as few calls as can be, so that the lines of threads do not mix."""
    attributes = op.attributes
    with rewrite.before(op):
        pieces = list(_pieces(op.operands[0])) if len(op.operands) else []
        if "stringLiteral" in attributes:
            ending = attributes["stringLiteral"].value_bytes.replace(b"%", b"%%")
        else:
            ending = _PUNCTUATION[codegen.case_of(op, "punctuation")].encode()
        text, arguments = b"", list[ir.Value]()
        for piece, value in pieces:
            if value is not None and len(arguments) == _MOST_ARGUMENTS:
                rewrite.create("gpu.printf", arguments, format=ir.StringAttr.get(text))
                text, arguments = b"", []
            text += piece
            arguments += [] if value is None else [value]
        rewrite.create("gpu.printf", arguments, format=ir.StringAttr.get(text + ending))
    op.erase()


def print_on_host(host: HostCode) -> None:
    """Turn the host's `gpu.printf` into the C library's."""
    module = host.module.operation
    for index, op in enumerate(rewrite.find(module, "gpu.printf")):
        if "printf" not in ir.SymbolTable(module):
            rewrite.declare(module, "llvm.func @printf(!llvm.ptr, ...) -> i32")
        promote_arguments(op)
        text, name = op.attributes["format"].value_bytes + b"\0", f"@gpubuild.format.{index}"
        rewrite.declare(
            module, f"llvm.mlir.global private constant {name}({ir.StringAttr.get(text)})"
        )
        with rewrite.before(op):
            values.call("gb_settle", [], [])  # Earlier kernels print first.
            pointer = ir.Type.parse("!llvm.ptr")
            address = rewrite.create("llvm.mlir.addressof", (), [pointer], global_name=name).result
            signature = "!llvm.func<i32 (ptr, ...)>"
            operands = [address, *op.operands]
            codegen.llvm_call("printf", operands, [integer(32)], var_callee_type=signature)
        op.erase()
