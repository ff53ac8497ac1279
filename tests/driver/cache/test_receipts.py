import os
import sys

import pytest

from support.programs import library, setter

LIBRARY = "build/release/libk.so"


def imports(project):
    done = project.call(sys.executable, "-X", "importtime", "-m", "gpubuild", "build")
    return done.stderr


def edit_keeping_size_and_time(project):
    before = (project / "src/a.mlir").stat()
    project.write("src/a.mlir", setter("a", 2))
    os.utime(project / "src/a.mlir", ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "source": edit_keeping_size_and_time,
    "new source": lambda project: project.write("src/b.mlir", setter("b")),
    "manifest": lambda project: library(project, targets='["sm_90"]'),
    "compiler": lambda project: project.env.update(CC="cc -Wl,-z,now"),
    "removed": lambda project: (project / LIBRARY).unlink(),
    "altered": lambda project: project.write(LIBRARY, "junk"),
    "mode": lambda project: (project / LIBRARY).chmod(0o644),
}


def test_a_repeated_build_reads_no_manifest_and_says_the_same(project):
    library(project)
    project.write("src/a.mlir", setter("a"))
    assert "tomli" in imports(project)
    repeated = imports(project)
    assert "tomli" not in repeated and f"Fresh {LIBRARY} (1 kernel, sm_80" in repeated


@pytest.mark.parametrize("change", CHANGES)
def test_a_receipt_does_not_outlive_what_it_saw(project, change):
    library(project)
    project.write("src/a.mlir", setter("a"))
    project.gpubuild("build")
    CHANGES[change](project)
    assert f"Built {LIBRARY}" in project.gpubuild("build").stderr
    assert f"Fresh {LIBRARY}" in project.gpubuild("build").stderr


def test_a_large_header_is_known_by_its_times(project):
    project.write("gpubuild.toml", 'project.targets = ["cpu"]\nexecutable.app.sources = ["a.c"]')
    project.write("a.c", '#include "a.h"\nint main(void) { return N; }')
    for value in (1, 2):
        project.write("a.h", f"#define N {value}\n" + " " * (2 << 20))
        assert "tomli" in imports(project) and "tomli" not in imports(project)
        project.call(project / "build/release/app", status=value)
