"""`gpubuild test` with `--data`, and `[[test.cases]]`."""

import json
import shutil
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

from support.projects import Project
from support.vulkan import Lavapipe

SOURCE = """
func.func @several(%x: tensor<?x3xf32>, %n: i64) -> (tensor<?x3xf32>, tensor<?x3xi1>, tensor<i64>, i64) {
  %twice = arith.addf %x, %x : tensor<?x3xf32>
  %above = arith.cmpf ogt, %twice, %x : tensor<?x3xf32>
  %boxed = tensor.from_elements %n : tensor<i64>
  return %twice, %above, %boxed, %n : tensor<?x3xf32>, tensor<?x3xi1>, tensor<i64>, i64
}
func.func @brain(%x: tensor<2xbf16>) -> tensor<2xbf16> {
  %y = arith.mulf %x, %x : tensor<2xbf16>
  return %y : tensor<2xbf16>
}
func.func @in_place(%x: memref<2x2xf32, strided<[1, 3]>>, %y: memref<2x2xf32>) {
  linalg.add ins(%x, %y : memref<2x2xf32, strided<[1, 3]>>, memref<2x2xf32>) outs(%y : memref<2x2xf32>)
  return
}
"""  # noqa: E501
DOUBLE = """
func.func @forward(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
X = np.array([[1, -2, np.nan], [np.inf, 0, 100]], np.float32)
BIG = 2**60 + 1
GOOD = {"in0": X, "in1": BIG, "out0": 2 * X, "out1": 2 * X > X, "out2": BIG, "out3": BIG}
SQUARE = np.arange(4, dtype=np.float32).reshape(2, 2)
CASES = {
    "several-good": (GOOD, None),
    "several-orders": (GOOD | {"in0": np.asfortranarray(X.astype(">f4"))}, None),
    "several-worst": (
        GOOD | {"out0": 2 * X + np.float32([[0, 0.5, 0], [0, 0, 1]])},
        "differs in 2 of 6 elements; the worst is out0[0, 1]: got -4.0, expected -3.5",
    ),
    "several-nan": (GOOD | {"out0": np.where(np.isnan(X), 7, 2 * X)}, "got nan, expected 7.0"),
    "several-infinity": (GOOD | {"out0": np.where(X == 0, np.inf, 2 * X)}, "0.0, expected inf"),
    "several-mask": (GOOD | {"out1": X > 1}, "out1[0, 0]: got True, expected False"),
    "several-integer": (GOOD | {"out2": BIG - 1}, f"out2: got {BIG}, expected {BIG - 1}"),
    "several-shape": (GOOD | {"out0": X[0]}, "has shape [2, 3], and the data expects [3]"),
    "several-dtype": (GOOD | {"in0": X.astype(float)}, "in0 has dtype float64"),
    "several-rank": (GOOD | {"in0": X[0]}, "in0 has shape [3], and"),
    "several-extra": (GOOD | {"out4": X}, "the data has out4"),
    "several-no-input": ({"input": X}, "the data has no in0"),
    "several-no-output": ({"in0": X, "in1": 1}, "the data has no out0"),
    "brain-floats": ({"in0": np.float32([1.1, 3]), "out0": np.float32([1.21, 9])}, None),
    "brain-bits": (
        {"in0": np.uint16([0x4000, 0x4040]).view("V2"), "out0": np.uint16([0x4080, 0x4120])},
        "out0[1]: got 9.0, expected 10.0",
    ),
    "in_place-good": ({"in0": SQUARE, "in1": SQUARE.T, "out0": SQUARE + SQUARE.T}, None),
    "in_place-unchecked": ({"in0": SQUARE, "in1": SQUARE}, "in1 after the call"),
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("data"))
    project.write("f.mlir", SOURCE)
    manifest = '[project]\ntargets = ["cpu"]\n[library.f]\nsources = ["f.mlir"]\nkind = "static"\n'
    for entry in ("several", "brain", "in_place"):
        manifest += f'[[test.cases]]\nentry = "{entry}"\ndata = "{entry}-*.npz"\n'
    project.write("gpubuild.toml", manifest)
    for name, (arrays, _) in CASES.items():
        np.savez(project / f"{name}.npz", **arrays)
    done = project.gpubuild("test", "--device=cpu", "--message-format=json", status=1)
    events = [e for e in map(json.loads, done.stdout.splitlines()) if e["event"] == "test-finished"]
    return {event["name"].split()[-1].removesuffix(".npz"): event for event in events}


@pytest.mark.parametrize("name", CASES)
def test_a_case_of_the_manifest_passes_or_says_what_is_wrong(verdicts, name):
    complaint, verdict = CASES[name][1], verdicts[name]
    assert verdict["status"] == ("failed" if complaint else "passed"), verdict["detail"]
    assert (complaint or "") in verdict["detail"]


@pytest.fixture
def model(project):
    project.write("model.mlir", DOUBLE)
    x = np.arange(4, dtype=np.float32)
    np.savez(project / "good.npz", in0=x, out0=2 * x)
    np.savez(project / "off.npz", in0=x, out0=2.01 * x)
    return "test", "model.mlir", "--target=cpu", "--device=cpu"


def test_a_file_needs_no_manifest_and_tolerances_are_the_users(project, model):
    project.write("junk.npz", "PK and no more")
    data = ["--data=good.npz", "--data=off.npz", "--data=junk.npz"]
    project.gpubuild(*model, *data, "--junit=out.xml", status=1)
    good, off, junk = ElementTree.parse(project / "out.xml").iter("testcase")
    assert good.get("name") == "model.mlir @forward good.npz" and not len(good)
    assert "out0[3]: got 6.0, expected 6.0299" in off[0].get("message")
    assert "cannot read junk.npz" in junk[0].get("message")
    project.gpubuild(*model, "--entry=forward", "--data=off.npz", "--rtol=0.01")


def test_a_wrong_call_is_refused(project, model):
    for flags, complaint in [
        (["--data=good.npz", "--entry=forwrd"], "did you mean `forward`"),
        (["--data=absent.npz"], "absent.npz does not exist"),
        (["--entry=forward"], "add --data"),
        (["--data=good.npz", "--atol=nan"], "not a number from 0 up"),
    ]:
        assert complaint in project.gpubuild(*model, *flags, status=2).stderr


def test_a_bundle_carries_the_data(project, model, tmp_path):
    project.gpubuild(*model, "--data=good.npz", "--data=off.npz", "--bundle=made")
    shutil.move(project / "made", tmp_path / "moved")
    (project / "good.npz").unlink()
    said = project.call(sys.executable, tmp_path / "moved/run.py", status=1).stdout
    assert "1 passed, 1 failed" in said and "expected 6.0299" in said


def test_it_runs_on_vulkan(project, model):
    Lavapipe(project)
    project.gpubuild(*model, "--data=good.npz", "--device=vulkan")
