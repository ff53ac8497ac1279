"""Bytes, fp8, packed weights and padding go into tiles as they are loaded, with no copy."""

import pytest

from support.layers import (
    Run,
    dequantized,
    gathered_nibbles,
    of_bytes,
    of_fp8,
    padded_convolution,
)
from support.projects import Project
from support.vulkan import Lavapipe


def added_to_its_image():
    """The sums must not be written over pixels that other windows have yet to read."""
    layer = padded_convolution(1, 9, 9, 24, 24, (1, 1), (1, 1), element="f32")
    image, _, start = layer.arguments
    twice = f"%x = arith.addf %a, %a : {layer.types[0]}\n"
    layer.body = twice + layer.body.replace("pad %a", "pad %x").replace("outs(%c", "outs(%x")
    layer.expected = 2 * (layer.expected - start + image)
    return layer


LAYERS = {
    "bytes": of_bytes("mk,nk->mn", {"m": 35, "n": 40, "k": 48}),
    "unsigned": of_bytes("km,kn->mn", {"m": 48, "n": 80, "k": 37}, unsigned=True),
    "fp8": of_fp8(20, 35, 48),
    "groups": dequantized(5, 70, 192, group=64),
    "one_row": dequantized(1, 40, 96, group=32),
    "words": dequantized(19, 72, 50, "kn", packed="n", word="i32"),
    "odd_bytes": dequantized(19, 37, 50, "kn", packed="n", bits=8),
    "gathered": gathered_nibbles(19, 37, 96),
    "same": padded_convolution(2, 5, 7, 16, 24, (1, 1), (1, 1)),
    "uneven": padded_convolution(2, 7, 6, 3, 20, (0, 2), (1, 0), stride=2, nchw=True),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Run(Project(tmp_path_factory.mktemp("layers")), LAYERS | {"own": added_to_its_image()})


def test_a_padded_image_can_be_its_convolutions_initial_value(run):
    assert "tiles, FMA" in run.check("own")[0]


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_one_kernel_on_tensor_cores(run, name):
    (schedule,) = run.check(name)
    assert "tiles, tensor cores" in schedule
    # The other is the copy of the initial values.
    assert sum(event.get("name", "").startswith(f"{name}_") for event in run.trace) <= 2


def test_vulkan_tiles_them_too(project):
    names = ("fp8", "words", "same")
    run = Run(Lavapipe(project).project, {name: LAYERS[name] for name in names}, device="vulkan")
    assert all("tiles, FMA" in run.check(name)[0] for name in names)


def test_sums_of_bytes_wrap_as_written(project):
    layer = of_bytes("mk,nk->mn", {"m": 32, "n": 32, "k": 64})
    project.compile(layer.text("f"), output="k.ptx", targets=["sm_80"])
    assert "s32.s8.s8.s32" in (ptx := (project / "k.ptx").read_text()) and "satfinite" not in ptx


@pytest.mark.parametrize(
    ("layer", "cut"),
    [
        (dequantized(16, 16, "64", group=32), "a[:, :32]"),
        (padded_convolution(1, "4", "4", 8, 16, (1, 1), (1, 1)), "a[:, :3]"),
    ],
    ids=["weights", "padding"],
)
def test_dynamic_sizes_that_do_not_fit_a_fused_operand_are_refused(project, layer, cut):
    Run(project, {"layer": layer}).check("layer")
    script = f"""
import layers, numpy as np
a, *rest = np.load("layer.npz").values()
layers.layer(np.ascontiguousarray({cut}), *rest)"""
    python, env = project.command.with_name("python"), {"GPUBUILD_DEVICE": "cpu"}
    assert "on axis 1 of its" in project.call(python, "-c", script, env=env, status=1).stderr
