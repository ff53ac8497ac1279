"""Write a folder that times SpMV and SpMM on a machine with no gpubuild: run its measure.py."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--target", action="append", help="default: sm_80, sm_90, compute_90, cpu")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    targets = arguments.target or ["sm_80", "sm_90", "compute_90", "cpu"]
    for route in ("library", "kernels"):
        command = [sys.executable, "-m", "gpubuild", "compile", str(HERE / "products.mlir")]
        command += ["-o", str(arguments.folder / f"lib{route}.so")]
        command += [f"--set=stage.sparse.strategy={route}", *(f"--target={t}" for t in targets)]
        subprocess.run(command, check=True)
    for name in ("measure.py", "vendor.py"):
        shutil.copy(HERE / name, arguments.folder)


if __name__ == "__main__":
    main()
