"""How a cold build grows with ten times the kernels, in one file and in many."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from processes import family, peak_kibibytes

MANIFEST = """
[project]
name = "scale"
targets = ["sm_80"]

[library.kernels]
sources = ["*.mlir"]
"""
KERNEL = """
func.func @f{number}(%x: memref<?xf32>, %blocks: index) {{
  %one = arith.constant 1 : index
  %threads = arith.constant 128 : index
  %factor = arith.constant {number}.5 : f32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one) {{
    %i = gpu.global_id x
    %old = memref.load %x[%i] : memref<?xf32>
    %scaled = arith.mulf %old, %factor : f32
    %new = math.tanh %scaled : f32
    memref.store %new, %x[%i] : memref<?xf32>
    gpu.terminator
  }}
  return
}}
"""


def build(root: Path, numbers: range, per_file: int) -> tuple[float, int]:
    """Seconds and megabytes. No two builds share a number, so none finds a kernel in the cache."""
    folder = Path(tempfile.mkdtemp(dir=root))
    (folder / "gpubuild.toml").write_text(MANIFEST)
    for start in range(0, len(numbers), per_file):
        kernels = (KERNEL.format(number=number) for number in numbers[start : start + per_file])
        (folder / f"part{start}.mlir").write_text("".join(kernels))
    environment = os.environ | {"GPUBUILD_CACHE_DIR": str(root / "cache")}
    command = [sys.executable, "-m", "gpubuild", "build", "--quiet"]
    began, peak = time.perf_counter(), 0
    with subprocess.Popen(command, cwd=folder, env=environment) as process:
        while process.poll() is None:
            peak = max(peak, *map(peak_kibibytes, family(process.pid)))
            time.sleep(0.02)
    if process.returncode:
        sys.exit("the build failed")
    return time.perf_counter() - began, round(peak * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernels", type=int, default=100, help="in the smaller build")
    few = parser.parse_args().kernels
    with tempfile.TemporaryDirectory() as root:
        build(Path(root), range(1), 1)  # compiles the runtime
        first = 1
        for layout, per_file in (("one file", 10 * few), ("files of ten", 10)):
            small, _ = build(Path(root), range(first, first + few), per_file)
            large, peak = build(Path(root), range(first + few, first + 11 * few), per_file)
            first += 11 * few
            print(
                f"{layout:13} {few} kernels {small:5.1f} s   {10 * few} kernels {large:5.1f} s"
                f"   ratio {large / small:4.1f}   largest process {peak} MB"
            )


if __name__ == "__main__":
    main()
