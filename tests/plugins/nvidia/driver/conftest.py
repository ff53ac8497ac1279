import functools
import re
from pathlib import Path

import pytest
from cuda.bindings import nvfatbin

from gpubuild_nvidia.ptxas import run_ptxas
from support import cbuild

HERE = Path(__file__).parent
DRIVER = cbuild.RUNTIME.parent / "gpubuild_nvidia" / "c"


def ptx_for(architecture):
    text = (HERE / "kernels.ptx").read_text()
    if int(re.match(r"\d+", architecture)[0]) < 90:
        text = text.partition("// From here on")[0]
    return f".version 9.0\n.target sm_{architecture}\n{text}".encode()


def cubin_for(architecture):
    cubin, log = run_ptxas(ptx_for(architecture), [f"-arch=sm_{architecture}"])
    assert cubin, log
    return cubin


@pytest.fixture(scope="session")
def fatbin(tmp_path_factory):
    """Gives the path of a fatbin of kernels.ptx for some targets."""

    @functools.cache
    def build(*targets, options=()):
        handle = nvfatbin.create(list(options), len(options))
        for target in targets:
            kind, _, architecture = target.partition("_")
            if kind == "sm":
                code = cubin_for(architecture)
                nvfatbin.add_cubin(handle, code, len(code), architecture, "kernels")
            else:
                code = ptx_for(architecture)
                nvfatbin.add_ptx(handle, code, len(code), architecture, "kernels", "")
        data = bytearray(nvfatbin.size(handle))
        nvfatbin.get(handle, data)
        nvfatbin.destroy(handle)
        path = tmp_path_factory.mktemp("fatbin") / "kernels.fatbin"
        path.write_bytes(data)
        return path

    return build


@pytest.fixture(scope="session")
def with_driver():
    """Builds a C file of this folder with the driver, but none of the runtime."""

    def build(name, sanitizer=None):
        main = [cbuild.SCENARIOS] if name == "conformance.c" else []
        return cbuild.build_driver("cuda", DRIVER, [HERE / name, *main], sanitizer)

    return build
