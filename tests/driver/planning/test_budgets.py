import json

import pytest

from support.programs import library, setter

TILED = """
func.func @tiled(%out: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %bytes = arith.constant 1024 : i32
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
      threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1)
      dynamic_shared_memory_size %bytes
      workgroup(%tile : memref<64xf32, #gpu.address_space<workgroup>>) {
    %own = memref.load %out[%tx] : memref<64xf32>
    memref.store %own, %tile[%tx] : memref<64xf32, #gpu.address_space<workgroup>>
    gpu.barrier
    %other = memref.load %tile[%c1] : memref<64xf32, #gpu.address_space<workgroup>>
    memref.store %other, %out[%tx] : memref<64xf32>
    gpu.terminator
  }
  return
}
"""


@pytest.fixture
def budget(project):
    project.write("src/a.mlir", setter("a"))
    project.write("src/tiled.mlir", TILED)
    return lambda text, targets='["sm_80", "sm_90"]': library(project, text, targets)


def test_a_cached_kernel_over_its_budget_fails_at_its_line(project, budget):
    budget("")
    rows = map(json.loads, project.gpubuild("inspect", "--message-format=json").stdout.splitlines())
    used = {r["target"]: r["registers"] for r in rows if r.get("kernel") == "tiled_kernel"}
    worst = max(used, key=used.get)

    budget(f"[budget.kernel.tiled_kernel]\nregisters = {used[worst] - 1}")
    for _ in range(2):
        said = project.gpubuild("build", "--explain", status=1).stderr
        assert (
            f"src/tiled.mlir:5:3: error: kernel tiled_kernel uses {used[worst]} registers on "
            f"{worst}; its budget is {used[worst] - 1}"
        ) in said
        assert "Running" not in said
    assert not (project / "build/release/libk.so").exists()
    assert "tiled_kernel" in project.gpubuild("inspect", status=1).stdout

    budget(f"[budget]\nregisters = {used[worst]}\nspills = 0")
    assert project.rebuilt() == {}
    assert (project / "build/release/libk.so").exists()


def test_the_narrowest_budget_holds_and_counts_dynamic_shared_memory(project, budget):
    budget("[budget]\nshared-memory = 0\n[library.k.budget]\nshared-memory = 1279")
    said = project.gpubuild("build", status=1).stderr
    assert "uses 1,280 bytes of shared memory on sm_80; its budget is 1,279" in said
    assert "library.k.budget.shared-memory" in said
    project.gpubuild("build", "--set=budget.kernel.tiled_kernel.shared-memory=1280")
    project.gpubuild("build", "--set=profile.release.budgets=false")
    budget("[budget]\nshared-memory = 256")
    unknown = TILED.replace("%bytes = arith.constant 1024 : i32", "")
    project.write("src/tiled.mlir", unknown.replace("@tiled(", "@tiled(%bytes: i32, "))
    assert "whose size is known only at run time" in project.gpubuild("build").stderr


def test_a_budget_that_names_no_kernel_is_an_error(project, budget):
    budget("[budget.kernel.tiled]\nspills = 0")
    said = project.gpubuild("check", status=2).stderr
    assert "gpubuild.toml:4:16: error: this budget is for the kernel `tiled`" in said
    assert "choose from a_kernel, tiled_kernel" in said
    budget("[budget.kernel.b_kernel]\nspills = 0\n[library.b]\nsources = ['b.mlir']")
    project.write("b.mlir", setter("b"))
    project.gpubuild("check", "k")
    project.gpubuild("check", "k", "--set=library.k.budget.kernel.b_kernel.spills=0", status=2)


def test_a_budget_that_no_target_can_measure_is_not_met(project, budget):
    complaint = "the budget of registers cannot be checked: no figure exists for compute_80"
    budget("[budget]\nregisters = 64", '["compute_80"]')
    assert f"error: {complaint}" in project.gpubuild("build", status=2).stderr
    budget("[budget]\nregisters = 64")
    assert f"warning: {complaint}" in project.gpubuild("build", "--target=compute_80").stderr
