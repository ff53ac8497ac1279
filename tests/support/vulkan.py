"""Running on lavapipe under the validation layers, and validating SPIR-V."""

import os
import shutil
from pathlib import Path

import pytest

SHARE = Path("/usr/share/vulkan")
ENVIRONMENTS = {"vulkan": "vulkan1.3", "opencl": "opencl2.2"}


def need(found, what):
    """CI has installed everything, so nothing may be skipped there."""
    if not found:
        stop = pytest.fail if os.environ.get("REQUIRE_TOOLS") else pytest.skip
        stop(f"needs {what}")
    return found


def need_validator():
    need(shutil.which("spirv-val"), "spirv-val (Debian: spirv-tools)")


def validate(project, *sources, flags=(), targets=ENVIRONMENTS):
    need_validator()
    for source in sources or ["main.mlir"]:
        for target in targets:
            project.gpubuild("compile", source, "-o", "kernels.spv", f"--target={target}", *flags)
            project.call("spirv-val", "--target-env", ENVIRONMENTS[target], "kernels.spv")


class Lavapipe:
    """The layers print to stdout, so each run checks that they have not."""

    def __init__(self, project):
        drivers = sorted(SHARE.glob(f"icd.d/lvp_icd.{os.uname().machine}.json"))
        drivers += SHARE.glob("icd.d/lvp_icd.json")
        need(drivers, "lavapipe (Debian: mesa-vulkan-drivers)")
        layers = SHARE / "explicit_layer.d/VkLayer_khronos_validation.json"
        need(layers.exists(), "Vulkan's validation layers (Debian: vulkan-validationlayers)")
        self.project = project
        project.env |= {
            "VK_ICD_FILENAMES": str(drivers[0]),
            "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
            "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
            "LP_NATIVE_VECTOR_WIDTH": "256",  # 8 lanes, on any processor
            "XDG_CACHE_HOME": str(project / "cache"),
        }

    def execute(self, program="program", status=0, device="vulkan", env=None):
        done = self.project.execute(program, status, {"GPUBUILD_DEVICE": device} | (env or {}))
        assert "Validation" not in done.stdout + done.stderr, done.stdout + done.stderr
        return done

    def run(self, source, *flags, status=0, targets=("vulkan",)):
        self.project.compile(source, *flags, targets=targets)
        return self.execute(status=status)

    def check(self, sheet, without=(), targets=ENVIRONMENTS):
        """Run a `Sheet`, less the cases whose names or code have any of `without`."""
        sheet.on_host = False
        sheet.cases = [c for c in sheet.cases if not any(w in c.name + c.code for w in without)]
        faults = sheet.faults(self.run(sheet.source).stdout)
        assert not faults, "\n".join(faults)
        validate(self.project, targets=targets)


def launch(body, *, threads=1, blocks=1, before="", after="", more="", symbols=""):
    """A program of one launch. Its body sees `%tx` and `%bx`, and all see `%c0` and `%c1`."""
    return f"""{symbols}
    func.func @main() {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %blocks = arith.constant {blocks} : index
      %threads = arith.constant {threads} : index
      {before}
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %c1, %gz = %c1)
          threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {more} {{
        {body}
        gpu.terminator
      }}
      {after}
      return
    }}
    """
