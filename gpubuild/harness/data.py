"""Arrays from `.npz` and `.npy` files, as the values that a function takes."""

from __future__ import annotations

import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .failure import Failure, Status
from .function import Parameter
from .levels import to_parts

Array = np.ndarray[Any, Any]


def load(files: Sequence[tuple[str, Path]]) -> dict[str, Array]:
    """Each `.npy` file is the next argument. `files` have the names that the user gave."""
    arrays: dict[str, Array] = {}
    lone = 0
    for name, path in files:
        found = read(name, path)
        if not isinstance(found, dict):
            found, lone = {f"in{lone}": found}, lone + 1
        for twice in found.keys() & arrays.keys():
            raise Failure(f"{name} gives {twice}, and so does an earlier file")
        arrays |= found
    return arrays


def read(name: str, path: Path) -> dict[str, Array] | Array:
    try:
        with path.open("rb") as file:
            if not file.read(6).startswith((b"PK", b"\x93NUMPY")):
                raise Failure(f"{name} is neither a .npz nor a .npy file")
        found: dict[str, Array] | Array = np.load(path, allow_pickle=False)
        if isinstance(found, np.ndarray):
            return found
        return {key: np.asarray(array) for key, array in found.items()}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise Failure(f"cannot read {name}: {error}") from None


def require(
    arrays: Mapping[str, Array], function: str, stem: str, known: Sequence[Parameter], least: int
) -> None:
    """The first `least` of `known` must be there, and no other array with their stem."""
    for missing in (one for one in known[:least] if one.name not in arrays):
        has = ", ".join(arrays) or "no array"
        raise Failure(f"the data has no {missing.name}, for {missing.text}; it has {has}")
    names = [one.name for one in known]
    for name in arrays:
        if re.fullmatch(rf"{stem}\d+", name) and name not in names:
            verb = "takes" if stem == "in" else "gives"
            only = f"only {', '.join(names)}" if names else "nothing"
            raise Failure(f"the data has {name}, but {function} {verb} {only}")


def shape_text(shape: Iterable[int | None]) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def check_shape(parameter: Parameter, shape: Sequence[int]) -> None:
    wanted = parameter.shape
    if wanted is not None and (
        len(wanted) != len(shape)
        or any(size not in (None, given) for size, given in zip(wanted, shape, strict=True))
    ):
        has, needs = shape_text(shape), shape_text(wanted)
        raise Failure(f"{parameter.name} has shape {has}, and {parameter.text} needs {needs}")


def as_argument(parameter: Parameter, array: Array) -> Any:
    """A value that the call may write to. No number is rounded, but for a scalar or bf16."""
    if parameter.kind == "pointer":
        raise Failure(f"{parameter.name} is a pointer, which no data can stand for")
    check_shape(parameter, array.shape)
    if parameter.kind == "scalar" and array.dtype.kind in "biufc":
        return array.item()
    array = _typed(parameter, array)
    if parameter.kind == "scalar":
        return array[()]
    return _sparse(parameter, array) if parameter.kind == "sparse" else _laid_out(parameter, array)


def _typed(parameter: Parameter, array: Array) -> Array:
    wanted, kind = parameter.dtype, array.dtype.kind
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    if parameter.element == "bfloat16" and kind == "f":
        return _to_bfloat16(array).view(wanted)
    # MLIR's integers have no sign, and NumPy saves the types that it lacks as their bytes.
    as_bits = kind in "Vu" if parameter.is_raw else kind in "iu" and wanted.kind in "iu"
    if array.dtype == wanted or (as_bits and array.itemsize == parameter.size):
        return array.view(wanted)
    needs = parameter.element
    if parameter.is_raw:
        needs = f"{'floats or ' * (needs == 'bfloat16')}the bits of {needs}"
    raise Failure(f"{parameter.name} has dtype {array.dtype}, and {parameter.text} needs {needs}")


def _to_bfloat16(array: Array) -> Array:
    """The upper half of each float32, rounded to even."""
    bits = array.astype(np.float32).view(np.uint32).astype(np.uint64)
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(array), 0x7FC0, rounded).astype(np.uint16)


def _laid_out(parameter: Parameter, array: Array) -> Array:
    if parameter.strides is None or not array.size:
        return np.array(array, order="C")
    axes = list(zip(array.shape, parameter.strides, strict=True))
    extent = 1 + sum((size - 1) * abs(stride or 0) for size, stride in axes)
    first = sum((size - 1) * -stride for size, stride in axes if stride and stride < 0)
    strides: list[int] = []
    for size, stride in reversed(axes):
        strides.insert(0, (extent if stride is None else stride) * array.itemsize)
        extent *= size if stride is None else 1
    buffer = np.zeros(extent, array.dtype)
    view = np.ndarray(array.shape, array.dtype, buffer, first * array.itemsize, strides)
    view[...] = array
    return view


def _sparse(parameter: Parameter, dense: Array) -> Any:
    if parameter.format not in ("csr", "csc", "coo", "bsr") or parameter.is_raw:
        return to_parts(parameter, dense)
    try:
        sparse = __import__("scipy.sparse").sparse
    except ImportError:
        raise Failure(f"{parameter.name} is sparse, which needs SciPy", Status.MISSING) from None
    more = {"blocksize": tuple(parameter.block or ())} if parameter.format == "bsr" else {}
    try:
        return getattr(sparse, f"{parameter.format}_array")(dense, **more)
    except ValueError as error:
        raise Failure(f"{parameter.name} cannot be a {parameter.text}: {error}") from None
