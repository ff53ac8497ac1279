"""The stand-in is only worth having if it catches what it claims to."""

from pathlib import Path

import pytest

from support import cbuild
from support.fake_cuda import CUDA_INCLUDE, VIOLATION, FakeCuda, library


@pytest.fixture
def misuse(fatbin, tmp_path):
    flags = ["-isystem", CUDA_INCLUDE, "-L", library().parent, "-l:libcuda.so.1"]
    program = cbuild.build([Path(__file__).parent / "misuse.c"], flags=flags, runtime=False)
    return lambda case: cbuild.run(program, fatbin("sm_90"), case, **FakeCuda(tmp_path).environment)


def test_lets_right_use_pass(misuse):
    done = misuse("none")
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("case", "complaint"),
    [
        ("no_init", "before cuInit"),
        ("no_context", "no context is current"),
        ("blocking_stream", "would wait for the default one"),
        ("past_the_end", "pass the end"),
        ("unordered_use", "does not follow its allocation"),
        ("odd_pitch", "may refuse this pitch"),
        ("wait_in_capture", "spoils the capture"),
        ("wrong_free", "allocated in another way"),
        ("use_after_free", "used after its free"),
        ("fill_of_host_memory", "kernels cannot reach"),
        ("overlapping_registration", "overlaps registered memory"),
        ("large_shared", "the kernel allows 48752"),
        ("short_parameter", "parameter 1 overlaps"),
        ("free_before_launch", "is not allocated when the work runs"),
        ("launch_after_unload", "the module was destroyed"),
        ("use_after_destroy", "the stream was destroyed"),
        ("leaked_stream", "stream 3 has leaked"),
        ("leaked_memory", "8 bytes of device memory are still in use"),
    ],
)
def test_catches(misuse, case, complaint):
    done = misuse(case)
    assert done.returncode == VIOLATION
    assert complaint in done.stderr
