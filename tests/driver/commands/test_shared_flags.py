import json

from support.programs import library, setter

TWICE = """
func.func @f(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = linalg.add ins(%x, %x : tensor<?xf32>, tensor<?xf32>)
    outs(%x : tensor<?xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
"""
WARNS = """
from gpubuild.api import hookimpl

@hookimpl
def gpubuild_transform(steps):
    steps.add("warn", lambda source: source.warn("look here"))
"""
COUNTS = """
from gpubuild.api import hookimpl

def look(source):
    source.cached("once", lambda: print("computed") or b"")

@hookimpl
def gpubuild_transform(steps):
    steps.add("look", look)
"""
IN_ORDER = """
func.func @NAME(%x: memref<?xf32, strided<[1], offset: ?>>,
    %y: memref<?xf32, strided<[1], offset: ?>>) attributes {no_inline} {
  affine.for %i = 0 to 4096 {
    %v = affine.load %x[%i] : memref<?xf32, strided<[1], offset: ?>>
    affine.store %v, %y[%i] : memref<?xf32, strided<[1], offset: ?>>
  }
  return
}
"""
CALLS = """
import k, numpy as np
a = np.zeros(4097, np.float32)
for _ in range(3):
    k.f(a[:-1], a[1:]), k.g(a[:-1], a[1:]), k.rt.use_device("cpu")
"""


def events_of(project, *arguments):
    done = project.gpubuild(*arguments, "--message-format=json")
    return list(map(json.loads, done.stdout.splitlines()))


def test_emit_all_keeps_each_change_in_order_and_nothing_stale(project):
    library(project)
    project.write("src/a.mlir", TWICE)
    project.gpubuild("build", "--emit=all")
    folder = project / "build/release/emit/src/a.mlir"
    files = sorted(folder.iterdir())
    steps = [file.name.split(".")[0][4:] for file in files]
    wanted = ["read-parse", "memref-bufferize", "schedule-map-threads"]
    assert [step for step in steps if step in wanted] == wanted
    assert "memref-rename" not in steps and steps[-1].startswith("runtime-calls")
    texts = [file.read_bytes() for file in files]
    assert len(set(texts)) == len(texts)
    assert b"memref<" not in texts[0] and b"memref.alloc" in texts[steps.index("memref-bufferize")]
    assert b".entry f_generic" in next(folder.glob("*.f_generic.*.ptx")).read_bytes()

    project.write("src/a.mlir", setter("g"))
    project.gpubuild("build", "--emit=all")
    assert not [file for file in folder.iterdir() if "f_generic" in file.name + file.read_text()]


def test_a_denied_warning_leaves_no_artifact_whatever_the_cache_has(project):
    library(project, 'plugins = ["warns.py"]')
    project.write("src/a.mlir", setter("a"))
    project.write("warns.py", WARNS)
    for _ in ("built", "recorded"):
        said = project.gpubuild("build", "--deny-warnings", status=1).stderr
        assert said.count("look here") == 1 and "on 1 warning" in said
        assert not (project / "build/release/libk.so").exists()
    project.gpubuild("build")
    assert "a_kernel" in project.gpubuild("inspect", "--deny-warnings", status=1).stdout
    project.gpubuild("build", "--deny-warnings", "--set=project.plugins=[]")


def test_no_cache_runs_every_job_and_what_steps_have_kept(project):
    library(project, 'plugins = ["counts.py"]\n[library.same]\nsources = ["src/*.mlir"]')
    project.write("src/a.mlir", setter("a"))
    project.write("counts.py", COUNTS)
    project.gpubuild("build")
    events = events_of(project, "build", "--no-cache")
    finished = [event for event in events if event["event"] == "job-finished"]
    assert {event["status"] for event in finished} == {"ran"}
    assert "computed\n" in [event["output"] for event in finished]
    assert (events[-2]["cached"], events[-2]["jobs"]) == (0, len(finished))
    assert {event["reason"] for event in events if "reason" in event} == {"--no-cache"}
    assert project.rebuilt() == {}


def test_inspect_reads_what_it_would_say_from_a_built_file(project):
    library(project, '[library.s]\nkind = "static"\nsources = ["src/*.mlir"]', '["sm_80", "cpu"]')
    project.write("src/a.mlir", TWICE + setter("g"))
    project.gpubuild("build")

    def kernels(name):
        rows = [event for event in events_of(project, "inspect", name) if "registers" in event]
        return [row | {"source": row["source"].partition(":")[0]} for row in rows]

    shared, static = kernels("k"), kernels("s")
    assert len(shared) == 4 and shared[0]["registers"] > 0
    project.write("main.c", '#include "s.h"\nint main(void) { return s_g(0); }')
    project.call("cc", "-s", "main.c", "-Ibuild/release", "build/release/libs.a", "-lm", "-oapp")
    project.call("strip", "build/release/libk.so")
    (project / "gpubuild.toml").unlink()
    assert kernels("build/release/libk.so") == shared
    assert kernels("build/release/libs.a") == kernels("app") == static

    project.call("objcopy", "-R", ".gpubuild.kernels", "build/release/libs.a", "old.a")
    done = project.gpubuild("inspect", "old.a")
    assert "g_kernel" in done.stdout and "only their names" in done.stderr
    data = (project / "app").read_bytes()
    project.write("cut", data[: data.index(b"gpubuild kernels") + 60])
    assert "damaged or cut short" in project.gpubuild("inspect", "cut", status=1).stderr
    assert "no list of kernels" in project.gpubuild("inspect", "/bin/sh", status=1).stderr


def test_inspect_reads_a_cubin_and_a_fatbin(project):
    def figures(name, *flags):
        rows = (one for one in events_of(project, "inspect", name, *flags) if "registers" in one)
        return {(row["kernel"], row["target"], row["registers"], row["shared"]) for row in rows}

    project.write("a.mlir", setter("g"))
    targets = "--target=sm_80", "--target=compute_80"
    project.gpubuild("compile", "a.mlir", "-o", "a.cubin", targets[0])
    project.gpubuild("compile", "a.mlir", "-o", "a.fatbin", *targets)
    (built,) = figures("a.mlir", targets[0])
    assert figures("a.cubin") == {built}
    assert figures("a.fatbin") == {built, ("g_kernel", "compute_80", None, None)}
    project.write("cut.cubin", (project / "a.cubin").read_bytes()[:100])
    assert (
        "cut.cubin: error: this is a damaged"
        in project.gpubuild("inspect", "cut.cubin", status=1).stderr
    )


def test_a_library_gives_each_notice_once(project):
    library(project, targets='["cpu"]')
    project.write("src/a.mlir", "".join(IN_ORDER.replace("NAME", name) for name in "fg"))
    project.gpubuild("build")
    python = project.command.with_name("python")
    done = project.call(python, "-c", CALLS, env={"PYTHONPATH": "build/release"})
    lines = done.stderr.splitlines()
    assert len([line for line in lines if "may overlap" in line]) == 2
    assert len(set(lines)) == len(lines)
