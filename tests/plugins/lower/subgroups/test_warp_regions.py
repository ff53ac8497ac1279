"""`gpu.warp_execute_on_lane_0` runs once for each group of lanes, and moves their values."""

import numpy as np

from support.sheets import Sheet

THREADS = 128


def region(lanes, tile, whole, body):
    """Each lane gives its `%x`, which is `%all` in `body`, and gets its tile of `%y`."""
    return f"""
        %lane = affine.apply affine_map<(d) -> (d mod {lanes})>(%i)
        %r = gpu.warp_execute_on_lane_0(%lane)[{lanes}] args(%x : {tile}) -> ({tile}) {{
        ^bb0(%all: {whole}):
          {body}
          gpu.yield %y : {whole}
        }}"""


def sheet_for(widths):
    sheet, data = Sheet((THREADS, 1, 1), on_host=False), np.arange(THREADS * 2.0) ** 2
    for lanes in widths:
        row, mirror = f"vector<{2 * lanes}xf64>", list(reversed(range(2 * lanes)))
        body = f"%y = vector.shuffle %all, %all {mirror} : {row}, {row}"
        code = sheet.value("x", data, "vector<2xf64>") + region(lanes, "vector<2xf64>", row, body)
        sheet.add(f"mirror {lanes}", code, "vector<2xf64>", data.reshape(-1, 2 * lanes)[:, ::-1])
        code = sheet.value("x", data[:THREADS], "i16")
        code += region(lanes, "i16", "i16", "%y = arith.addi %all, %all : i16")
        sheet.add(f"scalar {lanes}", code, "i16", np.repeat(2 * data[:THREADS:lanes], lanes))
    tile, square = "vector<1x2xf32>", "vector<4x4xf32>"
    body = f"%y = vector.transpose %all, [1, 0] : {square} to {square}"
    code = sheet.value("x", data, tile) + region(8, tile, square, body)
    sheet.add("transposed", code, tile, data.reshape(-1, 4, 4).swapaxes(1, 2))
    return sheet


def test_values_reach_lane_0_and_come_back_as_tiles(project):
    sheet_for((16, 32)).check(project)


def test_a_region_of_more_lanes_than_a_warp_has_is_refused(project):
    source = sheet_for((64,)).source.replace("-> (vector<2xf64>) {", "-> (vector<2xf64>) { // HERE")
    assert "among 64 lanes, but a warp of cpu has 32" in project.refusal(source)
