import contextlib
import ctypes
import json
import os

import numpy as np
import pytest

from support.projects import Project


class CallError(Exception):
    pass


class Library:
    """A library for the cpu device, called through its C interface."""

    Error = CallError

    def __init__(self, folder, source, *flags):
        self.project = Project(folder)
        self.built = self.project.compile(source, "--header=lib.h", *flags, output="liblib.so")
        self._c = ctypes.CDLL(str(folder / "liblib.so"))
        self._c.lib_rt_error.restype = ctypes.c_char_p
        self._trace = folder / "trace.jsonl"
        self._trace.touch()
        self.events = []

    @contextlib.contextmanager
    def _environment(self):
        """The library reads these once, in whichever call comes first."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(os.environ, "GPUBUILD_TRACE", str(self._trace))
            patch.setitem(os.environ, "GPUBUILD_DEVICE", "cpu")
            yield

    def call(self, name, arguments, results):
        """A result is described as `int`, or as an array's type and rank."""
        values = [self._argument(argument) for argument in arguments]
        outputs = [(ctypes.c_int64 * (1 if r is int else 1 + 2 * r[1]))() for r in results]
        start = self._trace.stat().st_size
        with self._environment():
            status = getattr(self._c, f"lib_{name}")(*values, *outputs)
        self.events = [*map(json.loads, self._trace.read_bytes()[start:].splitlines())]
        if status:
            raise CallError(self._c.lib_rt_error().decode())
        return [self._result(*pair) for pair in zip(outputs, results, strict=True)]

    def on_device(self, array):
        data = ctypes.c_void_p()
        with self._environment():
            assert not self._c.lib_rt_use_device(b"cpu")
            assert not self._c.lib_rt_allocate(ctypes.c_size_t(array.nbytes), ctypes.byref(data))
        source = ctypes.c_void_p(array.ctypes.data)
        assert not self._c.lib_rt_copy(data, source, ctypes.c_size_t(array.nbytes))
        described = self._argument(array)
        described[0] = data.value
        return described

    def count(self, op, **fields):
        return sum(e["op"] == op and fields.items() <= e.items() for e in self.events)

    def _argument(self, value):
        if isinstance(value, np.ndarray):
            strides = [stride // value.itemsize for stride in value.strides]
            return (ctypes.c_int64 * (1 + 2 * value.ndim))(
                value.ctypes.data, *value.shape, *strides
            )
        return ctypes.c_int64(value) if isinstance(value, int) else value

    def _result(self, output, described):
        if described is int:
            return output[0]
        array, data = (
            np.empty(output[1 : 1 + described[1]], described[0]),
            ctypes.c_void_p(output[0]),
        )
        destination = ctypes.c_void_p(array.ctypes.data)
        assert not self._c.lib_rt_copy(destination, data, ctypes.c_size_t(array.nbytes))
        assert not self._c.lib_rt_free(data)
        return array


@pytest.fixture(scope="session")
def build_library(tmp_path_factory):
    return lambda source, *flags: Library(tmp_path_factory.mktemp("sparse"), source, *flags)
