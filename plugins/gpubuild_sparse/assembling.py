"""`sparse_tensor.assemble`: the user's arrays become the parts, once they are known to be sound."""

from __future__ import annotations

from mlir import ir

from gpubuild.api import SparseLevel, rewrite
from gpubuild_sparse.expressions import Array, Number, choose, number, require
from gpubuild_sparse.launches import for_each
from gpubuild_sparse.matrices import coordinate_of, parent_of
from gpubuild_sparse.parts import level_size, replace_by_parts
from gpubuild_sparse.storage import Storage
from gpubuild_sparse.structured import copied, sliced


def assemble(op: ir.Operation, name: str) -> None:
    """Kernels check the arrays, since those are on the device or on their way there."""
    storage = Storage.of(op.result.type, op)
    given = iter(Array(_flat(value)) for value in op.operands)
    parts = [number(size).value for size in op.result.type.shape]
    count = number(1)
    for index, level in enumerate(storage.levels):
        size, parents, positions = level_size(storage, parts, index), count, None
        if level.format in ("compressed", "loose"):
            length = parents * 2 if level.format == "loose" else parents + 1
            positions = _first(next(given), length, f"positions of level {index}")
            count = _element(positions, length - 1)
            _check_positions(f"{name}_positions{index}", positions, level)
            parts += [positions.value] if level.positions is not None else []
        elif level.format != "singleton":
            count *= level.kept or size
        if level.coordinates is None:
            continue
        if not level.offset:
            parts.append(
                _first(next(given), count * level.stride, f"coordinates of level {index}").value
            )
        with for_each(f"{name}_coordinates{index}", count) as entry:
            coordinate = coordinate_of(parts, level, entry)
            require(
                (number(0) <= coordinate) & (coordinate < size),
                f"a coordinate of level {index} is out of range",
            )
    parts.append(_first(next(given), count, "values").value)
    _check_order(f"{name}_order", storage, parts)
    _wait()
    replace_by_parts(op, parts)


def _check_positions(name: str, positions: Array, level: SparseLevel) -> None:
    with for_each(name, positions.size() - 1) as at:
        start = positions.index(at)
        if level.format == "compressed":
            require(at.differs(0) | start.equals(0), "the positions must start at 0")
        require(
            (number(0) <= start) & (start <= positions.index(at + 1)),
            "the positions must not decrease",
        )
    _wait()


def _check_order(name: str, storage: Storage, parts: list[ir.Value]) -> None:
    """Each compressed level and the singletons below it must be as sorted as they are declared."""
    for index, level in enumerate(storage.levels):
        if level.format != "compressed" or not level.ordered:
            continue
        run = [level]
        for below in storage.levels[index + 1 :]:
            if below.format != "singleton" or not below.ordered:
                break
            run.append(below)
        count = Array(parts[level.coordinates or 0]).size() // level.stride
        with for_each(f"{name}{index}", choose(count.equals(0), count, count - 1)) as entry:
            is_sorted = number(int(not run[-1].unique), ir.IntegerType.get_signless(1))
            for each in reversed(run):
                this, following = (coordinate_of(parts, each, entry + step) for step in range(2))
                is_sorted = choose(this.equals(following), is_sorted, this < following)
            if level.positions is not None:
                positions = Array(parts[level.positions])
                parent = parent_of(positions, entry, number(0), positions.size() - 2)
                is_sorted |= positions.index(parent + 1).equals(entry + 1)
            require(is_sorted, f"the coordinates of level {index} are not sorted, or repeat")


def _flat(tensor: ir.Value) -> ir.Value:
    type = tensor.type
    if type.rank == 1:
        return tensor
    length = (
        type.shape[0] * type.shape[1] if type.has_static_shape else ir.ShapedType.get_dynamic_size()
    )
    flat = ir.RankedTensorType.get([length], type.element_type)
    return rewrite.create(
        "tensor.collapse_shape", [tensor], [flat], reassociation="[[0, 1]]"
    ).result


def _first(array: Array, count: Number, what: str) -> Array:
    """An array may have room to spare."""
    require(count <= array.size(), f"there are too few {what}")
    return sliced(array, number(0), count)


def _element(array: Array, at: Number) -> Number:
    """Through a copy, which the host can read even if the array is in device memory."""
    return Array(copied(sliced(array, at, number(1)).value)).index(0)


def _wait() -> None:
    """No later kernel may start on arrays that failed. MLIR would drop a wait with no token."""
    token = rewrite.create("ub.poison", (), [ir.Type.parse("!gpu.async.token")])
    rewrite.create("gpu.wait", [token.result])
