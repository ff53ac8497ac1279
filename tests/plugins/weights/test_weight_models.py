"""Models in a library: apart from each other, and rebuilt cheaply."""

import json
import sys

import numpy as np
import pytest

from support.modules import load_on_cpu
from support.programs import unique
from support.weights import IN_A_FILE, layer, resources

X = np.arange(5, dtype=np.float32).reshape(1, 5)
TWO = """
[project]
name = "m"
targets = ["cpu"]
[library.m]
sources = ["a/net.mlir", "b/net.mlir"]
"""
RENAMES = 'rename = { "a/net.mlir".forward = "first", "b/net.mlir".forward = "second" }\n'


@pytest.mark.parametrize("flags", [(), (IN_A_FILE,)], ids=["embedded", "file"])
def test_two_models_share_neither_weights_nor_state(project, flags):
    (one, first), (other, second) = layer(1), layer(2)
    project.write("a/net.mlir", one)
    project.write("b/net.mlir", other)
    project.write("gpubuild.toml", TWO + RENAMES)
    project.gpubuild("build", *flags)
    module = load_on_cpu(project / "build/release/m.py")
    assert (module.first(X) == first(X)).all()
    assert (module.first(X) == first(X) + 1).all()
    assert (module.second(X) == second(X)).all()


def test_two_models_with_one_name_are_told_to_rename(project):
    project.write("a/net.mlir", layer(1)[0])
    project.write("b/net.mlir", layer(2)[0])
    project.write("gpubuild.toml", TWO)
    errors = project.gpubuild("build", status=1).stderr
    assert errors.count("is defined twice") == 1
    assert "`forward` is defined twice" in errors and "`rename` or --rename" in errors


def test_new_weights_give_new_results_and_compile_nothing(project):
    project.write("gpubuild.toml", TWO.replace(', "b/net.mlir"', ""))
    project.write("a/net.mlir", layer(1)[0])
    project.gpubuild("build")
    text, expected = layer(unique(project.root))
    project.write("a/net.mlir", text)
    assert sorted(project.rebuilt()) == ["link libm.so", "outline a/net.mlir"]
    assert (load_on_cpu(project / "build/release/m.py").forward(X) == expected(X)).all()


SMALL = """
func.func @forward(%x: tensor<1x5xf32>) -> (tensor<1x1xf32>, tensor<1xbf16>) {{
  %w = arith.constant dense<[[1.0], [2.0], [3.0], [4.0], [{0}.0]]> : tensor<5x1xf32>
  %b = arith.constant dense<{0}.5> : tensor<1x1xf32>
  %h = arith.constant dense<-{1}.5> : tensor<1xbf16>
  %p = linalg.matmul ins(%x, %w : tensor<1x5xf32>, tensor<5x1xf32>)
    outs(%b : tensor<1x1xf32>) -> tensor<1x1xf32>
  return %p, %h : tensor<1x1xf32>, tensor<1xbf16>
}}
func.func @table(%x: tensor<f32>) -> tensor<101xf32> {{
  %t = arith.constant dense<{2}> : tensor<101xf32>
  return %t : tensor<101xf32>
}}"""
TABLE = [float(n) for n in range(101)]


def test_new_small_parameters_compile_nothing_either(project):
    project.write("gpubuild.toml", TWO.replace(', "b/net.mlir"', ""))
    project.write("a/net.mlir", SMALL.format(5, 2, TABLE))
    project.gpubuild("build")
    new = 6 + unique(project.root) % 100_000
    project.write("a/net.mlir", SMALL.format(new, 1, TABLE[::-1]))
    assert sorted(project.rebuilt()) == ["link libm.so", "outline a/net.mlir"]
    total, half = load_on_cpu(project / "build/release/m.py").forward(X)
    assert total == 20.5 + 5 * new
    assert half.tobytes() == b"\xc0\xbf"


PROGRAM = """
func.func @main() {
  %w = arith.constant dense_resource<w> : tensor<1000xf32>
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  scf.for %i = %c0 to %c3 step %c1 {
    %sum = func.call @twice() : () -> tensor<1000xf32>
    %x = tensor.extract %sum[%i] : tensor<1000xf32>
    %y = tensor.extract %w[%i] : tensor<1000xf32>
    %z = arith.addf %x, %y : f32
    vector.print %z : f32
  }
  return
}
func.func @twice() -> tensor<1000xf32> {
  %w = arith.constant dense_resource<w> : tensor<1000xf32>
  %sum = arith.addf %w, %w : tensor<1000xf32>
  return %sum : tensor<1000xf32>
}
// CHECK: 21
""" + resources(w=np.arange(5, 1005, dtype=np.float32))


def test_a_weight_goes_to_the_device_once(project):
    done = project.run(PROGRAM, IN_A_FILE)
    assert done.stdout.split() == ["15", "18", "21"]
    assert [e["bytes"] for e in done.trace if e.get("direction") == "to_device"] == [4000]
    (project / "program.safetensors").unlink()
    assert f"{project / 'program.safetensors'} is missing" in project.execute(status=1).stderr


def test_run_test_bundles_and_bench_have_the_file(project):
    text, expected = layer(1)
    project.write("main.mlir", PROGRAM)
    project.write("net.mlir", text)
    np.savez(project / "case.npz", in0=X, out0=expected(X))
    call, flags = ("net.mlir", "--data=case.npz"), (IN_A_FILE, "--device=cpu", "--target=cpu")
    assert project.gpubuild("run", "main.mlir", *flags).stdout.split() == ["15", "18", "21"]
    for number, what in enumerate((call, ("main.mlir",))):
        project.gpubuild("test", *what, *flags, f"--bundle=bundle{number}")
        assert list((project / f"bundle{number}").rglob("*.safetensors"))
        project.call(sys.executable, f"bundle{number}/run.py")
    lines = project.gpubuild("bench", *call, *flags, "--message-format=json").stdout.splitlines()
    assert any(json.loads(line).get("function") == "forward" for line in lines)


def test_an_f16_layer_keeps_its_weight_narrow_and_uses_tensor_cores(project):
    weight = np.random.default_rng(0).standard_normal((128, 64)).astype(np.float16)

    def widened(name, shape):
        return f"""%{name}32 = arith.extf %{name} : tensor<{shape}xf16> to tensor<{shape}xf32>"""

    y = "tensor<64x128xf32>"
    text = f"""func.func @forward(%x: tensor<64x64xf16>) -> {y} {{
      %w = arith.constant dense_resource<w> : tensor<128x64xf16>
      %e = tensor.empty() : tensor<64x128xf16>
      %t = linalg.transpose ins(%w : tensor<128x64xf16>) outs(%e : tensor<64x128xf16>)
        permutation = [1, 0]
      {widened("x", "64x64")}
      {widened("t", "64x128")}
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : {y}
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : {y}) -> {y}
      %r = linalg.matmul ins(%x32, %t32 : tensor<64x64xf32>, {y}) outs(%zeros : {y}) -> {y}
      return %r : {y}
    }}""" + resources(w=weight)
    project.compile(text, "--emit=lower", output="libm.so", targets=["sm_80"])
    (ptx,) = (project / "build").rglob("*.ptx")
    assert "mma.sync" in ptx.read_text() and ptx.read_text().count(".entry") == 1
    assert weight.T.tobytes() in (project / "libm.so").read_bytes()


def test_a_long_layer_at_batch_size_1_is_one_kernel(project):
    weight = (np.arange(256 * 256, dtype=np.float32) % 7).reshape(256, 256)
    row, matrix = "tensor<1x256xf32>", "tensor<256x256xf32>"
    text = f"""func.func @forward(%x: {row}) -> {row} {{
      %w = arith.constant dense_resource<w> : {matrix}
      %e = tensor.empty() : {matrix}
      %t = linalg.transpose ins(%w : {matrix}) outs(%e : {matrix}) permutation = [1, 0]
      %zeros = arith.constant dense<0.0> : {row}
      %p = linalg.matmul ins(%x, %t : {row}, {matrix}) outs(%zeros : {row}) -> {row}
      return %p : {row}
    }}"""
    project.write("gpubuild.toml", TWO.replace(', "b/net.mlir"', ""))
    project.write("a/net.mlir", text + resources(w=weight))
    assert "(1 kernel," in project.gpubuild("build").stderr
    x = np.arange(256, dtype=np.float32).reshape(1, 256)
    assert (load_on_cpu(project / "build/release/m.py").forward(x) == x @ weight.T).all()


def test_weights_survive_text_that_needs_decoding(project):
    text = PROGRAM.replace("1000xf32", "2000xf32").partition("\n{-#")[0]
    text = f"// \N{SNOWMAN}{text}{resources(w=np.arange(7, 2007, dtype=np.float32))}"
    assert project.run(text.replace("\n", "\r\n").encode()).stdout.split() == ["21", "24", "27"]
