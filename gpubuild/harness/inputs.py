"""The arguments of a call: those that the user gives, and seeded ones for the rest."""

from __future__ import annotations

import hashlib
import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .data import Array, check_shape, load, read, require, shape_text
from .failure import Failure
from .function import Function, Parameter

# The default for each `?`, by the most that one argument has: some tens of thousands of elements.
_SIZES = (1, 65536, 256, 32, 12)
_DENSITY = 0.05
_WORDS = {"true": True, "false": False}
_Generator = Callable[[Parameter, Sequence[int], int, int], Array]
"""Takes an argument, its shape, the dynamic size and a seed."""


def given_and_generated(
    function: Function,
    job: Mapping[str, Any],
    generate: _Generator | None = None,
    sizes: Sequence[int] = _SIZES,
) -> tuple[dict[str, Array], list[Array]]:
    """The arrays of the job's data, and an array for each argument."""
    given = load(job["data"])
    require(given, function.name, "in", function.arguments, 0)
    if given:
        flagged = {flag.partition("=")[0] for flag in job["inputs"]}
        wanted = [one for one in function.arguments if one.name not in flagged]
        require({n: given[n] for n in given.keys() - flagged}, "", "in", wanted, len(wanted))
    return given, _complete(function, given, job, generate or _generate, sizes)


def _complete(
    function: Function,
    given: Mapping[str, Array],
    job: Mapping[str, Any],
    generate: _Generator,
    defaults: Sequence[int],
) -> list[Array]:
    known = {argument.name: argument for argument in function.arguments}
    arrays = {name: array for name, array in given.items() if name in known}
    shapes: dict[str, list[int | None]] = {
        name: [None] if one.shape is None else list(one.shape) for name, one in known.items()
    }
    most = max((shape.count(None) for shape in shapes.values()), default=0)
    size = job["size"] or defaults[min(most, len(defaults) - 1)]
    for flag in job["inputs"]:
        name, _, text = flag.partition("=")
        if name not in known:
            name = dict(zip(function.keywords, known, strict=True)).get(name, name)
        if name not in known or not text:
            takes = ", ".join(f"{a.name} ({a.text})" for a in known.values()) or "nothing"
            raise Failure(f"--input {flag} is not NAME=VALUE for {function.name}: it takes {takes}")
        arrays.pop(name, None)
        if known[name].kind == "scalar" or text.endswith(".npy"):
            arrays[name] = _value(flag, text)
        elif re.fullmatch(r"[0-9]+(x[0-9]+)*", text):
            check_shape(known[name], sizes := [int(part) for part in text.split("x")])
            shapes[name] = list(sizes)
        else:
            raise Failure(f"--input {flag}: {known[name].text} takes sizes like 4x8, or a .npy")
    for name, array in arrays.items():
        check_shape(known[name], array.shape)
        shapes[name] = list(array.shape)
    _share_sizes(list(shapes.values()), function.equal)
    for seed, (name, argument) in enumerate(known.items()):
        shape = [size if n is None else n for n in shapes[name]]
        if math.prod(shape) * max(argument.size, 8) >= 2**62:
            raise Failure(f"{name} cannot be as large as {shape_text(shape)}")
        if name not in arrays:
            arrays[name] = generate(argument, shape, size, seed)
    return [arrays[name] for name in known]


def _value(flag: str, text: str) -> Array:
    if text.endswith(".npy"):
        if isinstance(array := read(text, Path(text)), dict):
            raise Failure(f"{text} is a .npz file; pass it with --data")
        return array
    for kind in (_WORDS.__getitem__, int, float, complex):
        try:
            return np.array(kind(text))
        except (KeyError, ValueError):
            continue
    raise Failure(f"--input {flag}: `{text}` is not a number")


def _share_sizes(
    shapes: Sequence[list[int | None]], equal: Sequence[tuple[int, int, int, int]]
) -> None:
    for _ in equal:  # each pass carries a size at least one link further
        for one, axis, other, its_axis in equal:
            sizes = {shapes[one][axis], shapes[other][its_axis]} - {None}
            if len(sizes) == 1:
                shapes[one][axis] = shapes[other][its_axis] = sizes.pop()


def _generate(argument: Parameter, shape: Sequence[int], size: int, seed: int) -> Array:
    """An integer is most likely a count if it is alone, and an index if it is in an array."""
    random, dtype = np.random.default_rng(seed), argument.dtype
    array: Array
    if argument.element == "bfloat16":
        array = random.random(shape, np.float32) if shape else np.array(1.0)
    elif argument.is_raw:
        array = np.zeros(shape, dtype)
    elif argument.kind == "scalar":
        array = np.array(size if dtype.kind in "iu" and dtype.itemsize >= 4 else 1, dtype)
    elif dtype.kind in "biu":
        array = random.integers(0, 2, shape, dtype)
    else:
        array = random.random(shape, np.float32).astype(dtype, copy=False)
    if argument.kind == "sparse":
        array[random.random(shape, np.float32) >= _DENSITY] = 0
    return array


def describe(function: Function, arrays: Sequence[Array]) -> list[dict[str, Any]]:
    """What tells the inputs of one run from those of another."""
    return [
        {
            "name": argument.name,
            "element": argument.element,
            "shape": list(array.shape),
            "value": str(array) if argument.kind == "scalar" else None,
            "digest": hashlib.sha256(array.tobytes()).hexdigest()[:16],
        }
        for argument, array in zip(function.arguments, arrays, strict=True)
    ]
