"""Conversions that MLIR would get wrong, as steps that it or a kernel gets right.

It leaves the groups of 2:4 short, writes past a block that the matrix does not fill, keeps entries
that repeat, and cannot always change the element type.
"""

from __future__ import annotations

from mlir import ir

from gpubuild.api import rewrite
from gpubuild_sparse.expressions import Array, Number, Numbers, choose, loop, make, number, require
from gpubuild_sparse.parts import joined, parts_of, size_of
from gpubuild_sparse.storage import Storage, is_slice, is_sparse
from gpubuild_sparse.structured import copied, selection, sliced


def first_step(op: ir.Operation) -> ir.Operation | None:
    """An op to lower before the conversion `op`, whose operand is then its result."""
    source, result = op.operands[0].type, op.result.type
    if not is_sparse(source) or not is_sparse(result) or source.encoding == result.encoding:
        return None
    if Storage.of(result, op).about.format == "2:4":
        return conversion(
            op.operands[0], ir.RankedTensorType.get(source.shape, source.element_type)
        )
    if _repeats(source) and not _repeats(result) and source != (listed := _list_type(source, True)):
        return conversion(op.operands[0], listed)
    return None


def prepared(value: ir.Value, result: ir.Type) -> ir.Value:
    """`value` with the elements of `result`, and its repeated entries summed if they must be."""
    if is_slice(value.type):
        return value
    if is_sparse(result):
        for level in (level for level in Storage.of(result).levels if level.modulus):
            is_whole = (size_of(value, level.dimension) % (level.modulus or 1)).equals(0)
            require(is_whole, f"a size of the tensor is not a multiple of {level.modulus}")
        if is_sparse(value.type) and _repeats(value.type) and not _repeats(result):
            value = _summed(value)
    elements = (value.type.element_type, result.element_type)
    if elements[0] == elements[1] or not all(map(_is_real, elements)):
        return value
    if not is_sparse(value.type):
        return _recast(value, elements[1])
    *parts, values = parts_of(value)
    type = ir.RankedTensorType.get(value.type.shape, elements[1], value.type.encoding)
    return joined([*parts, _recast(values, elements[1])], type)


def read_as_list(new: ir.Operation) -> list[ir.Operation]:
    """Replace a `sparse_tensor.new` of blocks by one of entries, and a conversion."""
    with rewrite.before(new):
        listed = rewrite.create(new.name, list(new.operands), [_list_type(new.result.type, False)])
        converted = conversion(listed.result, new.result.type)
    rewrite.replace_op(new, [converted.result])
    return [listed, converted]


def conversion(value: ir.Value, type: ir.Type) -> ir.Operation:
    return rewrite.create("sparse_tensor.convert", [value], [type])


def _repeats(type: ir.Type) -> bool:
    return not Storage.of(type).levels[-1].unique


def _list_type(type: ir.Type, repeats: bool) -> ir.Type:
    """Sorted COO, with an array for each dimension."""
    formats = ["compressed(nonunique)", *["singleton(nonunique, soa)"] * (type.rank - 1)]
    if not repeats:
        formats[-1] = "singleton(soa)" if type.rank > 1 else "compressed"
    dimensions = ", ".join(f"d{axis}" for axis in range(type.rank))
    levels = ", ".join(f"d{axis} : {format}" for axis, format in enumerate(formats))
    encoding = ir.Attribute.parse(
        f"#sparse_tensor.encoding<{{map = ({dimensions}) -> ({levels})}}>"
    )
    return ir.RankedTensorType.get(type.shape, type.element_type, encoding)


def _summed(listed: ir.Value) -> ir.Value:
    """A sorted list with each run of entries at one place as one entry."""
    parts, rank = parts_of(listed), listed.type.rank
    *axes, values = arrays = [Array(copied(part)) for part in parts[rank:]]
    add = "complex.add" if isinstance(values.element, ir.ComplexType) else None

    def take(entry: Number, count: Number, *kept: Number) -> Numbers:
        before, is_same = choose(entry.equals(0), entry, entry - 1), entry.differs(0)
        for axis in axes:
            is_same &= axis.load(entry).equals(axis.load(before))
        slot, new = choose(is_same, count - 1, count), [array.load(entry) for array in arrays]
        old = Array(kept[-1].value).load(slot)
        sum = make(add, [old, new[-1]], old.type) if add else old + new[-1]
        new[-1] = choose(is_same, sum, new[-1])
        pairs = zip(new, kept, strict=True)
        return [slot + 1, *(make("tensor.insert", [*pair, slot], pair[1].type) for pair in pairs)]

    start = [number(0), *(Number(copied(array.value)) for array in arrays)]
    count, *kept = loop((0, values.size(), 1), take, start)
    shortened = [sliced(Array(array.value), number(0), count).value for array in kept]
    return joined([*parts[:rank], *shortened], _list_type(listed.type, False))


def _is_real(element: ir.Type) -> bool:
    return isinstance(element, ir.IntegerType | ir.FloatType)


def _recast(tensor: ir.Value, element: ir.Type) -> ir.Value:
    type, source = ir.RankedTensorType.get(tensor.type.shape, element), Array(tensor)
    sizes = [source.size(axis).value for axis in range(type.rank) if type.is_dynamic_dim(axis)]
    out = rewrite.create("tensor.empty", sizes, [type]).result
    op = rewrite.create_generic([tensor], [out], [selection(type.rank, range(type.rank))] * 2)
    with ir.InsertionPoint(body := rewrite.add_body(op)):
        value = Number(body.arguments[0])
        from_float, to_float = (isinstance(each, ir.FloatType) for each in (value.type, element))
        if from_float != to_float:
            value = make("arith.sitofp" if to_float else "arith.fptosi", [value], element)
        elif to_float and value.type.width == element.width:  # f16 and bf16
            value = value.to(ir.F32Type.get())
        rewrite.create("linalg.yield", [value.to(element, signed=True).value])
    return op.result
