"""Write a folder that times kernels and a model where gpubuild is not: run its measure.py."""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import model

HERE = Path(__file__).parent
FULL = {"line": [2**26], "rows": [16384, 4096], "square": [4096, 4096]}
SMALL = {"line": [2**14], "rows": [16, 256], "square": [128, 128]}


def aliases(shapes: dict[str, list[int]]) -> str:
    types = {name: (shape, "f32") for name, shape in shapes.items()}
    types["half_square"] = (shapes["square"], "f16")
    return "".join(
        f"!{name} = tensor<{'x'.join(map(str, shape))}x{element}>\n"
        for name, (shape, element) in types.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", action="append", help="default: sm_80, sm_90, compute_90, cpu")
    parser.add_argument("--small", action="store_true", help="sizes that suit the cpu device")
    parser.add_argument("--set", action="append", default=[], help="as gpubuild's, for tuning")
    options = parser.parse_args()
    folder, shapes = options.folder, SMALL if options.small else FULL
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "shapes.json").write_text(json.dumps(shapes))
    (folder / "work.mlir").write_text(aliases(shapes) + (HERE / "work.mlir").read_text())
    (folder / "model.mlir").write_text(model.source())
    for name in ("empty.mlir", "measure.py", "vendors.py", "launching.py", "model.py"):
        shutil.copy(HERE / name, folder)

    targets = options.target or ["sm_80", "sm_90", "compute_90", "cpu"]
    command = [sys.executable, "-m", "gpubuild", "compile", "-C", str(folder)]
    command += [*(f"--target={t}" for t in targets), *(f"--set={s}" for s in options.set)]
    sources = ["work.mlir", "model.mlir", "empty.mlir"]
    subprocess.run([*command, *sources, "-o", "libwork.so"], check=True)
    if any(target.startswith(("sm_", "compute_")) for target in targets):
        subprocess.run([*command, "empty.mlir", "-o", "empty.fatbin"], check=True)
    cc = [*shlex.split(os.environ.get("CC") or "cc"), "-std=c11", "-O2", "-shared", "-fPIC"]
    subprocess.run([*cc, HERE / "launch.c", "-o", folder / "launch.so"], check=True)


if __name__ == "__main__":
    main()
