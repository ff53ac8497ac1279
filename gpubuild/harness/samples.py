"""One call for `gpubuild verify`: seeded inputs, and all that the function leaves."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .data import Array, as_argument
from .expectations import as_array, as_numbers
from .function import Function, Parameter
from .inputs import given_and_generated

# The default for each `?`, by the most that one argument has. Odd ones leave a tile half full.
_SIZES = {"odd": (300, 1031, 67, 19, 7), "even": (64, 1024, 64, 16, 8)}
_DENSITY = 0.2


def sample(function: Function, job: Mapping[str, Any]) -> None:
    """Save the results, and the arguments as the call leaves them, by what a message calls them."""
    generate = functools.partial(_generate, job["is_signed"], job["integers"])
    _, arrays = given_and_generated(function, job, generate, _SIZES[job["sizes"]])
    values = list(map(as_argument, function.arguments, arrays))
    left = [*zip(function.results, function(values), strict=True)]
    left += [
        pair for pair in zip(function.arguments, values, strict=True) if pair[0].kind == "memref"
    ]
    saved = {
        f"{one.name} {one.element}": as_numbers(one, as_array(one, value))
        for one, value in left
        if one.kind != "pointer"
    }
    with open(job["into"], "wb") as file:
        np.savez(file, allow_pickle=False, **saved)


def _generate(
    is_signed: bool, integers: str, argument: Parameter, shape: Sequence[int], size: int, seed: int
) -> Array:
    random, dtype = np.random.default_rng([seed, is_signed]), argument.dtype

    def floats() -> Array:
        return np.asarray(random.uniform(-2 if is_signed else 0.125, 2, shape))

    array: Array
    if argument.element == "bfloat16":
        array = floats()
    elif argument.element.startswith("float8"):  # as bits, of numbers around 1
        array = np.asarray(random.integers(0x30, 0x44, shape, np.uint8)).view(dtype)
    elif argument.is_raw:
        array = np.zeros(shape, dtype)
    elif dtype.kind == "b":
        array = np.asarray(random.random(shape) < 0.5 if shape else is_signed)
    elif dtype.kind in "iu":
        most = min(size, np.iinfo(dtype).max)
        array = _integers(integers, random, shape, most).astype(dtype)
    else:
        array = np.asarray(floats() + 1j * floats() if dtype.kind == "c" else floats(), dtype)
    if argument.kind == "sparse":
        array[random.random(shape) >= _DENSITY] = 0
    for level in (level for level in argument.levels if level["format"] == "structured"):
        places, group = np.indices(shape)[level["dimension"]], level["modulus"]
        array[(places + places // group) % group >= level["kept"]] = 0
    return array


def _integers(kind: str, random: np.random.Generator, shape: Sequence[int], size: int) -> Array:
    """Nothing says whether they are numbers, counts or indices, so each kind suits more code."""
    if kind in ("zeros", "ones"):
        return np.full(shape, kind == "ones", int)
    if not shape:
        return np.array(min(size, 3) if kind == "small" else size)
    if kind == "numbers":
        return np.asarray(random.integers(1, 100, shape) * random.choice([-1, 1], shape))
    if kind == "small":
        return random.integers(0, 2, shape)
    # With no index twice where that can be, since a parallel scatter may count on it.
    return random.permutation(math.prod(shape)).reshape(shape) % size
