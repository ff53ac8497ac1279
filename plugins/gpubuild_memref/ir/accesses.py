"""The ops that read or write elements of a memref, in one form."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import frozen, rewrite
from gpubuild_memref.ir import affine, indices, loops
from gpubuild_memref.ir.indices import Index

ELEMENTS = {
    **dict.fromkeys(("memref.load", "memref.generic_atomic_rmw", "affine.load"), 0),
    **dict.fromkeys(("memref.store", "memref.atomic_rmw", "affine.store", "tensor.insert"), 1),
    "tensor.extract": 0,
}
"""Each op that takes one element, and which of its operands is the memref or the tensor."""

VECTORS = {
    **dict.fromkeys(("vector.load", "affine.vector_load", "vector.transfer_read"), 0),
    **dict.fromkeys(("vector.maskedload", "vector.maskedstore"), 0),
    **dict.fromkeys(("vector.gather", "vector.scatter"), 0),
    **dict.fromkeys(("vector.store", "affine.vector_store", "vector.transfer_write"), 1),
}


def start_of(op: ir.Operation, memref: int) -> list[Index]:
    """The indices of an access, whose memref is the operand with this number."""
    rest = [indices.folded(value) for value in list(op.operands)[memref + 1 :]]
    if op.name.startswith("affine."):
        return affine.apply(op.attributes["map"].value, rest)
    return rest[: op.operands[memref].type.rank]


@frozen
class Lanes:
    """Where each lane of a vector access goes."""

    memref: ir.Value
    start: list[Index]
    vector: ir.Value
    """The result, or what is stored."""
    axes: list[int | None]
    """For each dimension of the vector, the memref's that it runs along; None if broadcast."""
    clipped: list[bool]
    """For each dimension of the vector, whether lanes past the memref's end are left out."""
    mask: ir.Value | None = None
    offsets: ir.Value | None = None
    """Of a gather or a scatter."""
    fill: ir.Value | None = None
    """What lanes that are left out read: a scalar, or a vector."""

    @classmethod
    def of(cls, op: ir.Operation) -> Lanes:
        at, stores = VECTORS[op.name], op.name.endswith(("store", "scatter", "write"))
        memref, operands = op.operands[at], list(op.operands)
        rank, start = memref.type.rank, start_of(op, at)
        vector = operands[0 if at else -1] if stores else op.results[0]
        rest, count = operands[at + 1 + rank :], vector.type.rank
        if op.name.startswith("vector.transfer_"):
            dims = [ir.AffineDimExpr.get(axis) for axis in range(rank)]
            results = op.attributes["permutation_map"].value.results
            axes = [dims.index(result) if result in dims else None for result in results]
            clipped = [not promised.value for promised in op.attributes["in_bounds"]]
            fill = None if stores else rest.pop(0)
            masks = [*rest, *(op.parent.operands if op.parent.name == "vector.mask" else ()), None]
            return cls(memref, start, vector, axes, clipped, masks[0], None, fill)
        minor: list[int | None] = [n if n >= 0 else None for n in range(rank - count, rank)]
        if op.name.endswith(("gather", "scatter")):
            return cls(memref, start, vector, [None] * count, [False] * count, rest[1], *rest[::2])
        mask, fill = rest if op.name.startswith("vector.masked") else (None, None)
        return cls(memref, start, vector, minor, [False] * count, mask, None, fill)

    @property
    def is_scalar(self) -> bool:
        """Whether each lane is an element of the memref, and their number is known."""
        type = self.vector.type
        return type.element_type == self.memref.type.element_type and not type.scalable

    def position(self, lane: list[ir.Value]) -> list[Index]:
        position = list(self.start)
        for axis, index in zip(self.axes, lane, strict=True):
            if axis is not None:
                position[axis] = indices.add(position[axis], index)
        if self.offsets is not None:
            offset = extract(self.offsets, lane)
            if not isinstance(offset.type, ir.IndexType):
                offset = rewrite.create("arith.index_cast", [offset], [ir.IndexType.get()]).result
            position[-1] = indices.add(position[-1], offset)
        return position

    def is_active(self, lane: list[ir.Value], position: list[Index]) -> Index:
        conditions = [
            rewrite.compare_indices(
                "sle", indices.add(position[a], 1), rewrite.size_of(self.memref, a)
            )
            for a, clipped in zip(self.axes, self.clipped, strict=True)
            if clipped and a is not None
        ]
        if self.mask is not None:
            # A transfer's mask has the memref's order of dimensions, and none that is broadcast.
            along = sorted((a, n) for n, a in enumerate(self.axes) if a is not None)
            chosen = lane if self.offsets is not None else [lane[n] for _, n in along]
            conditions.append(extract(self.mask, chosen or [rewrite.constant(0)]))
        return rewrite.all_of(conditions)


def _flat(vector: ir.Value) -> ir.Value:
    type = ir.VectorType.get([indices.product(vector.type.shape)], vector.type.element_type)
    return reshaped(vector, type)


def reshaped(vector: ir.Value, type: ir.Type) -> ir.Value:
    is_same = type == vector.type
    return vector if is_same else rewrite.create("vector.shape_cast", [vector], [type]).result


_DYNAMIC_POSITION = "array<i64: -9223372036854775808>"


def extract(vector: ir.Value, lane: list[ir.Value]) -> ir.Value:
    """Only the last index of `vector.extract` may be dynamic, so the vector is flattened."""
    number = indices.total(map(indices.multiply, lane, indices.row_major(vector.type.shape)))
    operands, element = [_flat(vector), rewrite.index_value(number)], vector.type.element_type
    return rewrite.create(
        "vector.extract", operands, [element], static_position=_DYNAMIC_POSITION
    ).result


def scalarize(op: ir.Operation) -> None:
    """Replace a vector access with a loop that loads or stores one lane at a time."""
    with rewrite.before(op):
        lanes = Lanes.of(op)
        type, reads = lanes.vector.type, bool(len(op.results))
        count = indices.product(type.shape)

        def step(number: ir.Value, carried: list[ir.Value]) -> list[ir.Value]:
            lane = loops.delinearize(number, type.shape)
            position = lanes.position(lane)
            at = [rewrite.index_value(index) for index in position]

            def transfer() -> list[ir.Value]:
                if not reads:
                    rewrite.store(extract(lanes.vector, lane), lanes.memref, at)
                    return []
                operands = [rewrite.load(lanes.memref, at), carried[0], number]
                insert = rewrite.create(
                    "vector.insert", operands, [carried[0].type], static_position=_DYNAMIC_POSITION
                )
                return [insert.result]

            types = [value.type for value in carried]
            return rewrite.branch(lanes.is_active(lane, position), types, transfer, lambda: carried)

        first = []
        if reads:
            fill = lanes.fill or rewrite.create("ub.poison", (), [type]).result
            if fill.type != type:
                fill = rewrite.create("vector.broadcast", [fill], [type]).result
            first = [_flat(fill)]
        results = [reshaped(value, type) for value in rewrite.loop((0, count, 1), first, step)]
    rewrite.replace_op(op, results)
