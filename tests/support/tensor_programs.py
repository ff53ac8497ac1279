"""Many functions on tensors in one program, each called on NumPy arrays and its result printed."""

from dataclasses import dataclass

import numpy as np

_ELEMENTS = {"float32": "f32", "int32": "i32", "int64": "i64"}


@dataclass
class Case:
    """`body` computes `%r` from `%a`, `%b`, …, and `$a`, `$b`, …, `$r` stand for their types."""

    body: str
    inputs: list
    expected: np.ndarray
    dynamic: bool = False


def tensor_type(array, dynamic=False):
    sizes = "".join("?x" if dynamic else f"{size}x" for size in array.shape)
    return f"tensor<{sizes}{_ELEMENTS[array.dtype.name]}>"


def function(name, case):
    arrays = dict(zip("abcdef", case.inputs, strict=False))
    types = {key: tensor_type(array, case.dynamic) for key, array in arrays.items()}
    arguments = ", ".join(f"%{key}: {type}" for key, type in types.items())
    types["r"] = tensor_type(case.expected, case.dynamic)
    body = case.body
    for key, type in types.items():
        body = body.replace(f"${key}", type)
    return (
        f"func.func @{name}({arguments}) -> {types['r']} {{{body}\nreturn %r : {types['r']}\n}}\n"
    )


def _caller(name, case):
    lines, types = [], []
    for number, array in enumerate(case.inputs):
        fixed, type = tensor_type(array), tensor_type(array, case.dynamic)
        lines.append(f'%k{number} = arith.constant dense<"0x{array.tobytes().hex()}"> : {fixed}')
        lines.append(f"%x{number} = tensor.cast %k{number} : {fixed} to {type}")
        types.append(type)
    operands = ", ".join(f"%x{number}" for number in range(len(types)))
    result, element = tensor_type(case.expected, case.dynamic), _ELEMENTS[case.expected.dtype.name]
    lines.append(f"%r = call @{name}({operands}) : ({', '.join(types)}) -> {result}")
    lines.append(f"%any = tensor.cast %r : {result} to tensor<*x{element}>")
    lines.append(f"call @printMemref{element.upper()}(%any) : (tensor<*x{element}>) -> ()")
    return "\n".join([f"func.func @show_{name}() {{", *lines, "return\n}\n"])


def program(cases, prelude=""):
    parts = [prelude]
    parts += [
        f"func.func private @printMemref{e.upper()}(tensor<*x{e}>)" for e in _ELEMENTS.values()
    ]
    for name, case in cases.items():
        parts += [function(name, case), _caller(name, case)]
    calls = "".join(f"call @show_{name}() : () -> ()\n" for name in cases)
    return "\n".join([*parts, f"func.func @main() {{\n{calls}return\n}}\n"])


def results(cases, stdout):
    """What `program` printed, by the name of the case."""
    found = {}
    for name, printed in zip(cases, stdout.split("Unranked Memref")[1:], strict=True):
        header, data = printed.split("data =")
        sizes = header.split("sizes = [")[1].split("]")[0]
        numbers = data.translate(str.maketrans("[],", "   ")).split()
        found[name] = np.array(numbers, float).reshape([int(n) for n in sizes.split(",") if n])
    return found
