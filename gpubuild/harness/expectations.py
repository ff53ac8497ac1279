"""What a data file expects of a function, and whether the function gives it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .data import Array, as_argument, load, require, shape_text
from .failure import Failure, Status
from .function import Function, Parameter
from .levels import from_parts

# rtol and atol. They allow for sums in another order, over the depth of a model.
TOLERANCES = {
    "float64": (1e-9, 1e-10),
    "complex128": (1e-9, 1e-10),
    "float32": (1e-4, 1e-5),
    "complex64": (1e-4, 1e-5),
    "float16": (1e-2, 5e-3),
    "bfloat16": (5e-2, 4e-2),
}


def check(function: Function, job: Mapping[str, Any]) -> None:
    arrays = load(job["data"])
    require(arrays, function.name, "in", function.arguments, len(function.arguments))
    values = [as_argument(one, arrays[one.name]) for one in function.arguments]
    compare(function, values, arrays, job)


def compare(
    function: Function, values: Sequence[Any], arrays: Mapping[str, Array], job: Mapping[str, Any]
) -> None:
    """Call it on host values. The memrefs that it writes are numbered on from its results."""
    outputs, written = list(function.results), []
    for argument, value in zip(function.arguments, values, strict=True):
        if argument.written:
            text = f"{argument.text}, {argument.name} after the call"
            outputs.append(replace(argument, name=f"out{len(outputs)}", text=text))
            written.append(value)
    if not outputs:
        raise Failure(f"{function.name} returns nothing and writes no argument")
    has_any = any(output.name in arrays for output in outputs)
    require(arrays, function.name, "out", outputs, len(function.results) or not has_any)
    faults = [
        f"{output.name} ({output.text}) {fault}"
        for output, value in zip(outputs, [*function(values), *written], strict=True)
        if output.name in arrays and (fault := _fault(output, value, arrays[output.name], job))
    ]
    if faults:
        raise Failure("\n".join(faults), Status.FAILED)


def as_array(output: Parameter, value: Any) -> Array:
    """A sparse tensor as a dense one."""
    if isinstance(value, tuple):
        return from_parts(output, value)
    array = np.asarray(value.toarray() if output.kind == "sparse" else value)
    return array.astype(output.dtype) if output.kind == "scalar" and not output.is_raw else array


def _fault(output: Parameter, value: Any, expected: Array, job: Mapping[str, Any]) -> str | None:
    actual = as_array(output, value)
    if actual.shape != expected.shape:
        has, expects = shape_text(actual.shape), shape_text(expected.shape)
        return f"has shape {has}, and the data expects {expects}"
    stored = expected.dtype
    actual, expected = as_numbers(output, actual), as_numbers(output, expected)
    kinds = actual.dtype.kind + expected.dtype.kind
    if kinds in ("iu", "ui") and actual.itemsize == expected.itemsize:
        expected = expected.astype(actual.dtype)
    elif kinds not in ("bb", "ii", "iu", "ui", "uu", "ff", "cc", "cf", "fi"):
        return f"has dtype {output.element}, and the data expects {stored}"

    rtol, atol = TOLERANCES.get(output.element, (0.0, 0.0))
    if job["rtol"] is not None and kinds[0] in "fc":
        rtol = job["rtol"]
    if job["atol"] is not None and kinds[0] != "b":
        atol = job["atol"]
    got, wanted = actual.ravel(), expected.ravel()
    measure = _inexact_errors if kinds[0] in "fc" else _exact_errors
    places, errors, allowed = measure(got, wanted, rtol, atol)
    if not len(places):
        return None
    with np.errstate(all="ignore"):
        worst = np.lexsort((-errors, -errors / allowed))[0]
    place = places[worst]
    index = shape_text(map(int, np.unravel_index(place, actual.shape))) if actual.ndim else ""
    text = (
        f"differs in {len(places):,} of {got.size:,} elements; "
        f"the worst is {output.name}{index}: got {got[place]!s}, expected {wanted[place]!s}"
    )
    if kinds[0] == "b" or not np.isfinite(errors[worst]):
        return text
    limit = f"rtol {rtol:g} and atol {atol:g} allow {allowed[worst]:.3g}"
    return f"{text} (off by {errors[worst]:.3g}; {limit})"


def as_numbers(output: Parameter, array: Array) -> Array:
    """bf16 as float32. Other types that NumPy lacks are compared as their bits."""
    is_bits = array.dtype.kind in "Vu" or array.dtype == output.dtype
    if not output.is_raw or not is_bits or array.itemsize != output.size or output.size > 8:
        return array
    bits = array.view(f"u{output.size}")
    if output.element != "bfloat16":
        return bits
    return np.asarray(bits.astype(np.uint32) << np.uint32(16)).view(np.float32)


def _inexact_errors(got: Array, wanted: Array, rtol: float, atol: float) -> tuple[Array, ...]:
    """The places that differ, each one's error, and what it was allowed."""
    wide = np.complex128 if got.dtype.kind == "c" else np.float64
    got, wanted = got.astype(wide), wanted.astype(wide)
    with np.errstate(all="ignore"):
        finite = np.isfinite(got) & np.isfinite(wanted)
        errors = np.where(finite, np.abs(got - wanted), np.inf)
        allowed = np.where(finite, atol + rtol * np.abs(wanted), 0)
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    places = np.flatnonzero(~same & (errors > allowed))
    return places, errors[places], allowed[places]


def _exact_errors(got: Array, wanted: Array, rtol: float, atol: float) -> tuple[Array, ...]:
    places = np.flatnonzero(got != wanted)
    # Python's integers neither wrap nor round.
    errors = np.abs(got[places].astype(object) - wanted[places].astype(object)).astype(float)
    return places[errors > atol], errors[errors > atol], np.full((errors > atol).sum(), atol)
