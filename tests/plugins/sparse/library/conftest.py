import functools
from pathlib import Path

import pytest

from support import cbuild, fake_cuda

HERE = Path(__file__).parent
NAMES = ("libcusparse.so.12", "libcusparseLt.so.0")


@functools.cache
def stand_in():
    sources = sorted((HERE / "libcusparse").glob("*.c"))
    sources += [cbuild.RUNTIME / "c/sparse/numbers.c", cbuild.RUNTIME / "c/base/floats.c"]
    flags = ["-O1", "-isystem", fake_cuda.CUDA_INCLUDE, f"-L{fake_cuda.library().parent}"]
    return cbuild.build(sources, flags=[*flags, "-l:libcuda.so.1"], runtime=False, shared=True)


class Machine(fake_cuda.FakeCuda):
    """One with a GPU, on which the stand-in for both sparse libraries can be installed."""

    def __init__(self, folder, **facts):
        super().__init__(folder, **facts)
        self._log = folder / "cusparse.log"
        self._log.write_text("")
        unset = ("VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")
        self.environment |= dict.fromkeys(unset, "")
        self.environment |= {"GPUBUILD_DEVICE": "cuda", "FAKE_CUSPARSE_LOG": str(self._log)}

    def install(self, folder, **variables):
        folder.mkdir(parents=True, exist_ok=True)
        for name in NAMES:
            (folder / name).symlink_to(stand_in())
        self.environment |= {name: str(value) for name, value in variables.items()}
        return self

    def library_calls(self):
        return self._log.read_text().split()


@pytest.fixture
def bare_machine(tmp_path):
    return functools.partial(Machine, tmp_path)


@pytest.fixture
def machine(tmp_path):
    folder = tmp_path / "nvidia"
    return Machine(tmp_path).install(folder, GPUBUILD_CUDA_LIBRARY_PATH=folder)
