"""Attention is one kernel, however it is spelled, and gives what the separate ops give."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.attention import Attention
from support.projects import Project
from support.vulkan import Lavapipe


def sizes(i, j, d, e=None, b=2, h=1, g=1):
    return {"b": b, "h": h, "g": g, "i": i, "j": j, "d": d, "e": e or d}


FUSED = {
    "causal": Attention(sizes(131, 131, 64)),
    "exported": Attention(
        sizes(70, 75, 32, h=2, g=2), "f16", "bij", "added_causal", "torch", "bhjd", "bihge", True
    ),
    "window": Attention(sizes(150, 203, 40, 24, b=1), "bf16", mask="window", softmax="op"),
    "decoding": Attention(sizes(1, 141, 128, h=2, g=3), dynamic="j", softmax="deferred"),
    "biased": Attention(sizes(37, 91, 33, 50, g=2), "f32", mask="added", keys="bhdj"),
    "wide": Attention(sizes(67, 45, 128, b=1), "f16", "i", "finite", rounds=False),
}
LEFT = {
    "other_sum": Attention(sizes(5, 7, 16), "f32", softmax="other_sum"),
    "columns": Attention(sizes(7, 7, 16), "f32", softmax="columns"),
}
CASES = FUSED | LEFT
TOLERANCES = {"f16": 2e-3, "bf16": 1e-2, "f32": 1e-5}
CALL = """
import sys, numpy as np, attention
arguments = (x if x.ndim else int(x) for x in np.load("arguments.npz").values())
np.save("result.npy", getattr(attention, sys.argv[1])(*arguments))
"""


def build(project, cases, *flags, more="", targets=("cpu",)):
    source = more + "".join(case.text(name) for name, case in cases.items())
    project.compile(
        source, "--python=attention.py", *flags, output="libattention.so", targets=targets
    )
    return project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    more = Path(__file__).with_name("attention_spellings.mlir").read_text()
    return build(Project(tmp_path_factory.mktemp("attention")), CASES, more=more)


def call(project, name, arguments, expected, tolerance):
    """With the sanitizer on. Returns the launches."""
    np.savez(project / "arguments.npz", *arguments)
    (trace := project / "trace.jsonl").write_text("")
    env = {"GPUBUILD_DEVICE": "cpu", "GPUBUILD_TRACE": str(trace)} | project.env
    env["GPUBUILD_CPU_CHECKS"] = (
        "all" if np.isfinite(expected).all() else "bounds,races,uninitialized"
    )
    project.call(sys.executable, "-c", CALL, name, env=env)
    np.testing.assert_allclose(np.load(project / "result.npy"), expected, tolerance, tolerance)
    events = map(json.loads, trace.read_text().splitlines())
    return [event["name"] for event in events if event["op"] == "launch"]


def check(project, name, case, offset=0, arguments=None, expected=None):
    arguments = arguments or case.arguments()
    expected = case.expected(*arguments, offset) if expected is None else expected
    return call(project, name, [*arguments, offset], expected, TOLERANCES[case.element])


def eighths(dtype, *shapes):
    random = np.random.default_rng(0)
    return [(random.integers(-8, 9, shape) / 8).astype(dtype) for shape in shapes]


def softmax(scores):
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


@pytest.mark.parametrize("name", FUSED)
def test_it_is_one_kernel_with_numpys_values(built, name):
    case = FUSED[name]
    launches = check(built, name, case, case.sizes["j"] - case.sizes["i"])
    casts = 3 if case.element == "bf16" else 0  # NumPy has no bf16 to pass
    assert launches[casts:] == [f"{name}_attention"]


@pytest.mark.parametrize("name", ["causal", "exported", "window", "wide"])
def test_rows_that_see_no_key_get_what_the_separate_ops_give(built, name):
    check(built, name, FUSED[name], -66)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 64, 128), (2, 3, 0), (0, 3, 3), (2, 0, 3)])
def test_dynamic_sizes_may_be_any(built, shape):
    case = FUSED["exported"]
    check(built, "exported", replace(case, sizes=case.sizes | dict(zip("bij", shape, strict=True))))


@pytest.mark.parametrize("offset", [2100, 300, -1])
def test_many_keys_for_few_queries_are_split_among_blocks(built, offset):
    case = FUSED["decoding"]
    case = replace(case, sizes=case.sizes | {"j": 2101})
    launches = check(built, "decoding", case, offset)
    assert launches == ["decoding_attention_parts", "decoding_attention_total"]


def test_an_offset_too_large_to_bound_hides_nothing(built):
    check(built, "causal", FUSED["causal"], 2**40)


def test_a_nan_reaches_only_the_rows_that_see_it(built):
    q, k, v, bias = FUSED["causal"].arguments()
    k[0, 0, 100, 3] = q[1, 0, 0, 5, 0] = np.nan
    check(built, "causal", FUSED["causal"], arguments=[q, k, v, bias])


@pytest.mark.parametrize("name", ["causal", "exported"])
def test_a_hidden_tile_is_not_read(built, name):
    case = FUSED[name]
    q, k, v, bias = case.arguments()
    expected = case.expected(q, k, v, bias, -10)
    v[:, :, -2:] = np.nan
    check(built, name, case, -10, [q, k, v, bias], expected)


def test_operands_and_masks_may_be_slices_and_gathers(built):
    q, cache, table = eighths("f2", (4, 21, 32), (2, 2, 80, 32), 9)
    buckets, seen = np.arange(21 * 70, dtype="i4").reshape(21, 70) % 9, np.arange(70) % 5 > 0
    k, v = cache[:, :, 3:73].astype(float).repeat(2, 1)
    expected = q + softmax(np.where(seen, q @ k.mT / 4 + table[buckets], -np.inf)) @ v
    arguments = [q, cache, table, buckets, seen]
    assert call(built, "halves", arguments, expected, 4e-3) == ["halves_attention"]
    buckets[20, 69] = 9
    with pytest.raises(AssertionError, match="extract is out of bounds"):
        call(built, "halves", arguments, expected, 4e-3)


@pytest.mark.parametrize(("keys", "launches"), [(77, 1), (2300, 2)])
def test_one_query_may_be_a_vector(built, keys, launches):
    q, k, v = arguments = eighths("f4", 48, (keys, 48), (keys, 20))
    assert len(call(built, "vectors", arguments, softmax(k @ q) @ v, 1e-5)) == launches


def test_a_softmax_over_more_keys_than_values_is_left_alone(built):
    q, k, v = arguments = eighths("f4", 16, (9, 16), (5, 16))
    call(built, "fewer_values", arguments, softmax(k @ q)[:5] @ v, 1e-5)


@pytest.mark.parametrize("name", LEFT)
def test_what_only_looks_like_it_is_left_alone(built, name):
    assert not any("attention" in each for each in check(built, name, LEFT[name]))


def test_the_written_order_keeps_the_separate_ops(project):
    case = Attention(sizes(5, 7, 16), "f32")
    build(project, {"f": case}, '--set=stage.transform.reduction-order="written"')
    assert not any("attention" in each for each in check(project, "f", case))


def test_blocks_may_be_few_and_accesses_checked(project):
    case = Attention(sizes(70, 67, 16, b=3), dynamic="bij")
    build(project, {"f": case}, "--profile=debug", "--set=stage.schedule.max-blocks=1")
    assert check(project, "f", case) == ["f_attention"]


def test_targets_without_tensor_cores_get_it_too(project):
    Lavapipe(project).project.env["GPUBUILD_DEVICE"] = "vulkan"
    case = Attention(sizes(70, 67, 16))
    build(project, {"f": case}, targets=("vulkan", "gfx90a", "sm_75"))
    assert check(project, "f", case) == ["f_attention"]
