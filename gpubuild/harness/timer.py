"""The time of a function's calls, by the timer in its library's runtime."""

from __future__ import annotations

import ctypes
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from .data import Array, as_argument
from .expectations import compare
from .failure import Failure, Status
from .function import Function
from .inputs import describe, given_and_generated

_WARM_UP_SECONDS, _SECONDS = 0.1, 0.5
_FEWEST_RUNS, _MOST_RUNS = 5, 1000


class _Timer(ctypes.Structure):
    """`gb_timer`, in the runtime's entry.h."""

    _fields_ = (
        ("seconds", ctypes.c_double),
        *((name, ctypes.c_char_p) for name in ("clock", "device", "model", "target")),
        ("is_gpu", ctypes.c_bool),
    )


def measure(function: Function, job: Mapping[str, Any]) -> dict[str, Any]:
    given, arrays = given_and_generated(function, job)
    if is_checked := any(re.fullmatch(r"out\d+", name) for name in given):
        compare(function, _on_host(function, arrays), given, job)
    values, refusal = _first_call(function, arrays)

    timer, use_timer = _Timer(), function.module._library.function("bench_timer", None)
    use_timer(ctypes.byref(timer))
    try:
        _repeat(function, values, timer, 0, _MOST_RUNS, _WARM_UP_SECONDS)
        fewest, most = job["runs"] or _FEWEST_RUNS, job["runs"] or _MOST_RUNS
        seconds = _repeat(function, values, timer, fewest, most, _SECONDS)
    finally:
        use_timer(None)
    names = ("clock", "device", "model", "target")
    return {name: getattr(timer, name).decode(errors="replace") for name in names} | {
        "is_gpu": timer.is_gpu,
        "seconds": seconds,
        "inputs": describe(function, arrays),
        "refusal": refusal,
        "checked": is_checked,
    }


def call_once(function: Function, job: Mapping[str, Any]) -> None:
    """For the trace that the call leaves."""
    values = _on_host(function, given_and_generated(function, job)[1])
    function(_on_device(function, values) if job["on_device"] else values)


def _on_host(function: Function, arrays: Sequence[Array]) -> list[Any]:
    return list(map(as_argument, function.arguments, arrays))


def _on_device(function: Function, values: Sequence[Any]) -> list[Any]:
    return [
        value if one.kind == "scalar" else function.attempt(function.module.rt.to_device, value)
        for one, value in zip(function.arguments, values, strict=True)
    ]


def _first_call(function: Function, arrays: Sequence[Array]) -> tuple[list[Any], str | None]:
    """Make the first call. Gives its values, and if they are on the host, the reason."""
    on_host = _on_host(function, arrays)
    values = _on_device(function, on_host)
    try:
        function(values)
    except Failure as failure:
        if failure.status == Status.MISSING or all(a.kind == "scalar" for a in function.arguments):
            raise
        function(on_host)  # which fails too, unless their place was the fault
        return on_host, str(failure)
    return values, None


def _repeat(
    function: Function, values: Sequence[Any], timer: _Timer, fewest: int, most: int, span: float
) -> list[float]:
    end = time.monotonic() + span
    seconds: list[float] = []
    while len(seconds) < fewest or (len(seconds) < most and time.monotonic() < end):
        function(values)
        seconds.append(timer.seconds)
    return seconds
