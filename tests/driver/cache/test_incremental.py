import json
import shutil
import sys

from gpubuild.cache.store import Store
from support.programs import library, setter, unique
from support.projects import ROOT, Project


def ran(project, *flags):
    lines = project.gpubuild("build", "--message-format", "json", *flags).stdout.splitlines()
    events = [json.loads(line) for line in lines]
    return {e["job"]: e["reason"] for e in events if e["event"] == "job-started"}


def write_sources(project, edited=None):
    value = unique(project.root.parent)
    text = "".join(setter(name, value + (name == edited)) for name in "abcdef")
    project.write("src/a.mlir", "// Moved.\n" * bool(edited) + text)
    project.write("src/z.mlir", setter("z", value))


def test_an_edit_recompiles_one_group_and_a_new_chip_only_itself(project):
    library(project)
    write_sources(project)
    ran(project)
    assert ran(project) == {}

    write_sources(project, edited="c")
    jobs = ran(project)
    assert sorted(job.split()[0] for job in jobs) == [
        "link",
        "lower",
        "outline",
        "pack",
        "serialize",
    ]
    assert jobs["outline src/a.mlir"] == "changed: source"

    jobs = ran(project, "--target", "sm_80", "--target", "sm_90")
    assert {job.split()[-1] for job in jobs if job.startswith("serialize")} == {"sm_90"}
    assert {job.split()[0] for job in jobs} == {"serialize", "pack", "link"}
    jobs = ran(project, "--target", "sm_80", "--target", "sm_120")  # which has less shared memory
    assert {job.split()[0] for job in jobs} == {"serialize", "pack", "link"}

    explained = project.gpubuild("build", "--explain", "--set", "stage.serialize.opt-level=1")
    assert "changed: option serialize.opt-level" in explained.stderr


def test_the_same_bytes_come_from_any_folder_cache_and_number_of_jobs(project, tmp_path):
    other = Project(tmp_path / "some where" / "élse")
    library(project, targets='["sm_80", "compute_90", "cpu"]')
    shutil.copytree(ROOT / "templates/executable/src", project / "src")
    write_sources(project, edited="a")
    project.gpubuild("build", "-j1")
    write_sources(project)
    project.gpubuild("build", "-j1", env={"PYTHONHASHSEED": "1"})

    shutil.copytree(project / "src", other / "src")
    shutil.copy(project / "gpubuild.toml", other.root)
    fresh = {"GPUBUILD_CACHE_DIR": str(tmp_path / "cache"), "PYTHONHASHSEED": "2"}
    other.gpubuild("build", "-j4", env=fresh)
    for name in ("build/release/libk.so", "build/release/k.h"):
        assert (other / name).read_bytes() == (project / name).read_bytes()


def test_a_recorded_build_loads_no_plugin_and_restores_its_outputs(project):
    library(project)
    project.write("src/a.mlir", setter("a"))
    command = [sys.executable, "-B", "-X", "importtime", "-m", "gpubuild", "build"]
    project.call(*command)
    built = (project / "build/release/libk.so").read_bytes()
    (project / "build/release/libk.so").write_bytes(b"damaged")
    imports = project.call(*command, env={"ROCM_PATH": "/another/vendors/tools"}).stderr
    assert "gpubuild.engine.engine" in imports
    assert not [name for name in (" mlir", " rich", " pluggy", " gpubuild_") if name in imports]
    assert (project / "build/release/libk.so").read_bytes() == built


def test_a_warning_is_repeated_when_nothing_is_rebuilt(project):
    library(project)
    project.write("src/a.mlir", "func.func @f(%t: !gpu.async.token) {\n  return\n}\n")
    for _ in range(2):
        assert "src/a.mlir:1:1: warning: `f` is not exported" in project.gpubuild("build").stderr


def test_a_damaged_entry_is_a_miss(tmp_path):
    store = Store(tmp_path)
    store.remember("aa", b"one")
    store.remember("bb", b"two")
    assert store.recall("aa") == b"one"
    shutil.copy(next(tmp_path.rglob("keys/aa/aa")), next(tmp_path.rglob("keys/bb/bb")))
    assert store.recall("bb") is None
    for blob in tmp_path.rglob("blobs/*/*"):
        blob.write_bytes(b"on")
    assert store.recall("aa") is None
    store.remember("aa", b"one")
    assert store.recall("aa") == b"one"


def test_an_edit_to_a_gpu_kernel_runs_no_linker_and_gives_another_build_id(project):
    linker = project.write("cc", '#!/bin/sh\necho "$@" >> "${0%/*}/calls"\nexec cc "$@"\n')
    linker.chmod(0o755)
    project.env["CC"] = str(linker)
    library(project)
    notes = set()
    for value in (1, 2):
        project.write("src/a.mlir", setter("a", unique(project.root) + value))
        project.gpubuild("build")
        notes.add(project.call("readelf", "--notes", "build/release/libk.so").stdout)
    assert (project / "calls").read_text().count("-shared") == 1
    assert len(notes) == 2
