"""The functions that a kernel may call without defining them: libdevice's and CUDA's own."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from string import ascii_lowercase

from gpubuild.api import frozen


@frozen
class Function:
    result: str
    parameters: tuple[str, ...]
    body: str
    """As a routine's."""
    declarations: tuple[str, ...] = ()
    writes: int = 0
    """The bytes that it writes through each of its pointers."""


# The C library's functions that libdevice has under the same names; T is the float type.
_LIBM = {
    "T T": "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs "
    "floor j0 j1 lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh "
    "tgamma trunc y0 y1",
    "T T T": "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder",
    "T T T T": "fma",
    "T T i32": "ldexp scalbn",
    "T i32 T": "jn yn",
    "i32 T": "ilogb",
    "i64 T": "llrint llround",
}
_FAST = ("cos", "exp", "exp10", "log", "log10", "log2", "pow", "sin", "sincos", "tan")
_PURE = "memory(none) nounwind willreturn"
_ROUNDINGS = {"rn": "roundeven", "rz": "trunc", "ru": "ceil", "rd": "floor"}


def _function(signature: str, body: str, *declarations: str, writes: int = 0) -> Function:
    """`signature` lists the result and then the parameters. `body` defines `%r`."""
    result, *parameters = signature.split()
    ending = "ret void" if result == "void" else "ret $R %r"
    return Function(result, tuple(parameters), f"{body}\n{ending}", declarations, writes)


def _forward(signature: str, callee: str, attributes: str | None, writes: int = 0) -> Function:
    """Passes its arguments on. With `attributes`, it declares the callee."""
    result, *parameters = signature.split()
    arguments = ", ".join(f"{t} %{n}" for t, n in zip(parameters, ascii_lowercase, strict=False))
    body = f"{'' if result == 'void' else '%r = '}call {result} @{callee}({arguments})"
    declaration = f"declare {result} @{callee}({', '.join(parameters)}) {attributes}"
    return _function(signature, body, *([declaration] if attributes else []), writes=writes)


def _floats(type: str, suffix: str, size: int) -> Iterator[tuple[str, Function]]:
    for signature, names in _LIBM.items():
        for name in names.split():
            yield name + suffix, _forward(signature.replace("T", type), name + suffix, _PURE)
    for name, signature, writes in (
        ("sincos", "void T ptr ptr", size),
        ("modf", "T T ptr", size),
        ("frexp", "T T ptr", 4),
        ("remquo", "T T T ptr", 4),
    ):
        yield (
            name + suffix,
            _forward(signature.replace("T", type), name + suffix, "nounwind", writes),
        )

    unary, binary = f"{type} {type}", f"{type} {type} {type}"
    invert = "\n%r = fdiv $R 1.0, %x"
    yield f"rsqrt{suffix}", _function(unary, "%x = call $R @llvm.sqrt($A %a)" + invert)
    cbrt = f"declare {type} @cbrt{suffix}({type}) {_PURE}"
    yield f"rcbrt{suffix}", _function(unary, f"%x = call $R @cbrt{suffix}($A %a)" + invert, cbrt)
    yield f"powi{suffix}", _forward(f"{unary} i32", "llvm.powi", None)

    # The masks are those of llvm.is.fpclass.
    finite = "finitef" if suffix else "isfinited"
    classes = {f"isnan{suffix or 'd'}": 3, f"isinf{suffix or 'd'}": 516, finite: 504}
    for name, mask in classes.items():
        test = f"%t = call i1 @llvm.is.fpclass($A %a, i32 {mask})\n%r = zext i1 %t to i32"
        yield name, _function(f"i32 {type}", test)
    sign = f"%x = bitcast $A %a to i{size * 8}\n%t = icmp slt i{size * 8} %x, 0"
    yield f"signbit{suffix or 'd'}", _function(f"i32 {type}", sign + "\n%r = zext i1 %t to i32")

    letter = suffix or "d"
    for name in ("add", "sub", "mul", "div"):
        yield f"{letter}{name}_rn", _function(binary, f"%r = f{name} $R %a, %b")
    yield f"{letter}rcp_rn", _function(unary, "%r = fdiv $R 1.0, %a")
    yield f"{letter}sqrt_rn", _forward(unary, "llvm.sqrt", None)
    yield f"fma{suffix}_rn", _forward(f"{binary} {type}", "llvm.fma", None)

    for name, whole in {"int": "i32", "uint": "i32", "ll": "i64", "ull": "i64"}.items():
        signed = "u" if name.startswith("u") else "s"
        yield f"{name}2{type}_rn", _function(f"{type} {whole}", f"%r = {signed}itofp $A %a to $R")
        for mode, rounding in _ROUNDINGS.items():
            convert = f"%x = call $A @llvm.{rounding}($A %a)\n"
            convert += f"%r = call $R @llvm.fpto{signed}i.sat($A %x)"
            yield f"{type}2{name}_{mode}", _function(f"{whole} {type}", convert)


def _integers(type: str, wide: str) -> Iterator[tuple[str, Function]]:
    """`wide` is what libdevice adds to a name for 64 bits."""
    unary, binary, bits = f"{type} {type}", f"{type} {type} {type}", int(type[1:])
    yield f"{wide}abs", _function(unary, "%r = call $R @llvm.abs($A %a, i1 false)")
    yield f"brev{wide}", _forward(unary, "llvm.bitreverse", None)
    counts = {
        "popc": "%n = call $A @llvm.ctpop($A %a)",
        "clz": "%n = call $A @llvm.ctlz($A %a, i1 false)",
        "ffs": "%z = call $A @llvm.cttz($A %a, i1 false)\n%p = add $A %z, 1\n"
        "%t = icmp eq $A %a, 0\n%n = select i1 %t, $A 0, $A %p",
    }
    for name, count in counts.items():
        narrow = f"\n%r = {'trunc' if wide else 'bitcast'} $A %n to i32"
        yield name + wide, _function(f"i32 {type}", count + narrow)
    for prefix, signed, extend in (("", "s", "sext"), ("u", "u", "zext")):
        for name in ("min", "max"):
            yield prefix + wide + name, _forward(binary, f"llvm.{signed}{name}", None)
        double = f"i{2 * bits}"
        high = f"%x = {extend} $A %a to {double}\n%y = {extend} $B %b to {double}\n"
        high += f"%p = mul {double} %x, %y\n%h = lshr {double} %p, {bits}\n"
        high += f"%r = trunc {double} %h to $R"
        yield f"{prefix}mul{'64' if wide else ''}hi", _function(binary, high)


def _libdevice() -> dict[str, Function]:
    table = dict(
        (
            *_floats("float", "f", 4),
            *_floats("double", "", 8),
            *_integers("i32", ""),
            *_integers("i64", "ll"),
        )
    )
    table |= {f"fast_{name}f": table[f"{name}f"] for name in _FAST}
    table["fast_fdividef"] = table["fdiv_rn"]
    table["frsqrt_rn"] = table["rsqrtf"]
    table["saturatef"] = _function(
        "float float",
        "%x = call $R @llvm.maxnum($A %a, $A 0.0)\n%r = call $R @llvm.minnum($A %x, $A 1.0)",
    )
    table["double2float_rn"] = _function("float double", "%r = fptrunc $A %a to $R")
    for real, name, whole in (
        ("float", "int", "i32"),
        ("float", "uint", "i32"),
        ("double", "longlong", "i64"),
    ):
        table[f"{real}_as_{name}"] = _function(f"{whole} {real}", "%r = bitcast $A %a to $R")
        table[f"{name}_as_{real}"] = _function(f"{real} {whole}", "%r = bitcast $A %a to $R")
    return table


@cache
def functions() -> dict[str, Function]:
    return {
        "vprintf": _forward("i32 ptr ptr", "gb_cpu_vprintf", None),
        "__assertfail": _forward("void ptr ptr i32 ptr i64", "gb_cpu_assertfail", None),
        "malloc": _forward("ptr i64", "gb_cpu_malloc", None),
        "free": _forward("void ptr", "gb_cpu_free", None),
        **{f"__nv_{name}": function for name, function in _libdevice().items()},
    }
