"""Runs the kernels of one .ptx or .cu file on the cpu device, with NumPy's arrays."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np

from support.foreign import declare
from support.modules import load_on_cpu
from support.projects import Project

BUFFERS = 3
"""The pointers that each kernel takes."""
REGISTERS = """.reg .pred %p<16>; .reg .b16 %h<16>; .reg .b32 %r<160>; .reg .b64 %d<32>;
.reg .b64 %a, %b, %c; .reg .b32 %t;"""


def module(*parts, target="sm_90a", version="8.6"):
    return "\n".join([f".version {version}\n.target {target}\n.address_size 64", *parts, ""])


def entry(name, body, directives=""):
    """In `body`, %a, %b and %c are the buffers, and %t is the thread."""
    loads = " ".join(f"ld.param.u64 %{x}, [{x}];" for x in "abc")
    return f""".visible .entry {name}(.param .u64 a, .param .u64 b, .param .u64 c) {directives} {{
{REGISTERS}
{loads} mov.u32 %t, %tid.x;
{body}
ret;
}}"""


def _host(stem, names):
    types = ["memref<?xi8>"] * BUFFERS
    buffers = ", ".join(f"%b{n}: {type}" for n, type in enumerate(types))
    cases = "".join(
        f"""case {number} {{
          gpu.launch_func @{stem}::@{name} blocks in (%blocks, %c1, %c1)
              threads in (%threads, %c1, %c1) dynamic_shared_memory_size %shared args({buffers})
          scf.yield
        }}\n"""
        for number, name in enumerate(names)
    )
    return f"""module attributes {{gpu.container_module}} {{
      {declare(stem, *(f"{name}({', '.join(types)})" for name in names))}
      func.func @launch(%which: index, %blocks: index, %threads: index, %shared: i32, {buffers}) {{
        %c1 = arith.constant 1 : index
        scf.index_switch %which {cases} default {{}}
        return
      }}
    }}"""


@cache
def _load(path):
    return load_on_cpu(path)


def _launch(path, numbers, arrays):
    library = _load(path)
    buffers = [library.rt.to_device(array.reshape(-1).view(np.int8)) for array in arrays]
    try:
        library.launch(*numbers, *buffers)
        data = [buffer.numpy() for buffer in buffers]
    except RuntimeError as error:  # whose class no other process has
        raise RuntimeError(str(error)) from None
    return [d.view(a.dtype).reshape(a.shape) for d, a in zip(data, arrays, strict=True)]


class Kernels:
    """The interpreter takes other paths under checks, so each launch runs with and without them."""

    def __init__(self, folder, file, text, names, target="compute_90a", **environment):
        self._names, self._path, project = list(names), folder / "kernels.py", Project(folder)
        project.write(file, text)
        project.write("host.mlir", _host(file.partition(".")[0], self._names))
        flags = f"--target={target}", "--target=cpu", "-o", "libkernels.so", "--python=kernels.py"
        project.gpubuild("compile", "host.mlir", file, *flags, env=environment)
        # A process has one runtime, which reads its variables once.
        spawn = multiprocessing.get_context("spawn")
        self._processes = [
            ProcessPoolExecutor(1, spawn, os.putenv, ("GPUBUILD_CPU_CHECKS", checks))
            for checks in ("", "all")
        ]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.shutdown()

    def run(self, name, *arrays, blocks=1, threads=32, shared=0, result=-1):
        """Returns what one of the arrays then holds."""
        given = [*map(np.ascontiguousarray, arrays), *[np.zeros(1)] * (BUFFERS - len(arrays))]
        numbers = self._names.index(name), blocks, threads, shared
        plain, checked = (
            process.submit(_launch, self._path, numbers, given).result()[: len(arrays)][result]
            for process in self._processes
        )
        assert plain.tobytes() == checked.tobytes()
        return plain
