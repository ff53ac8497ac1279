"""Scalable vectors, at one fixed `vscale`. A valid program is right for any `vscale`."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from mlir import ir

from gpubuild.api import BuildError, rewrite
from gpubuild_transform.types import replace_types

_SETTERS = ("setArmVLBits", "setArmSVLBits")  # of MLIR's runner
_BITS = 128  # for each unit of vscale
_QUERIES = ("vector.vscale", "llvm.intr.vscale")
_LENGTH = "arm_sme.streaming_vl"
_WIDTHS = {"byte": 8, "half": 16, "word": 32, "double": 64}
_SIZES = {"vector.constant_mask": "mask_dim_sizes", "vector.extract_strided_slice": "sizes"}


def fix_vscale(module: ir.Operation, names: Collection[str], types: Iterable[ir.Type]) -> None:
    """It is 1, unless the program asks the runner for another length."""
    scale = _requested_vscale(module)
    if not any(map(_is_scalable, types)) and not any(n in names for n in (*_QUERIES, _LENGTH)):
        return

    def fixed(type: ir.Type) -> ir.Type:
        if not _is_scalable(type):
            return type
        return ir.VectorType.get(_scaled(list(type.shape), type, scale), type.element_type)

    for op in rewrite.find(module)[:-1]:
        with rewrite.before(op):
            if op.name in _QUERIES:
                rewrite.replace_op(op, [rewrite.constant(scale, op.result.type)])
            elif op.name == _LENGTH:
                (bits,) = (
                    n for name, n in _WIDTHS.items() if name in str(op.attributes["type_size"])
                )
                rewrite.replace_op(op, [rewrite.constant(scale * _BITS // bits)])
            elif op.name.startswith(("arm_sme.", "arm_sve.")):
                message = f"`{op.name}` needs an extension of Arm's processors"
                raise BuildError(message, at=op, help="write it with the vector dialect")
            elif op.name == "vector.print" and any(_is_tile(value.type) for value in op.operands):
                _print_rows(op, scale)
            elif op.name.startswith("vector.scalable."):
                rewrite.replace_op(op, [_as_strided_slice(op, scale)])
            elif op.name in _SIZES:
                sizes = [getattr(n, "value", n) for n in op.attributes[_SIZES[op.name]]]
                sizes = _scaled(sizes, op.result.type, scale)
                is_mask = op.name == "vector.constant_mask"
                new = ir.DenseI64ArrayAttr.get(sizes) if is_mask else ir.Attribute.parse(str(sizes))
                op.attributes[_SIZES[op.name]] = new
            elif op.name.endswith(".constant") and _is_scalable(op.result.type):
                splat = op.attributes["value"].get_splat_value()
                type = fixed(op.result.type)
                op.attributes["value"] = ir.DenseElementsAttr.get_splat(type, splat)
    replace_types(module, fixed)


def _is_scalable(type: ir.Type) -> bool:
    return isinstance(type, ir.VectorType) and type.scalable


def _is_tile(type: ir.Type) -> bool:
    return _is_scalable(type) and list(type.scalable_dims) == [True, True]


def _print_rows(op: ir.Operation, scale: int) -> None:
    """MLIR prints a vector that is scalable both ways with a line for each row."""
    (tile,), (count, length) = op.operands, op.operands[0].type.shape
    type = ir.VectorType.get([length * scale], tile.type.element_type)
    for number in range(count * scale):
        at = ir.DenseI64ArrayAttr.get([number])
        row = rewrite.create("vector.extract", [tile], [type], static_position=at)
        rewrite.create("vector.print", [row.result])
    op.erase()


def _scaled(numbers: list[int], type: ir.Type, scale: int) -> list[int]:
    """There may be numbers for the first axes only."""
    return [
        n * scale if grows else n for n, grows in zip(numbers, type.scalable_dims, strict=False)
    ]


def _as_strided_slice(op: ir.Operation, scale: int) -> ir.Value:
    """The position of a part that is itself scalable counts in units of vscale."""
    inserts = op.name == "vector.scalable.insert"
    part = op.operands[0].type if inserts else op.result.type
    offset, size = (_scaled([n], part, scale) for n in (op.attributes["pos"].value, part.shape[0]))
    name = f"vector.{'insert' if inserts else 'extract'}_strided_slice"
    sizes: dict[str, Any] = {} if inserts else {"sizes": str(size)}
    types = [op.result.type]
    return rewrite.create(
        name, op.operands, types, offsets=str(offset), strides="[1]", **sizes
    ).result


def _requested_vscale(module: ir.Operation) -> int:
    """Erases the calls that set it."""
    symbols, scales = rewrite.symbols_in(module), set[int]()
    setters = [n for n in _SETTERS if n in symbols and rewrite.is_declaration(symbols[n])]
    used = rewrite.symbols_used(module) if setters else {}
    for call in (call for name in setters for call in used.get(name, ())):
        bits = rewrite.constant_of(call.operands[0]) if len(call.operands) == 1 else None
        if bits is None or bits <= 0 or bits % _BITS or scales - {bits // _BITS}:
            message = f"scalable vectors have one length, a constant multiple of {_BITS} bits"
            raise BuildError(message, at=call, help="build a program for each length")
        scales.add(bits // _BITS)
        call.erase()
    return max(scales, default=1)
