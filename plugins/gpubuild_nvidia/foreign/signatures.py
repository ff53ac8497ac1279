"""The C++ types of a kernel's parameters. PTX has lost them: there, any pointer is a `.u64`.

A probe after the source has the compiler write them into a variable, which is then taken out.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpubuild.api import Position

SCALARS = {
    "bool": "i8",
    **dict.fromkeys(("char", "signed char", "unsigned char"), "i8"),
    **dict.fromkeys(("short", "unsigned short"), "i16"),
    **dict.fromkeys(("int", "unsigned int"), "i32"),
    **dict.fromkeys(("long", "unsigned long", "long long", "unsigned long long"), "i64"),
    "float": "f32",
    "double": "f64",
    "__half": "f16",
    "__nv_bfloat16": "bf16",
}
"""With the MLIR type of each. Any other type is named `?`, and a pointer ends in ` *`."""

_NAMES = ("", "?", *SCALARS)
_POINTER = 100
_TEMPLATES, _USES = "<probe>", "<probed>"
_VARIABLE = re.compile(r"(?m)^.*\b__gb_signature_(\w+)\[\d+\] = \{([\d, ]*)\};\n")


def probe(names: Sequence[str]) -> str:
    if not names:
        return ""
    code = "struct __gb_code<{}> {{ enum {{ __gb = {} }}; }};"
    lines = [
        f'\n\n#line 1 "{_TEMPLATES}"',
        "struct __half; struct __nv_bfloat16;",
        "template <class __T> struct __gb_code { enum { __gb = 1 }; };",
        *(f"template <> {code.format(name, _NAMES.index(name))}" for name in SCALARS),
        *(
            f"template <class __T> {code.format(type, value)}"
            for types, value in (
                (("const __T", "volatile __T", "const volatile __T"), "__gb_code<__T>::__gb"),
                (
                    ("__T *", "__T *__restrict__"),
                    f"{_POINTER} + (__gb_code<__T>::__gb < {_POINTER} ? __gb_code<__T>::__gb : 1)",
                ),
            )
            for type in types
        ),
        "template <class __T> struct __gb_signature;",
        "template <class... __T> struct __gb_signature<void(__T...)> {",
        "  unsigned char __gb[sizeof...(__T) + 1] = {__gb_code<__T>::__gb..., 1}; };",
        f'#line 1 "{_USES}"',
        *(f"__device__ __gb_signature<decltype({n})> __gb_signature_{n} = {{}};" for n in names),
    ]
    return "\n".join(lines) + "\n"


def still_to_probe(names: list[str], errors: Sequence[Position | None]) -> list[str]:
    """Less those that the errors are about, or none if the probe may echo the source's errors."""
    lines = {at.line for at in errors if at and at.path == _USES}
    if not lines and not any(at and at.path == _TEMPLATES for at in errors):
        return names
    fewer = [name for line, name in enumerate(names, 1) if line not in lines]
    return fewer if fewer != names and all(at and at.path == _USES for at in errors) else []


def take_from(ptx: str) -> tuple[str, dict[str, tuple[str, ...]]]:
    """The PTX without the probe's variables, and the types that they held."""
    found = {
        name: tuple(
            _NAMES[code % _POINTER] + " *" * (code > _POINTER)
            for code in map(int, codes.split(",")[:-1])
        )
        for name, codes in _VARIABLE.findall(ptx)
    }
    return _VARIABLE.sub("", ptx), found
