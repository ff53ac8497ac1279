"""The PTX of libdevice on the cpu device."""

import contextlib
import math
import re
import struct
from typing import NamedTuple

import pytest
from llvmlite import binding as llvm

from gpubuild.api import package_tool

MLIR_TYPES = {"float": "f32", "double": "f64", "i32": "i32", "i64": "i64", "ptr": "!llvm.ptr"}
X, Y, Z = 0.75, 2.5, -1.25
WHOLE = (-1000, 3)

# What each gives for the arguments above, where `math` has no function of that name to ask.
EXPECTED = {
    "acosh": math.nan,
    "exp10": 10**X,
    "logb": -1,
    "ilogb": -1,
    "tgamma": math.gamma(X),
    "j0": 0.8642422751666486,
    "j1": 0.3492436021748622,
    "y0": -0.1371727693857724,
    "y1": -1.0375945507692854,
    "jn": math.nan,  # of a negative order
    "yn": math.nan,
    "fdim": 0,
    "fmax": Y,
    "fmin": X,
    "fma": X * Y + Z,
    "nextafter": X,
    "rsqrt": X**-0.5,
    "rcbrt": X ** (-1 / 3),
    "ldexp": 6,
    "scalbn": 6,
    "powi": X**3,
    "modf": X,
    "frexp": X,
    "remquo": X,
    "sincos": math.cos(X),
    "saturate": X,
    "fdivide": X / Y,
    **dict.fromkeys(("nearbyint", "rint", "round", "llrint", "llround", "finite", "isfinited"), 1),
    **{name + suffix: 0 for name in ("isnan", "isinf", "signbit") for suffix in ("", "d")},
    **{f"{t}add_rn": X + Y for t in "fd"},
    **{f"{t}sub_rn": X - Y for t in "fd"},
    **{f"{t}mul_rn": X * Y for t in "fd"},
    **{f"{t}div_rn": X / Y for t in "fd"},
    **{f"{t}rcp_rn": 1 / X for t in "fd"},
    **{f"{t}sqrt_rn": X**0.5 for t in "fd"},
    **dict.fromkeys(("fma_rn", "fmaf_rn"), X * Y + Z),
    "frsqrt_rn": X**-0.5,
    "double2float_rn": X,
    **dict.fromkeys(("abs", "llabs"), 1000),
    **dict.fromkeys(("min", "llmin", "umax", "ullmax"), -1000),
    **dict.fromkeys(("max", "llmax", "umin", "ullmin"), 3),
    **dict.fromkeys(("mulhi", "mul64hi"), -1),
    **dict.fromkeys(("umulhi", "umul64hi"), 2),
    **dict.fromkeys(("clz", "clzll"), 0),
    **dict.fromkeys(("ffs", "ffsll"), 4),
    "popc": 24,
    "popcll": 56,
    "brev": 0x183FFFFF,
    "brevll": 0x183FFFFFFFFFFFFF,
    **dict.fromkeys(("float_as_int", "float_as_uint"), struct.unpack("i", struct.pack("f", X))[0]),
    "double_as_longlong": struct.unpack("q", struct.pack("d", X))[0],
    **dict.fromkeys(("int_as_float", "uint_as_float", "longlong_as_double"), math.nan),
}


def expected(name, arity):
    if match := re.fullmatch(r"(?:float|double)2u?(?:int|ll)_(..)", name):
        return match[1] in ("rn", "ru")
    if match := re.fullmatch(r"(u?)(int|ll)2(?:float|double)_rn", name):
        return WHOLE[0] % 2 ** (32 if match[2] == "int" else 64) if match[1] else WHOLE[0]
    name = name.removeprefix("fast_")
    for stem in (name, name.removesuffix("f")):
        if stem in EXPECTED:
            return EXPECTED[stem]
        if hasattr(math, stem):
            return getattr(math, stem)(*(X, Y)[:arity])
    raise LookupError(name)


class Function(NamedTuple):
    result: str
    parameters: list[str]


def libdevice():
    """The functions whose value is known here."""
    files = package_tool("nvidia-nvvm", "nvidia/cu13/nvvm/libdevice/libdevice*.bc").files
    (path,) = (file for file in files if file.suffix == ".bc")
    for function in llvm.parse_bitcode(path.read_bytes(), llvm.create_context()).functions:
        result, *parameters = re.findall(r"\w+", str(function.global_value_type))
        if function.name.startswith("__nv_") and {*parameters} <= MLIR_TYPES.keys():
            with contextlib.suppress(LookupError, TypeError):
                float(expected(function.name[5:], len(parameters)))
                yield function.name[5:], Function(result, parameters)


LIBDEVICE = dict(libdevice())


def calls():
    """For each function, its declaration, and code that prints its result or its last output."""
    for index, (name, function) in enumerate(LIBDEVICE.items()):
        types = [MLIR_TYPES[parameter] for parameter in function.parameters]
        values = [f"%{'out' if t == '!llvm.ptr' else t}_{place}" for place, t in enumerate(types)]
        result = MLIR_TYPES.get(function.result)
        call = f"llvm.call @__nv_{name}({', '.join(values)}) : ({', '.join(types)}) ->"
        if result:
            code = f"%r{index} = {call} {result}\n"
        else:
            code = f"{call} ()\n%r{index} = llvm.load {values[-1]} : !llvm.ptr -> {types[0]}\n"
        printed = result or types[0]
        form = {"i32": "%d", "i64": "%lld"}.get(printed, "%.17g")
        yield (
            f"llvm.func @__nv_{name}({', '.join(types)}){f' -> {result}' if result else ''}\n",
            f'{code}gpu.printf "{name} {form}\\n", %r{index} : {printed}\n',
        )


def source():
    declarations, code = map("".join, zip(*calls(), strict=True))
    values = [(t, v) for t in ("f32", "f64") for v in enumerate((X, Y, Z))]
    values += [(t, v) for t in ("i32", "i64") for v in enumerate(WHOLE)]
    arguments = ", ".join(f"%{t}_{place} : {t}" for t, (place, _) in values)
    constants = "".join(f"%{t}_{place} = arith.constant {v} : {t}\n" for t, (place, v) in values)
    # The kernel has the name of a function of the C library that it calls.
    return f"""
      module attributes {{gpu.container_module}} {{
        gpu.module @kernels {{
          {declarations}
          gpu.func @exp({arguments}) kernel {{
            %one = arith.constant 1 : i32
            %out_1 = llvm.alloca %one x f64 : (i32) -> !llvm.ptr
            %out_2 = llvm.alloca %one x f64 : (i32) -> !llvm.ptr
            {code}
            gpu.return
          }}
        }}
        func.func @main() {{
          %c1 = arith.constant 1 : index
          {constants}
          gpu.launch_func @kernels::@exp blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
              args({arguments})
          return
        }}
      }}"""


def test_every_function_gives_the_right_value(build_program):
    rows = build_program("library.mlir", text=source()).rows()
    wanted = {name: expected(name, len(f.parameters)) for name, f in LIBDEVICE.items()}
    got = {name: row[0][0] for name, row in rows.items()}
    assert len(got) > 200
    assert got == pytest.approx({name: float(v) for name, v in wanted.items()}, nan_ok=True)
