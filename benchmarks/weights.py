"""Time and memory of building a model with large weights.

    python benchmarks/weights.py [--megabytes 100] [--layers 25] [--form resource|dense|bytecode]

Each build is for the default targets. The cache starts with the runtime alone.
"""

from __future__ import annotations

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import cpu_seconds, family, peak_kibibytes

_LAYER = """
  %w{n} = arith.constant {value} : {matrix}
  %e{n} = tensor.empty() : {matrix}
  %t{n} = linalg.transpose ins(%w{n} : {matrix}) outs(%e{n} : {matrix}) permutation = [1, 0]
  %x{next} = linalg.matmul ins(%x{n}, %t{n} : {row}, {matrix}) outs(%zeros : {row}) -> {row}"""
_TO_BYTECODE = """import sys
from mlir import ir
module = ir.Module.parseFile(sys.argv[1], ir.Context())
with open(sys.argv[1], "wb") as file:
    module.operation.write_bytecode(file)
"""


def write_model(path: Path, megabytes: int, layers: int, form: str) -> None:
    """Linear layers as torch-mlir prints them, with new weights each time."""
    size = math.isqrt(megabytes * 1_000_000 // layers // 4)
    matrix, row = f"tensor<{size}x{size}xf32>", f"tensor<1x{size}xf32>"
    with path.open("w") as file:

        def write_hex() -> None:  # by rows, or a build's peak would count this process's
            file.writelines(os.urandom(4 * size).hex() for _ in range(size))

        file.write(f"""func.func @forward(%x0: {row}) -> {row} {{
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : {row}
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : {row}) -> {row}""")
        for n in range(layers):
            value = 'dense<"0x@">' if form == "dense" else f"dense_resource<w{n}>"
            text = _LAYER.format(n=n, next=n + 1, value=value, matrix=matrix, row=row)
            before, is_inline, after = text.partition("@")
            file.write(before)
            if is_inline:
                write_hex()
            file.write(after)
        file.write(f"\n  return %x{layers} : {row}\n}}\n")
        if form != "dense":
            file.write("{-# dialect_resources: { builtin: {")
            for n in range(layers):
                file.write(f'{"," * bool(n)}\n  w{n}: "0x04000000')
                write_hex()
                file.write('"')
            file.write("\n} } #-}\n")
    if form == "bytecode":
        subprocess.run([sys.executable, "-c", _TO_BYTECODE, path], check=True)


def measure(folder: Path, *flags: str) -> str:
    command = [sys.executable, "-m", "gpubuild", "compile", "-q", "model.mlir", "-o", "libm.so"]
    env = os.environ | {"GPUBUILD_CACHE_DIR": str(folder / "cache")}
    began, peak = time.perf_counter(), 0
    seconds: dict[int, float] = {}
    # The driver does not wait for its workers, so its own rusage lacks them.
    with subprocess.Popen([*command, *flags], cwd=folder, env=env) as build:
        while build.poll() is None:
            for pid in family(build.pid):
                peak = max(peak, 1024 * peak_kibibytes(pid))
                seconds[pid] = cpu_seconds(pid) or seconds.get(pid, 0.0)
            time.sleep(0.02)
    if build.returncode:
        sys.exit(build.returncode)
    wall = time.perf_counter() - began
    return f"{wall:5.1f} s {sum(seconds.values()):5.1f} s {peak / 1e6:6.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--layers", type=int, default=25)
    parser.add_argument("--form", choices=("resource", "dense", "bytecode"), default="resource")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), Path(name, "model.mlir")
        write_model(model, 1, 1, "resource")
        measure(folder)
        print(f"{'build':24}   time     CPU  largest process")
        for title in ("first", "new weights"):
            write_model(model, options.megabytes, options.layers, options.form)
            print(f"{title:24}{measure(folder)}", flush=True)
        print(f"{'nothing changed':24}{measure(folder)}", flush=True)
        write_model(model, options.megabytes, options.layers, options.form)
        external = measure(folder, "--set=stage.link.weights=safetensors")
        print(f"{'new weights, in a file':24}{external}")


if __name__ == "__main__":
    main()
