"""Whether two runs differ by more than rounding explains."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .data import Array, shape_text
from .expectations import TOLERANCES

_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf\b|nan\b)", re.I)
_ADDRESS = re.compile(r"(?<=base@ = )\S+|\b0x[0-9a-f]{12}\b")
_MARGIN = 2
"""Rounding every sum one way moves a result further than any order does, unless errors cancel."""
_PRINTED = "the output"


class _Output(NamedTuple):
    arrays: dict[str, Array]
    lines: list[str]


def compare_runs(job: Mapping[str, Any]) -> dict[str, Any]:
    """Each run is a folder. The `rounded` ones are the reference's, rounding up and down."""
    got, wanted, *rounded = (_load(Path(f)) for f in (job["got"], job["wanted"], *job["rounded"]))
    loose: list[str] = []
    faults = list(_printed_faults(got.lines, wanted.lines, [r.lines for r in rounded], job))
    if faults and job["prints_in_any_order"]:
        others = [sorted(run.lines) for run in rounded]
        if not any(_printed_faults(sorted(got.lines), sorted(wanted.lines), others, job)):
            faults = []
    for key, expected in wanted.arrays.items():
        name, element = key.split()
        actual = got.arrays.get(key, np.empty(0))
        if actual.shape != expected.shape:
            faults.append(
                f"{name} has shape {shape_text(actual.shape)}, not {shape_text(expected.shape)}"
            )
            continue
        near = [run.arrays[key] for run in rounded if run.arrays[key].shape == expected.shape]
        places, is_loose = _differing(actual, expected, near, _tolerance(element, expected, job))
        loose += [name] * is_loose
        if len(places):
            index = shape_text(map(int, np.unravel_index(at := places[0], actual.shape)))
            faults.append(
                f"{name} differs in {len(places):,} of {actual.size:,} elements; "
                f"{name}{index * bool(actual.ndim)} is {actual.flat[at]!s}, "
                f"and {expected.flat[at]!s} in the reference"
            )
    return {"faults": faults, "loose": loose}


def _load(folder: Path) -> _Output:
    file, printed = folder / "arrays.npz", (folder / "stdout").read_text("utf-8", "replace")
    arrays = dict(np.load(file)) if file.exists() else {}
    return _Output(arrays, _ADDRESS.sub("ADDRESS", printed).splitlines())


def _tolerance(element: str, expected: Array, job: Mapping[str, Any]) -> tuple[float, float]:
    """The default `atol` is for numbers around 1, and would hide any fault in much smaller ones."""
    rtol, atol = TOLERANCES.get(element, (0.0, 0.0))
    if element in TOLERANCES:
        atol *= min(1.0, float(np.abs(expected[np.isfinite(expected)]).max(initial=0)))
        rtol = rtol if job["rtol"] is None else job["rtol"]
    return rtol, atol if job["atol"] is None or element == "bool" else job["atol"]


def _differing(
    got: Array, wanted: Array, near: Sequence[Array], tolerance: tuple[float, float]
) -> tuple[Array, bool]:
    """The places that differ, the worst first, and whether rounding leaves little to compare."""
    got, wanted = got.ravel(), wanted.ravel()
    if got.dtype.kind == "V" or (got == wanted).all():
        return np.flatnonzero(got != wanted), False
    with np.errstate(all="ignore"):
        errors, sizes = _distance(got, wanted), _distance(wanted, np.zeros_like(wanted))
        sizes[~np.isfinite(sizes)] = 0
        spread = np.max([0 * sizes, *(_distance(one.ravel(), wanted) for one in near)], axis=0)
        # An element's own spread may be small by chance.
        spread = _MARGIN * np.maximum(spread, np.median(spread))
        allowed = tolerance[1] + tolerance[0] * sizes + spread
        places = np.flatnonzero(errors > allowed)
        is_loose = bool(np.median(spread) > np.mean(sizes) / 4)
    return places[np.argsort(-errors[places], kind="stable")], is_loose


def _distance(one: Array, other: Array) -> Array:
    if one.dtype.kind not in "fc":  # Python's integers neither wrap nor round
        return np.asarray(np.abs(one.astype(object) - other.astype(object)), float)
    apart = np.abs(one.astype(np.result_type(one, float)) - other).astype(float)
    is_same = (one == other) | (np.isnan(one) & np.isnan(other))
    return np.where(is_same, 0, np.where(np.isnan(apart), np.inf, apart))


def _printed_faults(
    got: Sequence[str], wanted: Sequence[str], near: Sequence[Sequence[str]], job: Mapping[str, Any]
) -> Iterator[str]:
    """The first line that differs in its words, or in a number beyond its tolerance."""
    for index, (line, right) in enumerate(zip(got, wanted, strict=False)):
        others = [run[index] for run in near if len(run) == len(wanted)]
        if line != right and not _is_close(line, right, others, job):
            yield f"line {index + 1} of {_PRINTED} is `{line[:200]}`"
            yield f"in the reference it is `{right[:200]}`"
            return
    if len(got) != len(wanted):
        yield f"{_PRINTED} has {len(got):,} lines, and {len(wanted):,} in the reference"


def _is_close(line: str, right: str, near: Sequence[str], job: Mapping[str, Any]) -> bool:
    def words(text: str) -> list[str]:
        return _NUMBER.sub("0", text).split()

    if words(line) != words(right):
        return False
    rows = [_NUMBER.findall(text) for text in (line, right, *near) if words(text) == words(right)]
    if len(set(map(len, rows))) > 1:
        return False
    got, wanted, *others = (np.array(row, float) for row in rows)
    tolerance = _tolerance("float32", wanted, job)
    beyond = set(_differing(got, wanted, others, tolerance)[0])
    for place, texts in enumerate(zip(*rows, strict=True)):
        # A whole number that rounding does not move is taken for an integer.
        is_integer = len(set(texts[1:])) == 1 and all(t.lstrip("+-").isdigit() for t in texts)
        if int(texts[0]) != int(texts[1]) if is_integer else place in beyond:
            return False
    return True
