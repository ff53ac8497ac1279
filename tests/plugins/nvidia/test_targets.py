"""Schedules ask a target for its features, so one that a plugin adds is built as its model is."""

import pytest

from gpubuild.api.kernel import Feature
from gpubuild_nvidia.platform import PLATFORM
from support import staged
from support.programs import prints
from support.projects import CUOBJDUMP

MATMUL = """
!in = memref<128x128xf16>
func.func @matmul(%a: !in, %b: !in, %c: memref<128x128xf32>) {
  linalg.matmul ins(%a, %b : !in, !in) outs(%c : memref<128x128xf32>)
  return
}"""
BOARD = """
from gpubuild.api import hookimpl

@hookimpl
def gpubuild_register(registry):
    registry.add_target("board", like="{}")
"""


@pytest.mark.parametrize(("model", "is_ampere"), [("sm_75", False), ("sm_80", True)])
def test_an_added_target_gets_the_matmuls_and_pipelines_of_its_model(project, model, is_ampere):
    project.plugins = [project.write("board.py", BOARD.format(model)).name]
    source, flags = MATMUL + staged.function("staged", staged.loop()), staged.settings(pipeline=3)
    for target in (model, "board"):
        done = project.compile(source, *flags, output=f"{target}.cubin", targets=[target])
        assert "warning" not in done.stderr
    cubin = (project / "board.cubin").read_bytes()
    assert cubin == (project / f"{model}.cubin").read_bytes()
    usage = project.call(CUOBJDUMP, "-res-usage", "board.cubin").stdout
    assert "SHARED:0" not in usage and ("SHARED:768" in usage) == is_ampere


def test_a_newer_chip_has_all_the_features_of_an_older_one_in_its_family():
    oldest = {}
    for target in PLATFORM.targets:
        assert oldest.setdefault(target.family, target).features in target.features
    with_wgmma = [target.name for target in PLATFORM.targets if Feature.WGMMA in target.features]
    assert with_wgmma == ["sm_90a", "compute_90a"]


def test_an_added_target_is_not_swapped_for_its_models_ptx(project):
    plugin = """
    from gpubuild.api import hookimpl

    @hookimpl
    def gpubuild_register(registry):
        registry.add_target("board", like="sm_87", threads=16)

    @hookimpl
    def gpubuild_schedule(steps):
        steps.add("note", lambda code: code.warn("for the board"), only="board")
    """
    project.plugins = [project.write("board.py", plugin).name]
    done = project.compile(prints(7), output="k.ptx", targets=["board"])
    assert "for the board" in done.stderr and ".target sm_87" in (project / "k.ptx").read_text()
    wide = prints(7).replace("%sx = %c1", "%sx = %c32")
    wide = wide.replace("  %value =", "  %c32 = arith.constant 32 : index\n  %value =", 1)
    done = project.compile(wide, output="k.ptx", targets=["board"], status=1)
    assert "board allows" in done.stderr
