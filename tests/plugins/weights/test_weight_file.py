"""The weight file: where it is looked for, and what a call says of a wrong one."""

import json
import os
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

from support import cbuild
from support.modules import load_on_cpu
from support.projects import ROOT, Project
from support.weights import IN_A_FILE, layer

X = np.arange(5, dtype=np.float32).reshape(1, 5)
TEXT, EXPECTED = layer(1)
WEIGHT, BIAS = "main/weight.T", "main/bias"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("file"))
    project.compile(TEXT, "--python=out/m.py", IN_A_FILE, output="out/libm.so")
    return project


def with_header(data, change):
    (length,) = struct.unpack_from("<Q", data)
    header = change(data[8 : 8 + length])
    return struct.pack("<Q", len(header)) + header + data[8 + length :]


def with_entry(data, name, **fields):
    def change(header):
        entries = json.loads(header)
        entries[name] |= fields
        return json.dumps(entries).encode()

    return with_header(data, change)


def test_each_fault_is_named_and_a_call_works_once_it_is_mended(built, tmp_path):
    shutil.copytree(built / "out", tmp_path / "a\nb")
    module, path = load_on_cpu(tmp_path / "a\nb/m.py"), tmp_path / "a\nb/libm.safetensors"
    good, tensors = path.read_bytes(), load_file(path)
    faults = [
        (b"", "is cut short, at 0 bytes"),
        (good[:20], "is cut short, at 20 bytes"),
        (good[:-1], "is cut short: it has 71 bytes of tensors, and its header lists 72"),
        (good + b"\0", "is too long"),
        (b"version https://git-lfs", "is not a safetensors file"),
        (with_header(good, lambda text: text[:-12]), "its header is malformed at byte"),
        (with_header(good, lambda text: b'{"__metadata__":' + b"[" * 99999), "is malformed"),
        (with_header(good, lambda text: text.strip()[:-1] + b"," + text[1:]), "twice"),
        (with_entry(good, BIAS, data_offsets=[0, 8]), f"has 8 bytes for `{BIAS}`, which needs 12"),
        (with_entry(good, BIAS, data_offsets=[2**64, 2**64 + 12]), "is malformed"),
        (save({BIAS: tensors[BIAS]}), f"has no tensor `{WEIGHT}`"),
        (
            save(tensors | {WEIGHT: np.zeros((3, 5), np.float32)}),
            f"has `{WEIGHT}` as F32 [3, 5], and it must be F32 [5, 3]",
        ),
        (save(tensors | {BIAS: np.zeros((1, 3), np.int32)}), "as I32 [1, 3], and it must be F32"),
    ]

    def refusal():
        with pytest.raises(module.rt.Error) as raised:
            module.forward(X)
        assert raised.value.status == "bad_weights"
        assert str(raised.value).startswith(f"the weight file {path} ")
        return str(raised.value)

    for data, message in faults:
        path.write_bytes(data)
        assert message in refusal()
    path.unlink()
    assert "is missing" in refusal()
    os.mkfifo(path)
    assert "is not a plain file" in refusal()
    path.unlink()

    others = {'\N{SNOWMAN} "x"': np.ones(3, np.float64), BIAS: tensors[BIAS] + 100}
    save_file(tensors | others, path, metadata={"format": "pt"})
    assert (module.forward(X) == EXPECTED(X) + 100).all()
    path.unlink()
    assert (module.forward(X) == EXPECTED(X) + 101).all()


def test_it_is_found_after_the_process_leaves_the_folder_that_it_loaded_from(built):
    script = """if True:
        import ctypes, os
        library = ctypes.CDLL("out/libm.so")
        os.chdir("/")
        assert library.m_rt_warm_up() == 0"""
    built.call(sys.executable, "-c", script, env={"GPUBUILD_DEVICE": "cpu"})


def test_a_static_library_looks_beside_the_program(built):
    built.gpubuild(
        "compile", "main.mlir", "-o", "lib/libm.a", "--header=m.h", "--target=cpu", IN_A_FILE
    )
    built.write(
        "use.c",
        """
        #include "m.h"
        int main(void) { return m_rt_warm_up() == M_RT_BAD_WEIGHTS ? 60 : 0; }
        """,
    )
    built.call("cc", "use.c", "lib/libm.a", "-lm", "-ldl", "-lpthread", "-o", "use")
    built.execute("use", status=60)
    shutil.copy(built / "lib/libm.safetensors", built.root)
    built.execute("use")


def test_the_reader_is_safe_on_damaged_headers():
    reader = ROOT / "plugins/gpubuild_weights/c"
    sources = [Path(__file__).with_name("damage.c"), reader / "header.c", reader / "loader.c"]
    done = cbuild.run(cbuild.build(sources, sanitizer="address", runtime=False))
    assert done.returncode == 0, done.stderr
    accepted, refused = map(int, done.stdout.split())
    assert accepted > 100 and refused > 10000
