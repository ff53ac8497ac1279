"""Counts of transactions and bank conflicts, and races. Each expected count is worked by hand."""

import re

import pytest

COUNT = "--set=stage.lower.count-accesses=true"
MEMORY = {"data": "memref<8192xf32>", "tile": "memref<2048xf32, 3>", "bytes": "memref<256xi8, 3>"}


def at(index, code):
    """`code`, with `%at` an affine function of the thread `t` and the loop's `i`."""
    return f"""scf.execute_region {{
        %at = affine.apply affine_map<(t, i) -> ({index})>(%t, %i)
        {code}
        scf.yield
      }}\n"""


def write(memory, index, lanes=1, alignment=None, mark=""):
    if lanes == 1:
        value = "%byte" if memory == "bytes" else "%one"
        return at(index, f"memref.store {value}, %{memory}[%at] : {MEMORY[memory]} {mark}")
    vector, aligned = f"vector<{lanes}xf32>", f"{{alignment = {alignment or 4 * lanes}}}"
    store = f"vector.store %v, %{memory}[%at] {aligned} : {MEMORY[memory]}, {vector} {mark}"
    return at(index, f"%v = vector.broadcast %one : f32 to {vector}\n{store}")


def read(index, mark=""):
    load = f"%v = memref.load %tile[%at] : {MEMORY['tile']} {mark}\n"
    return at(index, load + f"memref.store %v, %data[%t] : {MEMORY['data']}")


def add(index, mark=""):
    type = f"(f32, {MEMORY['tile']}) -> f32"
    return at(index, f"%old = memref.atomic_rmw addf %one, %tile[%at] : {type} {mark}")


def when(condition, code):
    return f"affine.if affine_set<(t, i) : ({condition})>(%t, %i) {{\n{code}}}\n"


def loop(count, code):
    """The loop's variable is `%i` inside, by way of renaming."""
    head = f"affine.for %j = 0 to affine_map<()[t] -> ({count})>()[%t]"
    return f"{head} {{\n{code.replace('%i)', '%j)')}}}\n"


def call(index):
    return at(index, f"func.call @put(%data, %at) : ({MEMORY['data']}, index) -> ()")


def copy(index, mark=""):
    """It leaves its token in `%group`."""
    return f"""%to = affine.apply affine_map<(t) -> ({index})>(%t)
      %token = nvgpu.device_async_copy %data[%to], %tile[%to], 4 {mark}
          : {MEMORY["data"]} to {MEMORY["tile"]}
      %group = nvgpu.device_async_create_group %token\n"""


def matrices(index):
    load = "%m = nvgpu.ldmatrix %tile[%at] {numTiles = 4 : i32, transpose = false}"
    return at(
        index,
        f"""{load} : {MEMORY["tile"]} -> vector<4x1xf32>
        %v = vector.extract %m[0, 0] : f32 from vector<4x1xf32>
        memref.store %v, %data[%t] : {MEMORY["data"]}""",
    )


def fragment(pitch):
    matrix = '!gpu.mma_matrix<16x16xf32, "COp">'
    how = f"{{leadDimension = {pitch} : index}}"
    return at(
        f"(t floordiv 32) * 16 * {pitch}",
        f"""%m = gpu.subgroup_mma_load_matrix %tile[%at] {how} : {MEMORY["tile"]} -> {matrix}
        gpu.subgroup_mma_store_matrix %m, %data[%at] {how} : {matrix}, {MEMORY["data"]}""",
    )


def locked(code):
    return f"""%lock = llvm.mlir.addressof @lock : !llvm.ptr<3>
      {when("t == 0", "llvm.store %zero, %lock : i32, !llvm.ptr<3>")}{BARRIER}
      scf.while : () -> () {{
        %pair = llvm.cmpxchg %lock, %zero, %all acquire monotonic : !llvm.ptr<3>, i32
        %old = llvm.extractvalue %pair[0] : !llvm.struct<(i32, i1)>
        %held = arith.cmpi ne, %old, %zero : i32
        scf.condition(%held)
      }} do {{
        scf.yield
      }}
      {code}"""


BARRIER, SYNC = "gpu.barrier\n", "nvvm.bar.warp.sync %all : i32\n"
A = B = "// RACE"
LANDED = "nvgpu.device_async_wait %group\n"
CLUSTER = "nvvm.cluster.arrive\nnvvm.cluster.wait\n"
UNLOCK = "%was = llvm.atomicrmw xchg %lock, %zero {} : !llvm.ptr<3>, i32\n"
HALF_SYNC = when("15 - t >= 0", "nvvm.bar.warp.sync %half : i32\n")
ARRIVE = when("31 - t >= 0", "nvvm.barrier.arrive id = %first number_of_threads = %both\n")
WAIT = when("t - 32 >= 0", "nvvm.barrier id = %first number_of_threads = %both\n")

# Of two warps: transactions, the fewest, shared accesses and conflicts.
COUNTS = {
    "coalesced": (write("data", "t"), (8, 8, 0, 0)),
    "shifted": (write("data", "t + 1"), (10, 8, 0, 0)),
    "strided": (write("data", "t * 8", mark="// WORST"), (64, 8, 0, 0)),
    "one_address": (write("data", "0"), (2, 2, 0, 0)),
    "wide": (write("data", "t * 4", 4), (32, 32, 0, 0)),
    "wide_but_unaligned": (write("data", "t * 4", 4, alignment=4), (128, 32, 0, 0)),
    # Eight lanes an iteration, which lie together only if iterations are kept apart.
    "divergent": (
        loop("4", when("t mod 4 - i == 0", write("data", "i * 64 + t floordiv 4"))),
        (8, 8, 0, 0),
    ),
    "uneven_loop": (loop("t floordiv 8", write("data", "i * 64 + t")), (28, 28, 0, 0)),
    "long_loop": (loop("3000", write("data", "(i mod 64) * 64 + t")), (24000, 24000, 0, 0)),
    "calls": (when("t mod 2 == 0", call("t floordiv 2")) + call("t + 64"), (12, 12, 0, 0)),
    "banks": (write("tile", "t"), (0, 0, 2, 0)),
    "two_way": (write("tile", "t * 2"), (0, 0, 2, 2)),
    "column": (write("tile", "t * 32", mark="// WORST"), (0, 0, 2, 62)),
    "padded_column": (write("tile", "t * 31"), (0, 0, 2, 0)),
    "broadcast": (read("t floordiv 16"), (8, 8, 2, 0)),
    "one_word": (write("bytes", "t"), (0, 0, 2, 0)),
    "half_warps": (write("tile", "t * 2", 2), (0, 0, 2, 0)),
    "quarter_warps": (write("tile", "t * 4", 4), (0, 0, 2, 0)),
    "wide_two_way": (write("tile", "t * 8", 4), (0, 0, 2, 8)),
    "async_copy": (copy("t * 4") + LANDED, (32, 32, 2, 0)),
    "matrix_rows": (matrices("t * 20"), (8, 8, 2, 0)),
    "matrix_rows_in_one_bank": (matrices("t * 32"), (8, 8, 2, 56)),
    "padded_fragment": (fragment(24), (64, 64, 4, 16)),
}
SOUND = {
    "own_copy": copy("t * 4") + LANDED + read("t * 4 + 1"),
    "others_copy": copy("t * 4") + LANDED + BARRIER + read("t"),
    "cluster": write("tile", "t") + CLUSTER + read("63 - t"),
    "barrier": write("tile", "t") + BARRIER + read("63 - t"),
    "reuse": loop("3", write("tile", "t") + BARRIER + read("63 - t") + BARRIER),
    "warp_sync": write("tile", "t") + SYNC + read("(t floordiv 32) * 32 + (t + 1) mod 32"),
    "half_sync": write("tile", "t") + HALF_SYNC + when("15 - t >= 0", read("15 - t")),
    "same_value": at("0", f"memref.store %zero_byte, %bytes[%at] : {MEMORY['bytes']}"),
    "atomics": write("tile", "t") + BARRIER + add("t mod 4") + BARRIER + read("0"),
    "producer": write("tile", "t") + ARRIVE + WAIT + read("t mod 32"),
    "spin_lock": locked(read("0") + write("tile", "0") + UNLOCK.format("release")),
}
RACES = {
    "copy_in_flight": copy("t * 4", A) + BARRIER + read("255 - t", B) + LANDED,
    "copy_with_no_barrier": copy("t * 4", A) + LANDED + read("255 - t", B),
    "no_barrier": write("tile", "t", mark=A) + read("63 - t", B),
    "no_second_barrier": loop("2", write("tile", "t", mark=A) + BARRIER + read("63 - t", B)),
    "two_writers": write("tile", "t floordiv 2", mark=A),
    "one_byte": write("bytes", "t * 2", mark=A) + write("bytes", "t * 2 + 2", mark=B),
    "part_of_a_vector": write("tile", "t * 4", 4, mark=A) + read("t * 4 + 7", B),
    "other_warp": write("tile", "t", mark=A) + SYNC + read("63 - t", B),
    "other_half": write("tile", "t", mark=A) + HALF_SYNC + when("t == 0", read("16", B)),
    "earlier_reader": read("0", A) + SYNC + when("t == 63", write("tile", "0", mark=B)),
    "atomic_and_read": add("t mod 4", A) + when("t == 63", read("0", B)),
    "consumer": write("tile", "t", mark=A) + ARRIVE + WAIT + read("63 - t", B),
    "no_release": locked(write("tile", "0", mark=A) + UNLOCK.format("monotonic")),
}
KERNELS = {**{name: code for name, (code, _) in COUNTS.items()}, **SOUND, **RACES}


def kept(memory):
    """Or LLVM would drop the stores that nothing reads."""
    return f"""
      %{memory}_at = memref.extract_aligned_pointer_as_index %{memory} : {MEMORY[memory]} -> index
      %{memory}_word = arith.index_cast %{memory}_at : index to i64
      llvm.inline_asm has_side_effects "", "l" %{memory}_word : (i64) -> ()"""


def kernel(name, code):
    return f"""gpu.func @{name}(%data: {MEMORY["data"]})
        workgroup(%tile: {MEMORY["tile"]}, %bytes: {MEMORY["bytes"]}) kernel {{
      %t = gpu.thread_id x
      %i = arith.constant 0 : index
      %byte = arith.index_cast %t : index to i8
      %one = arith.uitofp %byte : i8 to f32
      {"".join(map(kept, ("tile", "bytes")))}
      %zero = arith.constant 0 : i32
      %zero_byte = arith.constant 0 : i8
      %first = arith.constant 1 : i32
      %both = arith.constant 64 : i32
      %half = arith.constant 65535 : i32
      %all = arith.constant -1 : i32
      {code}
      gpu.return
    }}\n"""


def launch(number, name):
    return f"""case {number} {{
        gpu.launch_func @kernels::@{name} blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
            args(%data : {MEMORY["data"]})
        scf.yield
      }}\n"""


SOURCE = f"""module attributes {{gpu.container_module}} {{
  gpu.module @kernels {{
    llvm.mlir.global internal @lock() {{addr_space = 3 : i32}} : i32
    func.func private @put(%data: {MEMORY["data"]}, %at: index) {{
      %one = arith.constant 1.0 : f32
      memref.store %one, %data[%at] : {MEMORY["data"]}
      return
    }}
    {"".join(kernel(*item) for item in KERNELS.items())}
  }}
  llvm.mlir.global internal constant @key("WAY\\00")
  llvm.func @getenv(!llvm.ptr) -> !llvm.ptr
  llvm.func @atol(!llvm.ptr) -> i64
  func.func @main() {{
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %key = llvm.mlir.addressof @key : !llvm.ptr
    %text = llvm.call @getenv(%key) : (!llvm.ptr) -> !llvm.ptr
    %number = llvm.call @atol(%text) : (!llvm.ptr) -> i64
    %way = arith.index_cast %number : i64 to index
    %data = gpu.alloc () : {MEMORY["data"]}
    scf.index_switch %way
    {"".join(launch(*item) for item in enumerate(KERNELS))}
    default {{
      scf.yield
    }}
    return
  }}
}}"""


@pytest.fixture(scope="module")
def run(build_program):
    program = build_program("watched.mlir", COUNT, "--set=stage.lower.opt-level=1", text=SOURCE)
    return lambda name, **more: program.execute(env={"WAY": str([*KERNELS].index(name))}, **more)


def marked(name, mark):
    """The places of a kernel's lines that have the mark."""
    start = SOURCE.index(f"gpu.func @{name}(")
    found = re.finditer(mark, SOURCE[: SOURCE.index("gpu.return", start)])
    return {
        f"main.mlir:{SOURCE.count(chr(10), 0, m.start()) + 1}" for m in found if m.start() > start
    }


def counts_of(done):
    (counts,) = (event for event in done.trace if event["op"] == "counts")
    return counts


@pytest.mark.parametrize("name", COUNTS)
def test_counts(run, name):
    counts = counts_of(run(name))
    keys = ("transactions", "fewest_transactions", "shared_accesses", "bank_conflicts")
    assert (counts["device"], counts["name"]) == ("cpu", name)
    assert tuple(counts[key] for key in keys) == COUNTS[name][1]


def test_the_worst_line_is_named_if_there_is_one(run):
    assert {counts_of(run("strided"))["worst_transactions_at"]} == marked("strided", "WORST")
    assert {counts_of(run("column"))["worst_conflicts_at"]} == marked("column", "WORST")
    assert not [key for key in counts_of(run("broadcast")) if key.startswith("worst")]


@pytest.mark.parametrize("name", SOUND)
def test_synchronised_accesses_are_no_race(run, name):
    assert counts_of(run(name))["shared_accesses"]


@pytest.mark.parametrize("name", RACES)
def test_a_race_fails_the_call_with_both_lines_and_both_threads(run, name):
    message = run(name, status=1).stderr
    assert f"kernel {name}, " in message
    assert "race on shared memory" in message
    assert set(re.findall(r"main\.mlir:\d+", message)) == marked(name, "RACE")
    assert len(set(re.findall(r"thread \[\d+,0,0\]", message))) == 2
