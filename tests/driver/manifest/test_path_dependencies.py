"""Projects that depend on others by path, and libraries that depend on each other."""

import os
import sys

import pytest

from support.elementwise import edit, elementwise, evaluate, lowered, mapping, scalar

APP = """[project]
name = "app"
targets = ["cpu"]
[dependencies]
near = { path = "deps/near" }
[library.k]
sources = ["src/*.mlir"]
depends = ["near"]
"""
NEAR = '[project]\nname = "near"\ntargets = ["sm_90"]\n[library.near]\nsources = ["src/*.mlir"]\n'
WHOLE = """func.func private @{1}(tensor<?xf32>) -> tensor<?xf32>
func.func @{0}(%x: tensor<?xf32>) -> tensor<?xf32> {{
  %y = call @{1}(%x) : (tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}}
"""
NEGATE = elementwise("negate", "%r = arith.negf %v : f32")
MAIN = """func.func private @g(tensor<?xf32>) -> tensor<?xf32>
func.func @main() {
  %c = arith.constant dense<5.0> : tensor<1xf32>
  %x = tensor.cast %c : tensor<1xf32> to tensor<?xf32>
  %y = call @g(%x) : (tensor<?xf32>) -> tensor<?xf32>
  %i = arith.constant 0 : index
  %r = tensor.extract %y[%i] : tensor<?xf32>
  vector.print %r : f32 // CHECK: -5
  return
}
"""
PLUGIN = """
from pathlib import Path
from gpubuild.api import hookimpl

def fill(source):
    source.data = source.data.replace(b"3.0", Path(__file__).with_name("factor").read_bytes())

@hookimpl
def gpubuild_read(steps):
    steps.add("fill", fill, before="parse")
"""


@pytest.fixture
def app(project):
    project.write("gpubuild.toml", APP)
    project.write("src/a.mlir", mapping("f", "triple") + WHOLE.format("g", "negate"))
    project.write("deps/near/gpubuild.toml", NEAR)
    project.write("deps/near/src/a.mlir", NEGATE)
    project.write("deps/near/src/triple.mlir", scalar("triple", "mulf", 3.0))
    return project


def append(path, text):
    path.write_text(path.read_text() + text)


def test_a_dependency_has_its_own_options_and_its_users_targets_and_profile(app):
    append(app / "gpubuild.toml", "[stage.schedule]\nblock-size = 128\n")
    append(app / "gpubuild.toml", "[profile.tiny]\nstage.schedule.block-size = 32\n")
    append(app / "deps/near/gpubuild.toml", "[stage.schedule]\nblock-size = 64\n")
    app.write("deps/near/src/unused.mlir", NEGATE.replace("negate", "unused"))
    table = app.gpubuild("inspect").stdout
    assert "deps/near/src/a.mlir:2" in table and "sm_90" not in table and "unused" not in table
    app.gpubuild("build")
    assert evaluate(app, "[k.f(x), k.g(x)]") == ([[3, 6], [-1, -2]], [128, 64])
    assert "negate" not in (app / "build/release/k.h").read_text()
    app.gpubuild("build", "--profile=tiny", '--set=library.k.exports=["negate"]')
    assert evaluate(app, "k.negate(x)", "build/tiny") == ([-1, -2], [32])
    assert not (app / "deps/near/build").exists()


def test_no_change_to_a_dependency_leaves_a_build_stale(app):
    def built():
        app.gpubuild("build")
        return evaluate(app, "[k.f(x)[0], k.g(x)[0]]")

    assert built() == ([3, -1], [256, 256])
    edit(app / "deps/near/src/triple.mlir", "3.0", "4.0")
    assert built()[0] == [4, -1]
    append(app / "deps/near/gpubuild.toml", "function.negate.stage.schedule.block-size = 64\n")
    assert built()[1] == [256, 64]
    app.write("deps/near/src/new.mlir", scalar("f", "mulf", 1.0))
    stderr = app.gpubuild("build", status=1).stderr
    assert "deps/near/src/new.mlir:1:1: error: `f` is defined twice" in stderr
    assert "also defined at src/a.mlir:2:1" in stderr
    (app / "deps/near/src/new.mlir").unlink()
    (app / "deps/near").rename(app / "deps/old")
    (app / "deps/near").symlink_to("old")
    assert built()[0] == [4, -1]
    app.write("deps/new/gpubuild.toml", NEAR)
    app.write("deps/new/src/a.mlir", NEGATE + scalar("triple", "mulf", 5.0))
    (app / "deps/near").unlink()
    (app / "deps/near").symlink_to("new")
    assert built()[0] == [5, -1]


def test_run_test_check_verify_and_compile_reach_dependencies(app):
    append(app / "gpubuild.toml", '[executable.demo]\nsources = ["main.mlir"]\ndepends = ["k"]\n')
    app.write("main.mlir", MAIN)
    app.write("test.mlir", MAIN.replace("@g", "@negate"))
    assert app.gpubuild("run", "--device=cpu").stdout == "-5\n"
    app.gpubuild("test", "main.mlir", "test.mlir", "--device=cpu")
    app.gpubuild("verify", "k", "--entry=f", "--device=cpu")
    assert "warning" not in app.gpubuild("check", "k", "src/a.mlir").stderr
    keys = "--set=dependencies.near.path=deps/near", '--set=library.a.depends=["near"]'
    app.gpubuild("compile", "src/a.mlir", "-o", "a.o", "--target=cpu", "--depfile=a.d", *keys)
    rule = (app / "a.d").read_text().splitlines()[0].split()
    assert {"deps/near/gpubuild.toml", "deps/near/src/triple.mlir"} <= set(rule)


def test_one_that_is_reached_twice_is_built_once(app):
    unique = float(int.from_bytes(os.urandom(2)) + 2)
    body = f"%c = arith.constant {unique} : f32  %r = arith.mulf %v, %c : f32"
    app.write("deps/near/src/a.mlir", elementwise("negate", body))
    app.write("src/b.mlir", WHOLE.format("h", "relay"))
    app.write("deps/middle/relay.mlir", WHOLE.format("relay", "negate"))
    app.write(
        "deps/middle/pyproject.toml",
        """
        [tool.gpubuild]
        dependencies.base.path = "../near"
        library.one = { sources = ["relay.mlir"], depends = ["base.near"] }
        library.broken = { sources = ["absent.mlir"] }
        """,
    )
    edit(app / "gpubuild.toml", '["near"]', '["middle.one", "near"]')
    edit(app / "gpubuild.toml", "[library", 'middle.path = "deps/middle"\n[library')
    jobs = app.rebuilt()
    assert sum(job.startswith("lower deps/near/src/a.mlir") for job in jobs) == 1
    assert evaluate(app, "[k.g(x)[0], k.h(x)[0]]")[0] == [unique, unique]
    edit(app / "gpubuild.toml", '"middle.one", "near"', '"middle.one"')
    assert not lowered(app)


def test_the_plugins_of_two_projects_each_import_their_own_neighbours(app):
    app.write("src/own.mlir", scalar("own", "mulf", 3.0))
    late = '__import__("late").WHOLE + space.part.FRACTION'
    plugin = PLUGIN.replace('Path(__file__).with_name("factor").read_bytes()', late)
    for folder, digit in ((".", 7), ("deps/near", 5)):
        app.write(f"{folder}/fill.py", f"import late, space.part{plugin}")
        app.write(f"{folder}/late.py", f"WHOLE = b'{digit}'")
        app.write(f"{folder}/space/part.py", f"FRACTION = b'{digit}.0'")
        edit(app / folder / "gpubuild.toml", "targets", 'plugins = ["fill.py"]\ntargets')
    app.gpubuild("build")
    assert evaluate(app, "[k.own(1), k.f(x)[0]]")[0] == [77, 55]


def test_plugins_and_steps_run_on_their_own_projects_sources_alone(app):
    app.write("src/own.mlir", scalar("own", "mulf", 3.0))
    for folder, factor in ((".", "7.0"), ("deps/near", "5.0")):
        app.write(f"{folder}/fill.py", PLUGIN)
        app.write(f"{folder}/factor", factor)
        edit(app / folder / "gpubuild.toml", "targets", 'plugins = ["fill.py"]\ntargets')
    app.gpubuild("build")
    assert evaluate(app, "[k.own(1), k.f(x)[0]]")[0] == [7, 5]
    app.write("deps/near/factor", "6.0")
    app.gpubuild("build")
    assert evaluate(app, "[k.own(1), k.f(x)[0]]")[0] == [7, 6]

    app.write("deps/near/op", "math.absf")
    script = "import sys; print(sys.stdin.read().replace('arith.negf', open('op').read()))"
    app.write("deps/near/swap.py", script)
    step = f'name = "swap"\ncommand = ["{sys.executable}", "swap.py"]\nafter = ["parse"]\n'
    append(app / "deps/near/gpubuild.toml", f"[[stage.read.steps]]\n{step}")
    assert (
        "the step swap of the manifest changes"
        in app.gpubuild("verify", "--entry=g", "--device=cpu", status=1).stderr
    )
    app.write("deps/near/op", "arith.negf")
    app.gpubuild("build")
    assert evaluate(app, "k.g(x)")[0] == [-1, -2]


def test_a_dependencys_generator_runs_in_its_folder_and_can_have_variants(app):
    (app / "deps/near/src/triple.mlir").unlink()
    text = scalar("${NAME}", "mulf", "FACTOR")
    log = f"import os; os.write(os.open('{app / 'runs'}', os.O_WRONLY | os.O_APPEND), b'.')\n"
    app.write("runs", "")
    app.write("deps/near/gen.py", f"{log}print({text!r}.replace('FACTOR', open('factor').read()))")
    variants = 'variants = [{ source = "gen.py", matrix.NAME = ["triple", "other"] }]\n'
    variants += "function.other.stage.lower.opt-level = 1\n"
    append(app / "deps/near/gpubuild.toml", variants)
    for factor in (3, 4):
        app.write("deps/near/factor", f"{factor}.0")
        app.gpubuild("build")
        assert evaluate(app, "k.f(x)[0]") == (factor, [256])
    assert (app / "runs").read_text() == "...."  # once for each variant and each factor


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_a_dependency_brings_its_c_with_its_own_flags(app, kind):
    append(app / "gpubuild.toml", f'kind = "{kind}"\n')
    edit(app / "deps/near/gpubuild.toml", '.mlir"]', '.mlir", "c.c"]\nc-flags = ["-Ione"]')
    app.write("one/one.h", "#define ONE 0")
    app.write("deps/near/one/one.h", "#define ONE 1")
    app.write(
        "deps/near/c.c",
        "#include <near.h>\n#include <one.h>\n"
        "float from_c(float v) { near_triple(v, &v); return v + ONE; }",
    )
    app.write("src/a.mlir", WHOLE.format("f", "from_c").replace("tensor<?xf32>", "f32"))
    app.write("use.c", '#include "k.h"\nint main(void) { float r; k_f(2, &r); return r; }')
    for one in (1, 2):
        app.write("deps/near/one/one.h", f"#define ONE {one}")
        app.gpubuild("build")
        flags = "-Ibuild/release", "-Lbuild/release", "-Wl,-rpath,build/release"
        app.call("cc", "use.c", *flags, "-lk", "-lm", "-o", "program")
        app.execute(status=6 + one)
    app.write("deps/near/c.c", "wrong")
    assert "deps/near/c.c:1:" in app.gpubuild("build", status=1).stderr


def test_static_libraries_share_a_program_with_the_c_that_they_both_depend_on(project):
    manifest = 'project.targets = ["cpu"]\n[library]\n'
    manifest += 'c = { kind = "static", sources = ["c.mlir", "c.c"], libraries = ["ten.o"] }\n'
    for name in "ab":
        manifest += f'{name} = {{ kind = "static", sources = ["{name}.mlir"], depends = ["c"] }}\n'
        project.write(f"{name}.mlir", WHOLE.format("f", "from_c").replace("tensor<?xf32>", "f32"))
    project.write("gpubuild.toml", manifest)
    project.write("c.mlir", scalar("triple", "mulf", 3.0))
    project.write("ten.c", "int ten = 10;")
    project.call("cc", "-c", "-fPIC", "ten.c")
    from_c = "float from_c(float v) { c_triple(v, &v); return v + ten; }"
    project.write("c.c", f"#include <c.h>\nextern int ten;\n{from_c}")
    calls = "float x, y, z; a_f(1, &x); b_f(2, &y); c_triple(3, &z); return x + y + z + from_c(0);"
    headers = "".join(f"#include <{name}.h>\n" for name in "abc")
    project.write("use.c", f"{headers}float from_c(float);\nint main(void) {{ {calls} }}")
    project.gpubuild("build")
    archives = [f"build/release/lib{name}.a" for name in "abc"]
    project.call("cc", "use.c", "-Ibuild/release", *archives, "-lm", "-o", "program")
    project.execute(status=13 + 16 + 9 + 10)


BACK = '[dependencies]\napp = { path = "../.." }\n[library.near]'
RING = '["near", "b"]\n[library.b]\nsources = ["src/a.mlir"]\ndepends = ["k"]'


@pytest.mark.parametrize(
    ("folder", "old", "new", "said"),
    [
        ("deps/near", "[library.near]", BACK, ["near/gpubuild.toml:5:", "app → near → app"]),
        (".", '["near"]', RING, ["gpubuild.toml:11:", "in a cycle: k → b → k"]),
        (".", '["near"]', '["k"]', ["in a cycle: k → k"]),
        (".", "deps/near", "deps/gone", ["app depends on near, and the folder deps/gone is not"]),
        (".", "deps/near", "deps/near/src", ["deps/near/src has no gpubuild.toml"]),
        (".", '["near"]', '["neer"]', ["k depends on `neer`", "did you mean `near`"]),
        (".", '["near"]', '["near.far"]', ["`near.far`", "did you mean `near.near`"]),
        (".", "[library.k]", '[library.near]\nsources = ["x"]\n[library.k]', ["names both"]),
        (".", "path", "git", ["needs either `path`, or `git` and `rev`"]),
        ("deps/near", "[library", '[library.b]\nsources = ["x"]\n[library', ["near.b, near.near"]),
        ("deps/near", "sources", "source", ["deps/near/gpubuild.toml:5:1: error: unknown key"]),
        ("deps/near", "src/*", "lib/*", ["deps/near/gpubuild.toml:5:", "matches no file"]),
        ("deps/near", "sources", "stage.lower.opt = 1\nsources", ["near/gpubuild.toml:5:13"]),
    ],
    ids=lambda value: value[-1][:30] if isinstance(value, list) else "",
)
def test_a_wrong_dependency_is_an_error_that_names_both_sides(app, folder, old, new, said):
    edit(app / folder / "gpubuild.toml", old, new)
    stderr = app.gpubuild("check", "k", status=2).stderr
    assert all(text in stderr for text in said), stderr


def test_the_template_of_two_projects_works_as_written(project):
    project.gpubuild("init", "--template=dependency")
    for folder in ("curves", "."):
        assert "warning" not in project.gpubuild("test", "-C", folder, "--device=cpu").stderr
    assert "128x1x1" in project.gpubuild("inspect", "--target=cpu").stdout
