"""What the folders of the runtime's C promise."""

import subprocess
import sys

import pytest

from gpubuild_runtime import ON_DEMAND
from support import cbuild

CHECK = cbuild.RUNTIME.parents[1] / ".ci" / "c_imports.py"


@pytest.mark.parametrize("folder", [name for name in ON_DEMAND if name.startswith("mlir/")])
def test_each_name_in_a_folder_brings_it_in(folder):
    sources = sorted((cbuild.RUNTIME / "c" / folder).glob("*.c"))
    objects = [cbuild.compile_object(source, (), "address") for source in sources]
    listing = subprocess.check_output(["nm", "-gP", *objects], text=True)
    weak = [line.split()[0] for line in listing.splitlines() if " W " in line]
    parts = ON_DEMAND[folder].split()
    assert weak
    assert [name for name in weak if not any(part in name for part in parts)] == []


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {"a.c": "int b(void); int a(void) { return b(); }", "b.c": "int b(void) { return 0; }"},
            ["The C has no cycle."],
        ),
        (
            {"a.h": "", "a.c": "extern int b; int *a = &b;", "b.c": '#include "a.h"\nint b;'},
            ["among the C files", "a.c uses b of b.c", "b.c includes a.h"],
        ),
        (
            {"x/a.h": "", "x/b.h": '#include "../y/c.h"', "y/c.h": '#include "../x/a.h"'},
            ["among the C folders", "x/b.h includes y/c.h", "y/c.h includes x/a.h"],
        ),
    ],
    ids=["none", "files", "folders"],
)
def test_the_check_prints_a_cycle(tmp_path, files, said):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    done = subprocess.run([sys.executable, CHECK, tmp_path], capture_output=True, text=True)
    assert done.returncode == (len(said) > 1)
    assert all(line in done.stdout for line in said)
