"""Prints a function for each polynomial and type. It runs again when what it reads changes."""

import tomllib
from pathlib import Path

for name, coefficients in tomllib.loads(Path("coefficients.toml").read_text()).items():
    for element in ("f32", "f64"):
        print(f"func.func @{name}_{element}(%x: {element}) -> {element} {{")
        print(f"  %y0 = arith.constant {coefficients[0]:.17e} : {element}")
        for n, coefficient in enumerate(coefficients[1:], 1):  # Horner's rule
            print(f"  %c{n} = arith.constant {coefficient:.17e} : {element}")
            print(f"  %y{n} = math.fma %y{n - 1}, %x, %c{n} : {element}")
        print(f"  return %y{len(coefficients) - 1} : {element}\n}}")
