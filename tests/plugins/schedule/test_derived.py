"""A derived kernel has the shared-memory steps by default, and may use dynamic shared memory."""

import json
import sys

import pytest

from support import staged

A, B, C = "memref<130x200xf16>", "memref<200x136xf16>", "memref<130x136xf32>"
SOURCE = f"""
func.func @f(%a: {A}, %b: {B}, %c: {C}) {{
  linalg.matmul ins(%a, %b : {A}, {B}) outs(%c : {C})
  return
}}"""
CALL = """
import k, numpy as np
random = np.random.default_rng(0)
a, b, c = (random.integers(-2, 3, s).astype("f4") for s in ((130, 200), (200, 136), (130, 136)))
expected = c + a @ b
k.f(a.astype("f2"), b.astype("f2"), c)
assert (c == expected).all()
"""


@pytest.mark.parametrize(
    ("options", "has_conflicts"), [({}, False), ({"swizzle": False, "pipeline": 16}, True)]
)
def test_a_matmul_is_right_and_has_conflicts_only_unswizzled(project, options, has_conflicts):
    flags = ["--python=k.py", "--set=stage.lower.count-accesses=true", *staged.settings(**options)]
    assert "warning" not in project.compile(SOURCE, *flags, output="libk.so").stderr
    env = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": "trace"}
    project.call(sys.executable, "-c", CALL, env=env)
    events = map(json.loads, (project / "trace").read_text().splitlines())
    assert any(event.get("bank_conflicts") for event in events) == has_conflicts


def test_buffers_past_the_static_limit_become_dynamic(project):
    project.compile(SOURCE, *staged.settings(pipeline=16), output="k.ptx", targets=["sm_90"])
    ptx = (project / "k.ptx").read_text()
    assert ".extern .shared" in ptx and "cp.async.wait_group \t14" in ptx
    done = project.gpubuild(
        "inspect",
        "main.mlir",
        "--target=sm_90",
        "--message-format=json",
        *staged.settings(pipeline=16, wgmma=False),
    )
    (shared,) = (
        row["shared"] for row in map(json.loads, done.stdout.splitlines()) if "shared" in row
    )
    assert shared > 48 * 1024
