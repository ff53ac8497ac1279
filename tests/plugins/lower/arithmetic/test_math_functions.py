import math

import numpy as np
import pytest

from support.sheets import Sheet

X = np.array([-0.75, 2.0**-14, 0.5, 0.875])
Y = np.array([2.5, -1.5, 3.0, 0.25])
TOLERANCES = {"f16": 2**-10, "bf16": 2**-7, "f32": 2**-21, "f64": 2**-50}
UNARY = {
    **{n: getattr(np, n) for n in ("cos", "cosh", "exp", "exp2", "expm1", "log1p", "cbrt", "sin")},
    **{n: getattr(np, n) for n in ("sinh", "tan", "tanh")},
    **{f"a{n}": getattr(np, f"arc{n}") for n in ("cos", "sin", "sinh", "tan", "tanh")},
    **{n: np.vectorize(getattr(math, n)) for n in ("erf", "erfc")},
}
ON_Y = {
    **{n: getattr(np, n) for n in ("ceil", "floor", "trunc", "log", "log2", "log10", "sqrt")},
    "absf": np.abs,
    "acosh": np.arccosh,
    "roundeven": np.rint,
    "round": lambda y: np.copysign(np.floor(np.abs(y) + 0.5), y),
    "rsqrt": lambda y: y**-0.5,
}
BINARY = {
    "math.atan2": np.arctan2,
    "math.copysign": np.copysign,
    "math.powf": np.power,
    "arith.remf": np.fmod,
    "arith.addf": np.add,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.maximumf": np.maximum,
    "arith.minnumf": np.fmin,
}


@np.errstate(all="ignore")
def floats(*types):
    sheet = Sheet((4, 1, 1))
    for type in types:
        element = type.split("x")[-1].rstrip(">")
        count = {"vector<2x1": 2, "vector<3": 3}.get(type.rpartition("x")[0], 1)
        x, y = np.repeat(X, count), np.repeat(Y, count)
        given, close = sheet.value("x", x, type) + sheet.value("y", y, type), TOLERANCES[element]
        for table, name, operand in ((UNARY, "x", x), (ON_Y, "y", y)):
            for op, function in table.items():
                code = f"{given} %r = math.{op} %{name} : {type}"
                sheet.add(f"{op} {type}", code, type, function(operand), close)
        for op, function in BINARY.items():
            code = f"{given} %r = {op} %y, %x : {type}"
            sheet.add(f"{op} {type}", code, type, function(y, x), close)
        for op, expected in {
            "%r = math.fma %x, %y, %y": x * y + y,
            "%top = math.absf %x : {0}\n%r = math.clampf %y to [%x, %top]": np.clip(y, x, abs(x)),
            "%r, %c = math.sincos %x": np.sin(x),
            "%s, %r = math.sincos %x": np.cos(x),
        }.items():
            sheet.add(f"{op!r} {type}", f"{given}{op.format(type)} : {type}", type, expected, close)
        for width in ("i8", "i64"):
            whole, n = type.replace(element, width), np.repeat([3, -3, 0, 5], count)
            code = f"{given}{sheet.value('n', n, whole)} %r = math.fpowi %y, %n : {type}, {whole}"
            sheet.add(f"fpowi {type} {width}", code, type, y**n, close)
        odd = np.repeat([np.nan, -np.inf, 0.0, 1.0], count)
        classes = {"nan": np.isnan(odd), "inf": np.isinf(odd), "finite": np.isfinite(odd)}
        for name, expected in (classes | {"normal": odd == 1}).items():
            code = f"{sheet.value('x', odd, type)} %r = math.is{name} %x : {type}"
            sheet.add(f"is{name} {type}", code, type.replace(element, "i1"), expected)
    return sheet


def integers():
    sheet = Sheet((6, 1, 1))
    x, n = [3, -1, -2, 1, 5, 0], [4, -3, 5, -2, -1, 0]
    for type, bits in (("i8", 8), ("i32", 32), ("i64", 64), ("vector<1x1xi16>", 16)):
        given, words = (
            sheet.value("x", x, type) + sheet.value("n", n, type),
            [v % 2**bits for v in x],
        )
        for op, expected in {
            "math.ipowi %x, %n": [81, -1, -32, 1, 0, 1],
            "math.absi %x": np.abs(x),
            "math.ctlz %x": [bits - word.bit_length() for word in words],
            "math.cttz %x": [(w & -w).bit_length() - 1 if w else bits for w in words],
            "math.ctpop %x": [word.bit_count() for word in words],
        }.items():
            sheet.add(f"{op} {type}", f"{given} %r = {op} : {type}", type, expected)
    d = np.array([2, -3, 5, -2, 7, 1])
    for type in ("i8", "index", "i128"):
        given = sheet.value("x", x, type) + sheet.value("d", d, type)
        ops = {
            "arith.floordivsi": x // d,
            "arith.ceildivsi": -(x // -d),
            "arith.remsi": np.fmod(x, d),
        }
        if type == "index":
            ops |= {"index.floordivs": x // d, "index.ceildivs": -(x // -d), "index.mul": x * d}
        for op, expected in ops.items():
            code = f"{given} %r = {op} %x, %d" + (f" : {type}" if "arith" in op else "")
            sheet.add(f"{op} {type}", code, type, expected)
    reals = np.array([-1.5 * 2.0**100, 2.0**64 + 2.0**12, -1.0, 0.0, 12345.0, 2.0**126])
    code = (
        sheet.value("x", reals + np.sign(reals) / 4, "f64") + "%r = arith.fptosi %x : f64 to i128"
    )
    sheet.add("f64 to i128 and back", code, "i128", reals)
    given = sheet.value("x", x, "i64") + sheet.value("d", d, "i64")
    high = f"{given} %low, %r = arith.mulsi_extended %x, %d : i64"
    sheet.add("mulsi_extended", high, "i64", -1 * (x * d < 0))
    carry = f"{given} %sum, %r = arith.addui_extended %x, %d : i64, i1"
    sheet.add("addui_extended", carry, "i1", [0, 1, 1, 0, 0, 0])
    poison = "%p = ub.poison : i64\n%t = arith.cmpi ne, %x, %d : i64\n%r = arith.select %t, %x, %p"
    sheet.add("poison", f"{given}{poison} : i64", "i64", x)
    return sheet


def roundings():
    sheet, step = Sheet((6, 1, 1)), 2.0**-10
    x = np.array([1 + step / 4, -1 - step * 3 / 4, 1 + step / 2, 1e6, -1e-9, 2.0])
    for mode, expected in {
        "to_nearest_even": [1, -1 - step, 1, np.inf, 0, 2],
        "to_nearest_away": [1, -1 - step, 1 + step, np.inf, 0, 2],
        "toward_zero": [1, -1, 1, 65504, 0, 2],
        "upward": [1 + step, -1, 1 + step, np.inf, 0, 2],
        "downward": [1, -1 - step, 1, 65504, -(2.0**-24), 2],
    }.items():
        code = sheet.value("x", x, "f32") + f"%r = arith.truncf %x {mode} : f32 to f16"
        sheet.add(mode, code, "f16", expected)
    code = f"""{sheet.value("x", x, "f64")} %z = complex.bitcast %x : f64 to complex<f32>
        %w = complex.conj %z : complex<f32>
        %r = complex.bitcast %w : complex<f32> to f64"""
    sheet.add("complex.bitcast", code, "f64", -x)
    row, pairs = "vector<2xf8E4M3FN>", np.arange(12).reshape(6, 2) / 2
    code = sheet.value("x", pairs, row) + f"%r = vector.reduction <add>, %x : {row} into f8E4M3FN"
    sheet.add("a sum of minifloats", code, "f8E4M3FN", [0.5, 2.5, 4.5, 6.5, 8, 10])
    return sheet


def complexes():
    sheet, z, w = Sheet((4, 1, 1)), Y + 1j * X, X - 2j
    unary = {n: getattr(np, n) for n in ("conj", "cos", "exp", "expm1", "log", "log1p", "sin")}
    unary |= {n: getattr(np, n) for n in ("sqrt", "tan", "tanh")}
    results = {f"{n} %z": f(z) for n, f in unary.items()}
    results |= {"neg %z": -z, "sign %z": z / abs(z), "rsqrt %z": z**-0.5, "pow %z, %w": z**w}
    results |= {"add %z, %w": z + w, "mul %z, %w": z * w, "div %z, %w": z / w}
    for real, close in (("f32", 1e-3), ("f64", 1e-10)):
        type, pair, given = f"complex<{real}>", f"vector<2x{real}>", ""
        for name, value in (("z", z), ("w", w)):
            given += sheet.value(f"{name}r", value.real, real)
            given += sheet.value(f"{name}i", value.imag, real)
            given += f"%{name} = complex.create %{name}r, %{name}i : {type}\n"
        parts = f"""%re = complex.re %v : {type}
            %im = complex.im %v : {type}
            %r = vector.from_elements %re, %im : {pair}"""
        for op, value in results.items():
            code = f"{given} %v = complex.{op} : {type}\n{parts}"
            sheet.add(f"{op} {real}", code, pair, value.view(np.float64), close)
        code = f"{given} %n = arith.constant 3 : i32\n%v = complex.powi %z, %n : {type}, i32\n"
        sheet.add(f"powi {real}", code + parts, pair, (z**3).view(np.float64), close)
        for op, value in (("abs", abs(z)), ("angle", np.angle(z))):
            sheet.add(f"{op} {real}", f"{given} %r = complex.{op} %z : {type}", real, value, close)
    return sheet


def minifloats():
    """Each format's values come from MLIR's own constants, which it folds with LLVM's APFloat."""
    from mlir import ir

    sheet = Sheet((256, 1, 1))
    generator = np.random.default_rng(0)
    x = generator.integers(-40, 40, 256) / 32 * 2.0 ** generator.integers(-19, 18, 256)
    x[:5] = [0.0, -0.0, 448.0, 464.0, 465.0]
    kinds = ("E5M2", "E4M3", "E3M4", "E4M3FN", "E5M2FNUZ", "E4M3FNUZ", "E4M3B11FNUZ")
    with ir.Context(), ir.Location.unknown():
        for type in (*(f"f8{kind}" for kind in kinds), "f6E3M2FN", "f6E2M3FN", "f4E2M1FN"):
            bits = int(type[1])

            def rounded(numbers, type=type):
                return np.array([ir.FloatAttr.get(ir.Type.parse(type), n).value for n in numbers])

            every = [ir.Attribute.parse(f"{n % 2**bits:#x} : {type}").value for n in range(256)]
            code = f"%n = arith.index_cast %i : index to i{bits}\n"
            sheet.add(type, code + f"%r = arith.bitcast %n : i{bits} to {type}", type, every)
            sheet.add(f"f64 to {type}", sheet.value("r", x, type), type, rounded(x))
            code = sheet.value("x", x, type) + f"%r = arith.mulf %x, %x : {type}"
            sheet.add(f"mulf {type}", code, type, rounded(rounded(x) ** 2))
    scale = "%n = arith.index_cast %i : index to i8\n%r = arith.bitcast %n : i8 to f8E8M0FNU"
    sheet.add("scale", scale, "f8E8M0FNU", [*2.0 ** np.arange(-127, 128), np.nan])
    return sheet


@pytest.mark.parametrize("types", [("f32", "f64"), ("vector<2x1xf32>",)])
def test_float_functions_are_accurate(project, types):
    floats(*types).check(project)


def test_half_floats_work_from_the_oldest_chip_to_the_newest(project):
    floats("f16", "bf16").check(project, "sm_75", "sm_120")


@pytest.mark.parametrize("make", [integers, roundings, complexes, minifloats])
def test_other_numbers_match_numpy(project, make):
    make().check(project)
