"""ldmatrix, stmatrix and async copies, and the mistakes that a GPU may hide."""

from itertools import product

import numpy as np
import pytest

from support.warps import SHARED, build_library, kernel

TILE, ROWS = f"memref<32x8xf16, {SHARED}>", "memref<32x8xf16>"
FILL = f"""%row = vector.load %in[%t, %c0] : {ROWS}, vector<8xf16>
    vector.store %row, %tile[%t, %c0] : {TILE}, vector<8xf16>
    gpu.barrier\n"""
DRAIN = f"""gpu.barrier
    %seen = vector.load %tile[%t, %c0] : {TILE}, vector<8xf16>
    vector.store %seen, %out[%t, %c0] : {ROWS}, vector<8xf16>\n"""
LOADS = list(product((1, 2, 4), ("false", "true")))
TOKEN = "!nvgpu.device.async.token"


def on_tile(name, arguments, body, threads=32):
    return kernel(name, f"%in: {ROWS}, %out: {ROWS}{arguments}", body, threads, f"%tile: {TILE}")


def load(count=4, transpose="false", at="%t, %c0"):
    return f"""%x = nvgpu.ldmatrix %tile[{at}] {{numTiles = {count} : i32, transpose = {transpose}}}
            : {TILE} -> vector<{count}x2xf16>
        %flat = vector.shape_cast %x : vector<{count}x2xf16> to vector<{2 * count}xf16>
        vector.store %flat, %out[%t, %c0] : {ROWS}, vector<{2 * count}xf16>\n"""


def copy(name, column, count, more="", source="%t, COLUMN"):
    at = source.replace("COLUMN", column)
    return f"""%{name} = nvgpu.device_async_copy %in[{at}], %tile[%t, {column}], {count}{more}
        : {ROWS} to {TILE}\n"""


# Two groups, then a copy that is in none.
GROUPS = f"""%c6 = arith.constant 6 : index
    {copy("a", "%c0", 4)}%first = nvgpu.device_async_create_group %a
    {copy("b", "%c4", 2)}%second = nvgpu.device_async_create_group %b
    {copy("c", "%c6", 2)}"""
FINISH = "%group = nvgpu.device_async_create_group %a\nnvgpu.device_async_wait %group\n"

KERNELS = [
    *(
        on_tile(
            f"load_{count}_{transpose}",
            ", %rows: memref<32xindex>",
            f"{FILL}%own = memref.load %rows[%t] : memref<32xindex>\n"
            + load(count, transpose, "%own, %c0"),
        )
        for count, transpose in LOADS
    ),
    on_tile("load_at", ", %column: index", FILL + load(1, at="%t, %column")),
    on_tile("half_warp", "", FILL + load(1), threads=16),
    on_tile(
        "some_lanes",
        "",
        f"{FILL}%low = arith.cmpi ult, %t, %c16 : index\nscf.if %low {{\n{load(1)}}}",
    ),
    on_tile(
        "two_sites",
        "",
        f"""{FILL}%low = arith.cmpi ult, %t, %c16 : index
        scf.if %low {{\n{load(1)}}} else {{\n{load(1, "true")}}}""",
    ),
    *(
        on_tile(
            f"wait_{left}",
            "",
            f"{FILL}{GROUPS}nvgpu.device_async_wait %second {{numGroups = {left} : i32}}\n{DRAIN}",
        )
        for left in range(3)
    ),
    on_tile("part", ", %n: index", copy("a", "%c0", 8, ", %n {bypassL1}") + FINISH + DRAIN),
    on_tile("copy_to", ", %at: index", copy("a", "%at", 4, source="%t, %c0") + FINISH + DRAIN),
    on_tile("copy_from", ", %r: index, %at: index", copy("a", "%c0", 4, "", "%r, %at") + FINISH),
    on_tile(
        "pipeline",
        "",
        f"""%none = "nvgpu.device_async_create_group"() : () -> {TOKEN}
        %last = scf.for %i = %c0 to %c8 step %c2 iter_args(%before = %none) -> {TOKEN} {{
          {copy("a", "%i", 2)}%group = nvgpu.device_async_create_group %a
          nvgpu.device_async_wait %before {{numGroups = 1 : i32}}
          scf.yield %group : {TOKEN}
        }}
        nvgpu.device_async_wait %last
        {DRAIN}""",
    ),
]

STORE = """%i = arith.index_cast %t : index to i32
    %base = memref.extract_aligned_pointer_as_index %tile : TILE -> index
    %word = arith.index_cast %base : index to i64
    %start = llvm.inttoptr %word : i64 to !llvm.ptr<3>
    %at = llvm.getelementptr %start[%i] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<8xf16>
    %row = vector.load %in[%t, %c0] : memref<32x8xf16>, vector<8xf16>
    %words = vector.bitcast %row : vector<8xf16> to vector<4xi32>
    %w:4 = vector.to_elements %words : vector<4xi32>
    nvvm.stmatrix %at, %w#0, %w#1, %w#2, %w#3 {layout = #nvvm.mma_layout<col>,
        shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>, eltType = #nvvm.ld_st_matrix_elt_type<b16>}
        : !llvm.ptr<3>, i32, i32, i32, i32
    """.replace("TILE", TILE)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    kernels = [*KERNELS, on_tile("store", "", STORE + DRAIN)]
    return build_library(tmp_path_factory.mktemp("tiles"), kernels, targets=("cpu", "sm_90"))


@pytest.fixture
def given():
    return np.arange(1, 257, dtype=np.float16).reshape(32, 8)


def run(function, given, *arguments):
    out = np.zeros_like(given)
    function(given, out, *arguments)
    return out


@pytest.mark.parametrize(("count", "transpose"), LOADS)
def test_ldmatrix_gives_each_lane_a_pair_of_each_matrix(library, given, count, transpose):
    rows = np.random.default_rng(0).permutation(32)
    matrices = given[rows[: 8 * count]].reshape(count, 8, 8)
    rows[8 * count :] = 10**6  # these lanes' addresses are not used
    out = run(getattr(library, f"load_{count}_{transpose}"), given, rows)
    for index, matrix in enumerate(matrices):
        expected = matrix.T if transpose == "true" else matrix
        np.testing.assert_array_equal(out[:, 2 * index : 2 * index + 2], expected.reshape(32, 2))


def test_stmatrix_is_its_inverse(library, given):
    stored = run(library.store, given)
    np.testing.assert_array_equal(run(library.load_4_true, stored, np.arange(32)), given)


@pytest.mark.parametrize(("left", "columns"), [(0, 6), (1, 4), (2, 0)])
def test_a_copy_spoils_its_destination_until_its_group_is_awaited(library, given, left, columns):
    out = run(getattr(library, f"wait_{left}"), given)
    np.testing.assert_array_equal(out[:, :columns], given[:, :columns])
    assert np.isnan(out[:, columns:]).all()


def test_tokens_pass_through_loops(library, given):
    np.testing.assert_array_equal(run(library.pipeline, given), given)


@pytest.mark.parametrize("count", [0, 3, 8])
def test_a_short_source_is_filled_up_with_zeros(library, given, count):
    np.testing.assert_array_equal(run(library.part, given, count), given * (np.arange(8) < count))


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("load_at", [4], "offset 8 of shared memory: the address is misaligned"),
        ("load_at", [256], "read 16 bytes out of bounds, at offset 512 of a buffer"),
        ("half_warp", [], "ran ldmatrix.* with 16 lanes; it needs all 32"),
        ("some_lanes", [], r"cannot complete: thread \[16,0,0\] returned"),
        ("two_sites", [], "16,0,0. waits at a different warp operation"),
        ("part", [9], "18 bytes of source for a copy of 16"),
        ("copy_to", [2], "offset 4 of shared memory: the address is misaligned"),
        ("copy_to", [8], "wrote 8 bytes out of bounds, at offset 512 of a buffer"),
        ("copy_from", [0, 2], "read 8 bytes at 0x.* misaligned"),
        ("copy_from", [4096, 0], "read 8 bytes at"),
    ],
)
def test_misuse_is_an_error(library, given, name, arguments, message):
    with pytest.raises(RuntimeError, match=message):
        run(getattr(library, name), given, *arguments)
