from pathlib import Path

from support.fake_cuda import FakeCuda

TWICE = """
func.func @twice(%x: tensor<2xi32>) -> tensor<2xi32> {
  %y = arith.addi %x, %x : tensor<2xi32>
  return %y : tensor<2xi32>
}
"""


def test_each_rt_function_works_and_calls_are_safe_from_many_threads(project, tmp_path):
    flags = ("--header=k.h", '--set=library.k.function.twice.arguments=["x"]')
    project.compile(TWICE, *flags, output="libk.so", targets=("sm_90", "cpu"))
    flags = ("-std=c11", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I.", "-Wl,-rpath,$ORIGIN")
    source = Path(__file__).with_name("runtime_calls.c")
    project.call("cc", *flags, source, "libk.so", "-pthread", "-o", "program")
    no_gpu = FakeCuda(tmp_path, devices=[])
    assert project.call(project / "program", env=no_gpu.environment).stderr == ""
    cuda = FakeCuda(tmp_path)
    project.call(project / "program", "gpu", env=cuda.environment)
    assert [bool(launch["stream"]) for launch in cuda.launches()] == [False, True]
