"""Deep sums with few outputs are split among blocks, and added up in a fixed order."""

import math

from support.layers import Run, product

HALVES = ("f16", "f16", "f32")


def blocks(run, name):
    return max(math.prod(e["grid"]) for e in run.trace if e["op"] == "launch" and e["name"] == name)


def test_few_tiles_share_their_depth(project):
    layers = {
        "batch": product("bmk,bkn->nbm", {"b": 2, "m": 20, "n": 24, "k": 2100}, HALVES),
        "any": product("mk,kn->mn", {"m": 20, "n": 24, "k": "2049"}, ("f32",) * 3),
        "thin": product("mk,kn->mn", {"m": 2, "n": 530, "k": 2050}, ("f32",) * 3),
    }
    run = Run(project, layers)
    schedules = {name: run.check(name) for name in layers}
    assert [*map(len, schedules.values())] == [2, 2, 2]
    assert "tensor cores, split-K in 8" in schedules["batch"][0]
    assert blocks(run, "batch_contract") == 2 * 2 * 2 * 8
    assert blocks(run, "any_contract_split") == 2 * 2 * 8
    assert blocks(run, "thin_contract") > 100


def test_sums_in_their_written_order_are_not_split(project):
    layers = {"deep": product("mk,kn->mn", {"m": 16, "n": 16, "k": 2100}, HALVES)}
    run = Run(project, layers, '--set=stage.transform.reduction-order="written"')
    assert run.check("deep") == ['untiled: reduction-order is "written"']
