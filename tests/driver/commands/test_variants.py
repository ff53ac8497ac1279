"""Tests run what ships: each artifact's options, with those of [test] on top."""

import re

import numpy as np

THIRD = """
func.func @third(%x: f64) -> f64 {
  %three = arith.constant 3.0 : f64
  %r = arith.divf %x, %three : f64
  return %r : f64
}"""
CALLER = """
func.func private @third(f64) -> f64
func.func @main() {
  %one = arith.constant 1.0 : f64
  %r = func.call @third(%one) : (f64) -> f64
  %exact = arith.constant 0.3333333333333333 : f64
  %error = arith.subf %r, %exact : f64
  // CHECK: {{^}}0{{$}}
  vector.print %error : f64
  return
}"""
MANIFEST = """
project.targets = ["cpu"]
test.sources = ["tests/*.mlir"]
test.cases = [{data = "d.npz"}, {data = "d.npz", source = "third.mlir"}]
library.exact.sources = ["third.mlir"]
library.fast = {sources = ["third.mlir"], stage.transform.demote-f64 = true}
library.same.sources = ["third.mlir"]
"""


def verdicts(project, *flags):
    project.write("gpubuild.toml", MANIFEST)
    project.write("third.mlir", THIRD)
    project.write("tests/caller.mlir", CALLER)
    project.write("tests/alone.mlir", "func.func @main() { return }")
    np.savez(project / "d.npz", in0=np.float64(1), out0=np.float64(1 / 3))
    said = project.gpubuild("test", *flags, status=1).stderr
    return re.findall(r"(?m)^ +(Passed|Failed) (\D.*?)(?: \([\d.]+ s\))?$", said)


def test_each_build_of_a_shared_source_is_tested_once(project):
    assert verdicts(project) == [
        ("Passed", "tests/alone.mlir"),
        ("Passed", "tests/caller.mlir [exact]"),
        ("Failed", "tests/caller.mlir [fast]"),
        ("Passed", "@third d.npz [exact]"),
        ("Failed", "@third d.npz [fast]"),
        ("Passed", "@third d.npz [same]"),
        ("Passed", "third.mlir @third d.npz [exact]"),
        ("Failed", "third.mlir @third d.npz [fast]"),
    ]


def test_the_options_of_the_tests_reach_every_library(project):
    found = verdicts(project, "--set=test.stage.transform.demote-f64=true")
    assert [name for verdict, name in found if verdict == "Passed" and "@" in name] == []
    assert ("Failed", "third.mlir @third d.npz") in found
