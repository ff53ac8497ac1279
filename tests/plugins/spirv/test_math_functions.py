"""Vulkan's math functions are our own, so they are checked over their whole range."""

import math

import numpy as np
import pytest

from support.sheets import Sheet

SPECIAL = [0.0, -0.0, 1.0, -1.0, 2.0, -3.0, 0.5, np.inf, -np.inf, np.nan]
FUNCTIONS = {
    **{n: getattr(np, n) for n in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p")},
    **{n: getattr(np, n) for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "cbrt", "sqrt")},
    **{f"a{n}": getattr(np, f"arc{n}") for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{n: np.vectorize(getattr(math, n)) for n in ("erf", "erfc")},
}
UNITS = 8  # in the last place


@pytest.mark.parametrize(("type", "numpy_type"), [("f32", np.float32), ("f64", np.float64)])
@np.errstate(all="ignore")
def test_functions_are_accurate_everywhere(vulkan, type, numpy_type):
    random, sheet, facts = np.random.default_rng(1), Sheet((512, 1, 1)), np.finfo(numpy_type)
    sizes = np.r_[10 ** random.uniform(-12, 12, 150), 10 ** random.uniform(-1, 1.5, 352)]
    x = np.r_[SPECIAL, sizes * random.choice([-1, 1], sizes.size)].astype(numpy_type).astype(float)
    y = np.r_[np.roll(SPECIAL, 3), random.integers(-12, 12, sizes.size) / 2]
    given = sheet.value("x", x, type) + sheet.value("y", y, type)

    def add(code, exact, units=UNITS):
        expected = exact.astype(numpy_type)
        # A device may flush subnormals.
        is_tiny = (abs(exact) < facts.tiny * 2) & (exact != 0)
        flags = sheet.value("tiny", is_tiny, "i1") + f"%zero = arith.constant 0.0 : {type}"
        full = f"{given}{flags}\n%v = {code} : {type}\n%r = arith.select %tiny, %zero, %v : {type}"
        sheet.add(code, full, type, np.where(is_tiny, 0, expected), units * facts.eps)

    for name, function in FUNCTIONS.items():
        add(f"math.{name} %x", function(x), 2 * UNITS if name == "erfc" else UNITS)
    add("math.atan2 %x, %y", np.arctan2(x, y))
    add("math.powf %x, %y", np.power(x, y))
    add("arith.remf %x, %y", np.fmod(x, y), 0)
    vulkan.check(sheet)


@np.errstate(all="ignore")
def test_huge_angles_and_exponents_lose_no_accuracy(vulkan):
    random, sheet = np.random.default_rng(2), Sheet((256, 1, 1), on_host=False)
    hardest = 6381956970095103 * 2.0**797  # of all f64, the nearest to a multiple of a quarter turn
    angles = np.r_[
        2.0**50, hardest, np.finfo(float).max, -np.inf, 2 ** random.uniform(40, 1023, 252)
    ]
    angles *= random.choice([-1, 1], 256)
    x = np.r_[
        random.uniform(0.5, 2, 128),
        1 + 10 ** random.uniform(-15, -1, 64),
        10 ** random.uniform(-300, 300, 64),
    ]
    y = random.uniform(-1000, 1000, 256) / np.log2(x)
    given = (
        sheet.value("a", angles, "f64") + sheet.value("x", x, "f64") + sheet.value("y", y, "f64")
    )
    exact = {f"math.{name} %a": FUNCTIONS[name](angles) for name in ("sin", "cos", "tan")}
    for code, values in (exact | {"math.powf %x, %y": x**y}).items():
        sheet.add(code, f"{given}%r = {code} : f64", "f64", values, UNITS * np.finfo(float).eps)
    vulkan.check(sheet)
