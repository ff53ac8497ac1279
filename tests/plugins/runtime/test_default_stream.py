"""Whatever memory a call is given, it comes after the work that the caller has left for it."""

from pathlib import Path

from support import fake_cuda

HERE = Path(__file__).parent
CASES = """pointer c_has_pointer c_has_memref registered peer_copy peer_argument
    unload_after_copy unload_after_launch"""


def test_no_call_reads_stale_memory(project, tmp_path):
    source = (HERE / "default_stream.mlir").read_text()
    project.compile(source, "--header=k.h", output="libk.a", targets=["sm_90"])
    inputs = [HERE / "default_stream.c", "libk.a", fake_cuda.library(), "-lm"]
    project.call("cc", "-I.", "-isystem", fake_cuda.CUDA_INCLUDE, *inputs, "-o", "caller")
    cuda = fake_cuda.FakeCuda(tmp_path, devices=[90, 90], lacks=["same-address"])
    machine = cuda.environment | {"GPUBUILD_DEVICE": "cuda"}
    runs = [(case, *warm) for case in CASES.split() for warm in ((), ("warm",))]
    seen = {run: project.call(project / "caller", *run, env=machine).stdout for run in runs}
    assert seen == dict.fromkeys(runs, "7\n")
