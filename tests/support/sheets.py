"""Programs that work out many expressions, in a kernel and on the host, to compare with NumPy."""

import math
import re
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Case:
    """`code` sees its thread's number as `%i`, and leaves its value in `%r`."""

    name: str
    code: str
    type: str
    expected: np.ndarray
    tolerance: float


def _split(type):
    vector = re.fullmatch(r"vector<((?:\d+x)+)(\w+)>", type)
    return (vector[1], vector[2]) if vector else ("", type)


def _to_f64(type):
    """Code from `%r` to `%flat`, a row of f64."""
    shape, element = _split(type)
    count = math.prod(map(int, shape.split("x")[:-1]))
    row, flat = f"vector<{count}x{element}>", f"vector<{count}xf64>"
    code = f"%r.row = vector.{'shape_cast' if shape else 'broadcast'} %r : {type} to {row}\n"
    if element == "index":
        code += f"%word = arith.index_cast %r.row : {row} to vector<{count}xi64>\n"
        return code + f"%flat = arith.sitofp %word : vector<{count}xi64> to {flat}", count
    casts = {"f64": "bitcast", "i1": "uitofp"}
    cast = casts.get(element, "sitofp" if element[0] == "i" else "extf")
    return code + f"%flat = arith.{cast} %r.row : {row} to {flat}", count


class Sheet:
    def __init__(self, block, *, on_host=True, known_block=True):
        self.block, self.on_host, self.known_block = block, on_host, known_block
        self.threads = math.prod(block)
        self.cases, self.symbols = [], []

    def add(self, name, code, type, expected, tolerance=0.0):
        expected = np.asarray(expected, np.float64).ravel()
        self.cases.append(Case(name, code, type, expected, tolerance))

    def buffer(self, name, values, element):
        """Code that defines `%name` as a buffer, which no compiler can see into."""
        values, symbol = np.asarray(values), f"@data{len(self.symbols)}"
        type = f"memref<{'x'.join(map(str, values.shape))}x{element}>"
        data = values.astype(element.replace("f", "float").replace("i", "int")).tobytes().hex()
        self.symbols.append(f'memref.global "private" {symbol} : {type} = dense<"0x{data}">')
        return f"%{name} = memref.get_global {symbol} : {type}\n"

    def value(self, name, values, type):
        """Code that defines `%name` as the thread's own item of `values`."""
        shape, element = _split(type)
        stored = "i64" if element[0] == "i" else "f64"
        rows = np.asarray(values).reshape(self.threads, -1)
        count = rows.shape[1]
        wide, row = f"vector<{shape}{stored}>" if shape else stored, f"vector<{count}x{stored}>"
        code = self.buffer(f"{name}.all", rows.ravel(), stored)
        memory = f"memref<{rows.size}x{stored}>"
        code += f"%{name}.at = affine.apply affine_map<(d) -> (d * {count})>(%i)\n"
        if shape:
            code += f"%{name}.row = vector.load %{name}.all[%{name}.at] : {memory}, {row}\n"
            code += f"%{name}.wide = vector.shape_cast %{name}.row : {row} to {wide}\n"
        else:
            code += f"%{name}.wide = memref.load %{name}.all[%{name}.at] : {memory}\n"
        casts = {stored: "bitcast", "index": "index_cast", "i128": "extsi"}
        cast = casts.get(element, f"trunc{stored[0]}")
        return code + f"%{name} = arith.{cast} %{name}.wide : {wide} to {type}\n"

    @property
    def source(self):
        body, total = "", 0
        for case in self.cases:
            convert, count = _to_f64(case.type)
            body += f"""scf.execute_region {{ // {case.name.splitlines()[-1]}
                {case.code}
                {convert}
                %place = affine.apply affine_map<(d) -> (d * {count} + {total})>(%i)
                vector.store %flat, %out[%place] : memref<?xf64>, vector<{count}xf64>
                scf.yield
            }}\n"""
            total += count * self.threads
        x, y, z = self.block
        host = f"""
            scf.for %i = %c0 to %threads step %c1 {{
              {body}
            }}
            call @show(%out) : (memref<?xf64>) -> ()"""
        width = f"%block = arith.constant {x} : index"
        if not self.known_block:
            width = self.buffer("widths", [x], "i64")
            width += "%wide = memref.load %widths[%c0] : memref<1xi64>\n"
            width += "%block = arith.index_cast %wide : i64 to index"
        constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(9))
        symbols = "\n".join(self.symbols)
        return f"""{symbols}
          func.func private @show(%out: memref<?xf64>) {{
            affine.for %i = 0 to {total} {{
              %value = memref.load %out[%i] : memref<?xf64>
              gpu.printf "%.17g\\n", %value : f64
            }}
            return
          }}
          func.func @main() {{
            {constants}
            {width}
            %height = arith.constant {y} : index
            %depth = arith.constant {z} : index
            %threads = arith.constant {self.threads} : index
            %results = memref.alloc() : memref<{total}xf64>
            %out = memref.cast %results : memref<{total}xf64> to memref<?xf64>
            gpu.launch blocks(%b.x, %b.y, %b.z) in (%g.x = %c1, %g.y = %c1, %g.z = %c1)
                threads(%t.x, %t.y, %t.z) in (%s.x = %block, %s.y = %height, %s.z = %depth) {{
              %i = affine.linearize_index [%t.z, %t.y, %t.x] by ({z}, {y}, {x}) : index
              {body}
              gpu.terminator
            }}
            call @show(%out) : (memref<?xf64>) -> ()
            {host if self.on_host else ""}
            return
          }}
        """

    def faults(self, output):
        """A line for each case whose printed values are wrong."""
        numbers, faults = np.array([float(word) for word in output.split()]), []
        for side in ("kernel", "host") if self.on_host else ("kernel",):
            for case in self.cases:
                got, numbers = np.split(numbers, [case.expected.size])
                right = np.isclose(got, case.expected, case.tolerance, 0, equal_nan=True)
                if not right.all():
                    at = np.flatnonzero(~right)[:4]
                    faults.append(f"{side} {case.name}: at {at} {got[at]} != {case.expected[at]}")
        assert not numbers.size
        return faults

    def check(self, project, *targets):
        """Build it for the cpu device, sm_80 and `targets`, and run it on the first."""
        output = project.run(self.source, targets=("cpu", "sm_80", *targets)).stdout
        faults = self.faults(output)
        assert not faults, "\n".join(faults)
