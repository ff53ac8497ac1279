"""Each way to write a weight gives its bytes, embedded and from a file, as text and as bytecode."""

import io
import json
import struct

import numpy as np
import pytest
from mlir import ir
from safetensors import deserialize

from support.modules import load_on_cpu
from support.projects import Project
from support.weights import IN_A_FILE, resources, tensor

RANDOM = np.random.default_rng(1)
SHAPE = (2, 50, 43)
ELEMENTS = {
    "f32": "f4",
    "f64": "f8",
    "f16": "f2",
    "i8": "i1",
    "ui16": "u2",
    "i64": "i8",
    "i1": "?",
    "bf16": "u2",
    "f8E4M3FN": "u1",
    "complex<f32>": "c8",
    "complex<f64>": "c16",
    "index": "i8",
}


def numbers(kind, shape=SHAPE):
    real = RANDOM.integers(0, 2 if kind == "?" else 100, shape).astype(kind)
    return real + 1j * real[::-1] if kind.startswith("c") else real


def dense(array):
    data = np.packbits(array, bitorder="little") if array.dtype == bool else array
    return f'dense<"0x{data.tobytes().hex()}">'


def turned(name, making, element):
    given, made = tensor(SHAPE, element), tensor((43, 2, 50), element)
    flat = tensor((86, 50), element)
    return f"""func.func @{name}() -> {flat} {{
      %w = {making} : {given}
      %e = tensor.empty() : {made}
      %t = linalg.transpose ins(%w : {given}) outs(%e : {made}) permutation = [2, 0, 1]
      %r = tensor.collapse_shape %t [[0, 1], [2]] : {made} into {flat}
      return %r : {flat}
    }}"""


def cases():
    """The text, and what each function returns."""
    parts, blobs, expected = [], {}, {}
    for number, (element, kind) in enumerate(ELEMENTS.items()):
        for name in (f"resource{number}", f"dense{number}"):
            array = numbers(kind)
            value = dense(array) if name.startswith("dense") else f"dense_resource<{name}>"
            blobs |= {} if name.startswith("dense") else {name: array}
            parts.append(turned(name, f"arith.constant {value}", element))
            expected[name] = array.transpose(2, 0, 1).reshape(86, 50)
    t, m = tensor(SHAPE), tensor(SHAPE).replace("tensor", "memref")
    for name in ("load", "load_const"):
        blobs[name] = numbers("f4")
        parts.append(f"ml_program.global private @g_{name}(dense_resource<{name}> : {t}) : {t}")
        parts.append(turned(name, f"ml_program.global_{name} @g_{name}", "f32"))
        expected[name] = blobs[name].transpose(2, 0, 1).reshape(86, 50)
    for name, words in (("fixed", '"private" constant'), ("open", "")):
        expected[name] = numbers("f4")
        parts.append(f"""memref.global {words} @g_{name} : {m} = {dense(expected[name])}
          func.func @{name}() -> {m} {{ %g = memref.get_global @g_{name} : {m}
            return %g : {m} }}""")
    expected["waves"] = numbers("c8")
    c = tensor(SHAPE, "complex<f32>")
    parts.append(f"""func.func @waves() -> {c} {{
      %w = arith.constant {dense(expected["waves"])} : {c}
      return %w : {c} }}""")
    blobs["odd"] = np.array([1, 2, 3, 4, 5, 0x86], np.uint8)
    expected["odd"] = np.array([0x030201, 0x860504], np.int32)
    parts.append("""func.func @odd() -> tensor<2xi32> {
      %w = arith.constant dense_resource<odd> : tensor<2xi24>
      %r = arith.extui %w : tensor<2xi24> to tensor<2xi32>
      return %r : tensor<2xi32> }""")
    return "\n".join(parts) + resources(**blobs), expected


TEXT, EXPECTED = cases()


def bytecode(text):
    with ir.Context() as context:
        context.enable_multithreading(False)
        ir.Module.parse(text).operation.write_bytecode(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("values"))
    project.compile(TEXT, "--python=inside.py", "--emit=memref", output="libinside.so")
    project.compile(bytecode(TEXT), "--python=beside.py", IN_A_FILE, output="libbeside.so")
    return project


@pytest.mark.parametrize("name", ["inside", "beside"])
def test_every_kind_of_weight_keeps_its_bytes(built, name):
    module = load_on_cpu(built / f"{name}.py")
    wrong = [
        f for f, array in EXPECTED.items() if getattr(module, f)().tobytes() != array.tobytes()
    ]
    assert not wrong


def test_no_weight_and_no_transpose_is_left_in_the_code(built):
    (emitted,) = (built / "build").rglob("*.memref.mlir")
    text = emitted.read_text()
    assert "dense" not in text.replace("@dense", "").replace('"dense', "")
    assert text.count("linalg.") == 2  # the extension, with its yield


def test_only_the_option_makes_a_file_and_the_library_then_has_no_weights(built):
    assert not (built / "libinside.safetensors").exists()
    assert EXPECTED["resource0"].tobytes() in (built / "libinside.so").read_bytes()
    assert EXPECTED["resource0"].tobytes() not in (built / "libbeside.so").read_bytes()


def test_the_safetensors_package_reads_the_file(built):
    data = (built / "libbeside.safetensors").read_bytes()
    tensors = dict(deserialize(data))
    assert len(tensors) == len(EXPECTED)
    dtypes = ["F32", "F64", "F16", "I8", "U16", "I64", "BOOL", "BF16", "F8_E4M3", "C64"]
    for number, dtype in enumerate(dtypes):
        found = tensors[f"main/resource{number}.T2_0_1"]
        assert (found["dtype"], found["shape"]) == (dtype, [86, 50])
        assert found["data"] == EXPECTED[f"resource{number}"].tobytes()
    (length,) = struct.unpack_from("<Q", data)
    for entry in json.loads(data[8 : 8 + length]).values():
        start, end = entry["data_offsets"]
        assert (8 + length + start) % ((end - start) // np.prod(entry["shape"])) == 0


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("__elided__", "was left out when the file was printed"),
        ("absent", "the `dense_resource` absent has no data in this file"),
        ("short", "short has 8 bytes, and a tensor<3xf32> needs 12"),
    ],
)
def test_a_resource_without_its_data_is_refused_at_its_line(project, value, message):
    source = f"""
    func.func @f(%c: i1, %x: tensor<3xf32>) -> tensor<3xf32> {{
      %r = scf.if %c -> tensor<3xf32> {{
        %w = arith.constant dense_resource<{value}> : tensor<3xf32> // HERE
        scf.yield %w : tensor<3xf32>
      }} else {{
        scf.yield %x : tensor<3xf32>
      }}
      return %r : tensor<3xf32>
    }}""" + resources(short=np.zeros(2, np.float32))
    assert message in project.refusal(source, output="libf.so")
