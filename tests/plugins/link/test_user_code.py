import pytest

from support.needs import needs
from support.programs import prints

MLIR = """
func.func private @offset() -> i32
func.func @shift(%n: i32) -> i32 {
  %offset = func.call @offset() : () -> i32
  %sum = arith.addi %n, %offset : i32
  return %sum : i32
}
"""
TEST = """
func.func private @shift(i32) -> i32
func.func @main() {
  %one = arith.constant 1 : i32
  %sum = func.call @shift(%one) : (i32) -> i32
  // CHECK: 111
  vector.print %sum : i32
  return
}
"""
MANIFEST = """
project.targets = ["cpu"]
test.sources = ["test.mlir"]

[executable.app]
sources = ["src/*"]
include = ["my include"]
c-flags = ["-DSIGN=+"]
cxx-flags = ["-std=c++17"]
libraries = ["vendor/libhundred.so", "m"]
"""
MAIN = r"""
#include <cstdio>
#include <stdexcept>
#include "app.h"
int main() try {
  int32_t sum;
  if (app_shift(1, &sum)) return 1;
  std::printf("%d\n", sum);
  throw std::runtime_error("done");
} catch (const std::runtime_error &) {
  return 0;
}
"""
OFFSET = '#include "outer.h"\nint hundred(void);\nint offset(void) { return hundred() SIGN TEN; }'


def vendor(project, value):
    project.write("vendor/hundred.c", f"int hundred(void) {{ return {value}; }}")
    project.call("cc", "-shared", "-fPIC", "vendor/hundred.c", "-o", "vendor/libhundred.so")


@needs("c++")
def test_c_and_mlir_call_each_other_and_only_what_an_edit_touches_is_rebuilt(project):
    files = {"gpubuild.toml": MANIFEST, "test.mlir": TEST, "src/shift.mlir": MLIR}
    files |= {"src/main.cpp": MAIN, "src/offset.c": OFFSET}
    files |= {"my include/outer.h": '#include "inner.h"', "my include/inner.h": "#define TEN 10"}
    for name, text in files.items():
        project.write(name, text)
    vendor(project, 100)

    def run():
        return int(project.gpubuild("run").stdout)

    assert run() == 111
    project.gpubuild("test", "--device=cpu")
    project.write("my include/unused.h", "")
    assert project.rebuilt() == {}
    project.write("my include/inner.h", "#define TEN 20")
    assert set(project.rebuilt()) - {"link app"} == {"compile src/offset.c"}
    assert run() == 121
    project.write("my include/inner.h", "#define TEN 10")
    assert run() == 111
    vendor(project, 200)
    assert run() == 211
    (project / "my include/inner.h").unlink()
    assert "outer.h:1:10: error: " in project.gpubuild("build", status=1).stderr


GLUE = """
#include "k.h"
#include "ten.h"
int offset(void) { return TEN; }
int twice(int n) { return k_shift(n, &n) || k_shift(n, &n) ? -1 : n; }
"""


@pytest.mark.parametrize("output", ["libk.so", "libk.a"])
def test_compile_takes_c_and_lists_its_headers(project, output):
    project.write("glue.c", GLUE)
    project.write("ten.h", "#define TEN 10")
    project.write("caller.c", "int twice(int);\nint main(void) { return twice(1); }")
    flags = ("glue.c", "--header=k.h", "--depfile=k.d")
    project.compile(MLIR.replace("@shift", "@older"), *flags, "--rename=older=shift", output=output)
    # The header of the last build, which lies beside the source, must not be the one that it sees.
    project.write("glue.c", GLUE + "int (*newer)(void) = k_newer;")
    project.compile(MLIR + "func.func @newer() { return }", *flags, output=output)
    assert (project / "k.d").read_text().splitlines()[0] == f"{output}: main.mlir glue.c ten.h"
    libraries = ("-lm", "-ldl", "-lpthread", "-Wl,-rpath,$ORIGIN")
    project.call("cc", "caller.c", output, *libraries, "-o", "program")
    project.execute(status=21)


def test_a_mistake_in_c_is_reported_at_its_line(project):
    project.write("a.c", "#warning careful\nint f(void) { return missing; }\n")
    stderr = project.compile(MLIR, "a.c", status=1).stderr
    assert "a.c:1:2: warning: " in stderr and "a.c:2:22: error: " in stderr
    project.write("a.c", "int offset(void) { return 0; }")
    assert "program has no `main` to start in" in project.compile(MLIR, "a.c", status=1).stderr


def test_a_file_or_a_library_in_the_wrong_place_is_told_where_it_goes(project):
    project.write("a.h", "int f(void);")
    assert "a.h: error: this file is a header" in project.compile(prints(1), "a.h", status=1).stderr
    flag = '--set=executable.program.libraries=["-lm", "absent"]'
    assert "the library `absent`, which" in project.compile(prints(1), flag, status=1).stderr


def test_the_library_template_works_from_the_wheel(installation, tmp_path):
    project = installation.project(tmp_path / "norms")
    project.gpubuild("init", "--template=library")
    project.gpubuild("build")
    project.gpubuild("test", "--device=cpu")
    assert project.gpubuild("run", "--device=cpu").stdout == "5 * (0.6, 0.8)\n"
    folder = project / "build/release"
    flags = (f"-I{folder}", f"-L{folder}", f"-Wl,-rpath,{folder}")
    project.call("cc", "app/main.c", *flags, "-lnorms", "-o", "program")
    assert project.execute().stdout == "5 * (0.6, 0.8)\n"


def test_a_new_header_or_library_that_hides_the_old_one_is_seen(project):
    table = 'sources = ["src/*.c"]\ninclude = ["one", "two"]\nlink-flags = ["-Lnew","-Lold","-lh"]'
    project.write("gpubuild.toml", f'project.targets = ["cpu"]\n[executable.app]\n{table}')
    project.write("src/main.c", '#include "n.h"\nint h(void);\nint main(void) { return N + h(); }')

    def add(header, library, value):
        project.write(f"{header}/n.h", f"#define N {value}")
        project.write(f"{library}/h.c", f"int h(void) {{ return {value}0; }}")
        project.call("cc", "-c", f"{library}/h.c", "-o", "h.o")
        project.call("ar", "rcs", f"{library}/libh.a", "h.o")

    def check(status):
        project.gpubuild("build")
        project.call(project / "build/release/app", status=status)

    add("two", "old", 1)
    project.write("one/other.h", "")
    check(11)
    add("unused", "new", 2)
    check(21)
    for value, folder in ((3, "one"), (4, "src")):
        project.write(f"{folder}/n.h", f"#define N {value}")
        check(20 + value)


@needs("c++")
def test_a_flag_in_cxx_that_only_the_linker_obeys_is_seen(project):
    project.write("main.cpp", "int main() {}")
    project.write("gpubuild.toml", 'project.targets = ["cpu"]\nexecutable.app.sources = ["*.cpp"]')
    for place in ("/the/first", "/the/second"):
        project.gpubuild("build", env={"CXX": f"c++ -Wl,-rpath,{place}"})
        assert place.encode() in (project / "build/release/app").read_bytes()


def test_a_header_above_a_linked_folder_is_the_one_that_is_watched(project):
    project.write("gpubuild.toml", 'project.targets = ["cpu"]\nexecutable.app.sources = ["src/*"]')
    project.write("vendor/src/main.c", '#include "../n.h"\nint main(void) { return N; }')
    (project / "src").symlink_to("vendor/src")
    for value in (1, 2):
        project.write("vendor/n.h", f"#define N {value}")
        project.gpubuild("build")
        project.call(project / "build/release/app", status=value)
