import json

import numpy as np

from support.programs import printer, setter

MANIFEST = """
[project]
targets = ["cpu"]
[library.plain]
sources = ["a.mlir"]
[library.slow]
sources = ["a.mlir"]
stage.lower.opt-level = 0
[test]
sources = ["t/*.mlir"]
cases = [{ source = "b.mlir", data = "b.npz" }, { source = "t/broken.mlir", data = "b.npz" }]
"""


def test_k_chooses_by_the_printed_name_and_the_others_cannot_fail_it(project):
    project.write("gpubuild.toml", MANIFEST)
    project.write("a.mlir", setter("a", 1))
    project.write("b.mlir", setter("unnamed", 2))
    project.write("t/good.mlir", printer("a") + "// CHECK: 1")
    project.write("t/broken.mlir", "wrong")
    np.savez(project / "b.npz", in0=np.int32(0), out0=np.int32(2))

    def names(*flags, status=0):
        done = project.gpubuild(
            "test", "--device=cpu", "--message-format=json", *flags, status=status
        )
        events = map(json.loads, done.stdout.splitlines())
        return [event["name"] for event in events if event["event"] == "test-finished"]

    assert names("-k", "good") == ["t/good.mlir [plain]", "t/good.mlir [slow]"]
    chosen = names("-k", "good.mlir [sl", "-k", "unnamed")
    assert chosen == ["t/good.mlir [slow]", "b.mlir @unnamed b.npz"]
    assert names("-k", "broken", status=1) == ["t/broken.mlir", "t/broken.mlir b.npz"]
    said = project.gpubuild("test", "-k", "t/god", "--device=cpu", status=2).stderr
    assert "no test has `t/god` in its name" in said and "t/good.mlir" in said
