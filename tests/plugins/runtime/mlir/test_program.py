import subprocess
import sys
from pathlib import Path

from support import cbuild


def test_compiled_code_calls_these_names_as_they_are_defined(tmp_path):
    source, program = Path(__file__).parent / "program.mlir", tmp_path / "program"
    command = [sys.executable, "-m", "gpubuild", "compile", source, "--target=cpu", "-o", program]
    subprocess.run(command, check=True)
    done = cbuild.run(program, GPUBUILD_DEVICE="cpu")
    assert done.returncode == 0, done.stderr
    assert [line for line in done.stdout.splitlines() if "base@" not in line] == [
        "[[x,   x]]",
        "[0.333333,  0.333333]",
        "0",
        "( 0.333252, 0.333252 )",
        "( 0.333984, 0.333984 )",
        str(sum(i * i for i in range(100))),
    ]
