"""Bugs in MLIR programs, built as `gpubuild test` builds them. None shows in what is printed.

Each case is the body of a function. `%data` is a host buffer with the numbers 0 to 255, `%out` one
that nothing has written, and `%n` is 8. A report must name each line that is marked HERE.
"""

import re

import pytest

HERE = "// HERE"
ALL, TILE, GRID = "memref<256xf32>", "memref<64xf32, 3>", "memref<8x8xf32, 3>"
SOME, ROW = "memref<?xf32>", "memref<4xf32, strided<[1], offset: ?>>"
BOUNDS, RACE, GARBAGE = "out of bounds", "race on", "uninitialized"


def launch(*lines, threads=64, blocks=1, head="gpu.launch"):
    """`%t` and `%b` are the thread and the block, and `%v` is the thread's number as a float."""
    return "\n".join(
        [
            f"{head} blocks(%b, %by, %bz) in (%gx = %c{blocks}, %gy = %c1, %gz = %c1)",
            f"threads(%t, %ty, %tz) in (%sx = %c{threads}, %sy = %c1, %sz = %c1) {{",
            "%ti = arith.index_cast %t : index to i32\n%v = arith.sitofp %ti : i32 to f32",
            "%first = arith.cmpi eq, %t, %c0 : index\n%next = arith.addi %t, %c1 : index",
            f"%tile = memref.alloc() : {TILE}\n%grid = memref.alloc() : {GRID}",
            *lines,
            "gpu.terminator\n}\n",
        ]
    )


def load(place, type, mark="", name="%x"):
    return f"{name} = memref.load {place} : {type} {mark}"


def store(value, place, type, mark=""):
    return f"memref.store {value}, {place} : {type} {mark}"


def on_stream(number, *lines, after=""):
    begin = "" if after else f"%s{number} = gpu.wait async\n"
    return begin + launch(*lines, head=f"%t{number} = gpu.launch async [{after or f'%s{number}'}]")


KEEP, FILL = store("%x", "%out[%t]", ALL), store("%v", "%tile[%t]", TILE) + "\ngpu.barrier"
SUM = "%x = vector.reduction <add>, %wide : vector<4xf32> into f32\n" + KEEP
DEVICE = f"%d = gpu.alloc () : {ALL}\n"
FILLED = DEVICE + f"gpu.memcpy %d, %data : {ALL}, {ALL}\n"
SQUARE = f"""%m = memref.expand_shape %data [[0, 1]] output_shape [16, 16]
    : {ALL} into memref<16x16xf32>\n"""
MMA = '!gpu.mma_matrix<16x16xf32, "COp">'

BUGS = {
    "past_a_row": (
        BOUNDS,
        SQUARE + launch(load("%m[%c1, %next]", "memref<16x16xf32>", HERE), KEEP, threads=16),
    ),
    "past_a_row_of_a_tile_that_nothing_reads": (
        BOUNDS,
        launch(store("%v", "%grid[%c0, %next]", GRID, HERE), threads=8),
    ),
    "before_a_row": (
        BOUNDS,
        SQUARE
        + launch(
            "%i = arith.subi %t, %c1 : index",
            load("%m[%c1, %i]", "memref<16x16xf32>", HERE),
            KEEP,
            threads=8,
        ),
    ),
    "past_a_subview": (
        BOUNDS,
        launch(
            f"%row = memref.subview %data[%n] [4] [1] : {ALL} to {ROW}",
            load("%row[%next]", ROW, HERE),
            KEEP,
            threads=4,
        ),
    ),
    "past_a_subview_of_the_hosts": (
        BOUNDS,
        f"%row = memref.subview %data[%n] [4] [1] : {ALL} to {ROW}\n"
        + launch(store("%v", "%row[%next]", ROW, HERE), threads=4),
    ),
    "a_subview_past_its_row": (
        BOUNDS,
        SQUARE
        + launch(
            f"%row = memref.subview %m[1, %t] [1, 4] [1, 1] : memref<16x16xf32> to {ROW}",
            load("%row[%c3]", ROW, HERE),
            KEEP,
            threads=16,
        ),
    ),
    "past_a_dynamic_size": (
        BOUNDS,
        f"%some = memref.alloc(%n) : {SOME}\n"
        + launch(store("%v", "%some[%next]", SOME, HERE), threads=8),
    ),
    "one_byte_past_a_host_buffer": (
        BOUNDS,
        "%bytes = memref.alloc() : memref<7xi8>\n"
        + launch(
            "%cast = memref.reinterpret_cast %bytes to offset: [0], sizes: [%n], strides: [1]",
            "    : memref<7xi8> to memref<?xi8>\n%byte = arith.trunci %ti : i32 to i8",
            store("%byte", "%cast[%t]", "memref<?xi8>", HERE),
            threads=8,
        ),
    ),
    "past_private_memory": (
        BOUNDS,
        launch(
            "%own = memref.alloca() : memref<4xf32>",
            store("%v", "%own[%next]", "memref<4xf32>", HERE),
            threads=4,
        ),
    ),
    "a_vector_past_a_row": (
        BOUNDS,
        SQUARE
        + launch(
            f"%wide = vector.load %m[%c0, %t] : memref<16x16xf32>, vector<4xf32> {HERE}",
            SUM,
            threads=16,
        ),
    ),
    "a_false_promise_of_in_bounds": (
        BOUNDS,
        SQUARE
        + launch(
            f"%wide = vector.transfer_read %m[%c0, %t], %v {{in_bounds = [true]}} {HERE}",
            ": memref<16x16xf32>, vector<4xf32>",
            SUM,
            threads=16,
        ),
    ),
    "a_mask_one_too_long": (
        BOUNDS,
        SQUARE
        + launch(
            "%mask = vector.create_mask %t : vector<4xi1>\n%i = arith.constant 14 : index",
            "%else = vector.broadcast %v : f32 to vector<4xf32>",
            f"%wide = vector.maskedload %m[%c0, %i], %mask, %else {HERE}",
            ": memref<16x16xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>",
            SUM,
            threads=4,
        ),
    ),
    "an_async_copy_past_a_row": (
        BOUNDS,
        launch(
            "%i = arith.muli %t, %c4 : index",
            f"%token = nvgpu.device_async_copy %data[%i], %grid[%c0, %i], 4 {HERE}",
            f": {ALL} to {GRID}",
            threads=3,
        ),
    ),
    "an_atomic_past_a_row": (
        BOUNDS,
        SQUARE
        + launch(
            f"memref.atomic_rmw addf %v, %m[%c0, %next] {HERE}",
            ": (f32, memref<16x16xf32>) -> f32",
            threads=16,
        ),
    ),
    "misaligned": (
        "misaligned",
        launch(
            f"%wide = vector.load %data[%t] {{alignment = 16}} : {ALL}, vector<4xf32> {HERE}", SUM
        ),
    ),
    "freed_device_memory": (
        "freed",
        f"{FILLED}gpu.dealloc %d : {ALL}\n%e = gpu.alloc () : {ALL}\n"
        + launch(load("%d[%t]", ALL, HERE), store("%x", "%e[%t]", ALL)),
    ),
    "freed_host_memory": (
        "freed",
        f"%gone = memref.alloc() : {ALL}\n"
        + launch(store("%v", "%gone[%t]", ALL))
        + f"memref.dealloc %gone : {ALL}\n"
        + launch(load("%gone[%t]", ALL, HERE), KEEP),
    ),
    "a_race_that_nothing_reads": (RACE, launch(store("%v", "%tile[%c0]", TILE, HERE))),
    "a_constant_is_read_too_soon": (
        RACE,
        launch(
            "scf.if %first {",
            store("%one", "%tile[%c0]", TILE, HERE),
            "}",
            load("%tile[%c0]", TILE, HERE),
            KEEP,
        ),
    ),
    "a_value_is_read_back": (
        RACE,
        launch(store("%v", "%tile[%c0]", TILE, HERE), load("%tile[%c0]", TILE), KEEP),
    ),
    "a_sum_in_a_loop": (
        RACE,
        launch(
            "scf.for %i = %c0 to %n step %c1 {",
            load("%data[%c0]", ALL, HERE),
            "%y = arith.addf %x, %v : f32",
            store("%y", "%data[%c0]", ALL, HERE),
            "}",
        ),
    ),
    "stores_in_both_branches": (
        RACE,
        launch(
            "scf.if %first {",
            store("%v", "%out[%c0]", ALL, HERE),
            "} else {",
            store("%one", "%out[%c0]", ALL, HERE),
            "}",
            threads=2,
        ),
    ),
    "the_second_of_two_neighbours": (
        RACE,
        launch(
            "%i = arith.muli %t, %c2 : index\n%j = arith.addi %i, %c1 : index",
            store("%v", "%tile[%i]", TILE),
            "gpu.barrier",
            store("%v", "%tile[%j]", TILE, HERE),
            load("%tile[%c0]", TILE, name="%y"),
            load("%tile[%c1]", TILE, HERE, "%z"),
            "%x = arith.addf %y, %z : f32",
            KEEP,
            threads=32,
        ),
    ),
    "the_last_warp_reads_a_sum": (
        RACE,
        launch(
            FILL,
            f"memref.atomic_rmw addf %v, %tile[%c0] : (f32, {TILE}) -> f32 {HERE}",
            "%last = arith.cmpi eq, %next, %c64 : index\nscf.if %last {",
            load("%tile[%c0]", TILE, HERE),
            KEEP,
            "}",
        ),
    ),
    "a_stream_reads_a_flag": (
        RACE,
        FILLED
        + f"%s0 = gpu.wait async\n%e = gpu.alloc () : {ALL}\n"
        + launch(store("%one", "%d[%c0]", ALL, HERE), blocks=2, head="%t0 = gpu.launch async [%s0]")
        + on_stream(1, load("%d[%c0]", ALL, HERE), store("%x", "%e[%t]", ALL))
        + "gpu.wait [%t0, %t1]",
    ),
    "a_copy_does_not_wait": (
        RACE,
        FILLED
        + on_stream(0, store("%v", "%d[%next]", ALL, HERE))
        + f"%s1 = gpu.wait async\n%t1 = gpu.memcpy async [%s1] %out, %d : {ALL}, {ALL}\n"
        + "gpu.wait [%t0, %t1]",
    ),
    "a_fill_is_not_waited_for": (
        RACE,
        f"{DEVICE}%s1 = gpu.wait async\n%t1 = gpu.memset async [%s1] %d, %one : {ALL}, f32\n"
        + on_stream(0, store("%v", "%d[%t]", ALL, HERE))
        + "gpu.wait [%t0, %t1]",
    ),
    "two_branches_of_one_token": (
        RACE,
        DEVICE
        + on_stream(0, store("%one", "%d[%t]", ALL))
        + on_stream(1, store("%v", "%d[%t]", ALL, HERE), after="%t0")
        + on_stream(2, store("%v", "%d[%next]", ALL, HERE), after="%t0")
        + "gpu.wait [%t1, %t2]",
    ),
    "two_streams_and_a_host_buffer": (
        RACE,
        on_stream(0, store("%v", "%out[%t]", ALL, HERE))
        + on_stream(1, store("%v", "%out[%next]", ALL, HERE))
        + "gpu.wait [%t0, %t1]",
    ),
    "a_tile_that_nothing_fills": (GARBAGE, launch(load("%tile[%t]", TILE, HERE), KEEP)),
    "a_tile_with_one_constant": (
        GARBAGE,
        launch(
            "scf.if %first {",
            store("%one", "%tile[%c0]", TILE),
            "}\ngpu.barrier",
            load("%tile[%c1]", TILE, HERE),
            KEEP,
        ),
    ),
    "an_accumulator_with_no_start": (
        GARBAGE,
        launch(
            "scf.for %i = %c0 to %c8 step %c1 {",
            load("%tile[%t]", TILE, HERE, "%y"),
            "%z = arith.maxnumf %y, %v : f32",
            store("%z", "%tile[%t]", TILE),
            "}",
            load("%tile[%t]", TILE),
            KEEP,
        ),
    ),
    "the_end_of_a_vector": (
        GARBAGE,
        launch(
            FILL,
            f"scf.if %first {{\n%wide = vector.load %tile[%c0] {{alignment = 16}} {HERE}",
            f": {TILE}, vector<4xf32>",
            f"vector.store %wide, %out[%c0] {{alignment = 16}} : {ALL}, vector<4xf32>\n}}",
            threads=3,
        ),
    ),
    "an_unwritten_host_buffer": (
        GARBAGE,
        launch(load("%out[%t]", ALL, HERE), store("%x", "%data[%t]", ALL)),
    ),
    "a_copy_that_is_too_short": (
        GARBAGE,
        DEVICE
        + launch(store("%v", "%d[%t]", ALL))
        + launch(
            load("%d[%next]", ALL, HERE),
            "%y = arith.maxnumf %x, %v : f32",
            store("%y", "%out[%t]", ALL),
        ),
    ),
    "a_matmul_with_no_fill": (
        GARBAGE,
        f"""{SQUARE}%c = memref.alloc() : memref<16x16xf32>
        linalg.matmul ins(%m, %m : memref<16x16xf32>, memref<16x16xf32>) {HERE}
            outs(%c : memref<16x16xf32>)
        {load("%c[%c0, %c0]", "memref<16x16xf32>")}\nvector.print %x : f32""",
    ),
    "a_parallel_loop_with_no_start": (
        GARBAGE,
        f"""{DEVICE}scf.parallel (%i) = (%c0) to (%c64) step (%c1) {{
        {load("%d[%i]", ALL, HERE)}\n%y = arith.maxnumf %x, %one : f32
        {store("%y", "%d[%i]", ALL)}\n}}
        gpu.memcpy %out, %d : {ALL}, {ALL}""",
    ),
    "a_parallel_loop_with_a_race": (
        RACE,
        f"""scf.parallel (%i) = (%c0) to (%c64) step (%c1) {{
        %j = arith.divui %i, %c2 : index\n{load("%data[%i]", ALL)}
        {store("%x", "%out[%j]", ALL, HERE)}\n}}""",
    ),
    "a_parallel_loop_past_a_row": (
        BOUNDS,
        f"""{SQUARE}scf.parallel (%i, %j) = (%c0, %c0) to (%n, %c16) step (%c1, %c1) {{
        %k = arith.addi %j, %c1 : index
        {store("%one", "%m[%i, %k]", "memref<16x16xf32>", HERE)}\n}}""",
    ),
    "freed_host_memory_that_no_kernel_had": (
        "freed",
        f"%gone = memref.alloc() : {ALL}\nmemref.copy %data, %gone : {ALL} to {ALL}\n"
        f"memref.dealloc %gone : {ALL}\n" + launch(load("%gone[%t]", ALL, HERE), KEEP),
    ),
    "a_barrier_in_a_branch": ("barrier", launch(f"scf.if %first {{\ngpu.barrier {HERE}\n}}")),
    "a_barrier_in_each_branch": (
        "barrier",
        launch(
            f"%low = arith.cmpi ult, %t, %c32 : index\nscf.if %low {{\ngpu.barrier {HERE}",
            f"}} else {{\ngpu.barrier {HERE}\n}}",
        ),
    ),
    "a_barrier_in_an_uneven_loop": (
        "barrier",
        launch(f"scf.for %i = %t to %n step %c4 {{\ngpu.barrier {HERE}\n}}", threads=8),
    ),
    "a_shuffle_in_a_branch": (
        "warp operation",
        launch(
            "%by1 = arith.constant 1 : i32\n%width = arith.constant 32 : i32\nscf.if %first {",
            f"%x, %valid = gpu.shuffle xor %v, %by1, %width : f32 {HERE}",
            KEEP,
            "}",
        ),
    ),
}
RIGHT = {
    "a_mask_that_fits": SQUARE
    + launch(
        "%mask = vector.create_mask %t : vector<4xi1>\n%i = arith.constant 14 : index",
        "%else = vector.broadcast %v : f32 to vector<4xf32>",
        "%wide = vector.maskedload %m[%c0, %i], %mask, %else",
        ": memref<16x16xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>",
        SUM,
        threads=3,
    ),
    "a_transfer_that_pads": launch(
        "%i = arith.muli %t, %n : index",
        f"%wide = vector.transfer_read %data[%i], %v : {ALL}, vector<4xf32>",
        SUM,
    ),
    "an_async_copy_that_pads": SQUARE
    + launch(
        "%i = arith.muli %t, %c4 : index\n%j = arith.addi %i, %n : index",
        "%inside = arith.cmpi ult, %j, %c16 : index",
        "%count = arith.select %inside, %c4, %c0 : index",
        "%token = nvgpu.device_async_copy %m[%c0, %j], %tile[%i], 4, %count",
        f": memref<16x16xf32> to {TILE}",
        threads=4,
    ),
    "padding_that_is_not_selected": launch(
        "%low = arith.cmpi ult, %t, %n : index\nscf.if %low {",
        store("%v", "%tile[%t]", TILE),
        "}\ngpu.barrier",
        load("%tile[%t]", TILE, name="%y"),
        "%z = math.tanh %y : f32\n%x = arith.select %low, %z, %one : f32",
        KEEP,
    ),
    "all_store_one_value": launch(
        store("%one", "%tile[%c0]", TILE),
        load("%tile[%c0]", TILE),
        store("%x", "%out[%c0]", ALL),
        blocks=3,
    ),
    "atomics_of_every_width": "%halves = memref.alloc() : memref<3xf16>\n"
    "%bytes = memref.alloc() : memref<3xi8>\n%h = arith.constant 1.0 : f16\n"
    "%byte = arith.constant 1 : i8\nmemref.store %h, %halves[%c2] : memref<3xf16>\n"
    "memref.store %byte, %bytes[%c2] : memref<3xi8>\n"
    + launch(
        "memref.atomic_rmw maximumf %h, %halves[%c2] : (f16, memref<3xf16>) -> f16",
        "memref.atomic_rmw addi %byte, %bytes[%c2] : (i8, memref<3xi8>) -> i8",
        f"memref.atomic_rmw maximumf %v, %data[%c0] : (f32, {ALL}) -> f32",
        f"memref.generic_atomic_rmw %data[%c1] : {ALL} {{\n^bb0(%old: f32):",
        "%new = arith.addf %old, %v : f32\nmemref.atomic_yield %new : f32\n}",
        blocks=3,
    ),
    "a_byte_beside_an_atomic_one": "%bytes = memref.alloc() : memref<4xi8>\n"
    "%byte = arith.constant 1 : i8\nmemref.store %byte, %bytes[%c0] : memref<4xi8>\n"
    + launch(
        "memref.atomic_rmw addi %byte, %bytes[%c0] : (i8, memref<4xi8>) -> i8\nscf.if %first {",
        store("%byte", "%bytes[%c1]", "memref<4xi8>"),
        "}",
    ),
    "reductions": launch(
        "%y = gpu.all_reduce add %v uniform {} : (f32) -> f32",
        "%z = gpu.all_reduce maxnumf %y uniform {} : (f32) -> f32",
        "%x = gpu.subgroup_reduce add %z : (f32) -> f32",
        KEEP,
        threads=40,
    ),
    "fragments_through_shared_memory": SQUARE
    + launch(
        "%square = memref.alloc() : memref<16x16xf32, 3>\n%wide = arith.muli %t, %c8 : index",
        "%f = gpu.subgroup_mma_load_matrix %m[%c0, %c0] {leadDimension = 16 : index}",
        f": memref<16x16xf32> -> {MMA}",
        "gpu.subgroup_mma_store_matrix %f, %square[%c0, %c0] {leadDimension = 16 : index}",
        f": {MMA}, memref<16x16xf32, 3>\ngpu.barrier",
        load("%square[%c1, %c3]", "memref<16x16xf32, 3>"),
        KEEP,
        threads=32,
    ),
    "the_runtime_makes_a_dealloc_wait": DEVICE
    + on_stream(0, store("%v", "%d[%t]", ALL))
    + f"%s1 = gpu.wait async\n%t1 = gpu.dealloc async [%s1] %d : {ALL}\ngpu.wait [%t0, %t1]",
    "a_subview_that_overhangs": SQUARE
    + launch(
        f"%row = memref.subview %m[1, %t] [1, 4] [1, 1] : memref<16x16xf32> to {ROW}",
        load("%row[%c0]", ROW),
        KEEP,
        threads=16,
    ),
    "streams_that_join": FILLED
    + on_stream(0, store("%v", "%d[%t]", ALL))
    + on_stream(1, "%i = arith.addi %t, %c64 : index", store("%v", "%d[%i]", ALL))
    + on_stream(2, load("%d[%next]", ALL), KEEP, after="%t0, %t1")
    + f"%t3 = gpu.dealloc async [%t2] %d : {ALL}\ngpu.wait [%t3]",
    "streams_that_share_host_buffers": on_stream(0, load("%data[%t]", ALL), KEEP)
    + on_stream(
        1, load("%data[%t]", ALL), "%i = arith.addi %t, %c64 : index", store("%x", "%out[%i]", ALL)
    )
    + "gpu.wait [%t0, %t1]\n"
    + load("%out[%c64]", ALL)
    + "\nvector.print %x : f32",
    "the_host_waits_between_streams": DEVICE
    + on_stream(0, store("%v", "%d[%t]", ALL))
    + "gpu.wait [%t0]\n"
    + on_stream(1, store("%one", "%d[%t]", ALL))
    + f"gpu.wait [%t1]\ngpu.memcpy %out, %d : {ALL}, {ALL}",
}
CASES = {**{name: code for name, (_, code) in BUGS.items()}, **RIGHT}


def function(name, code):
    constants = (0, 1, 2, 3, 4, 8, 16, 32, 40, 64)
    return "\n".join(
        [
            f"func.func private @{name}(%data: {ALL}, %out: {ALL}, %n: index)",
            "attributes {no_inline} {",
            *(f"%c{n} = arith.constant {n} : index" for n in constants),
            "%one = arith.constant 1.0 : f32",
            code,
            "return\n}\n",
        ]
    )


def call(number, name):
    return f"""case {number} {{
      func.call @{name}(%data, %out, %n) : ({ALL}, {ALL}, index) -> ()
      scf.yield
    }}\n"""


SOURCE = f"""{"".join(function(*case) for case in CASES.items())}
llvm.mlir.global internal constant @key("WAY\\00")
llvm.func @getenv(!llvm.ptr) -> !llvm.ptr
llvm.func @atol(!llvm.ptr) -> i64
func.func @main() {{
  %key = llvm.mlir.addressof @key : !llvm.ptr
  %text = llvm.call @getenv(%key) : (!llvm.ptr) -> !llvm.ptr
  %number = llvm.call @atol(%text) : (!llvm.ptr) -> i64
  %both = arith.index_cast %number : i64 to index
  %way = affine.apply affine_map<(both) -> (both floordiv 10)>(%both)
  %n = affine.apply affine_map<(both) -> (both mod 10)>(%both)
  %data = memref.alloc() : {ALL}
  %out = memref.alloc() : {ALL}
  affine.for %i = 0 to 256 {{
    %whole = arith.index_cast %i : index to i32
    %value = arith.sitofp %whole : i32 to f32
    memref.store %value, %data[%i] : {ALL}
  }}
  scf.index_switch %way
  {"".join(call(*case) for case in enumerate(CASES))}
  default {{
    scf.yield
  }}
  return
}}"""


@pytest.fixture(scope="module")
def run(build_program):
    program = build_program("bugs.mlir", "--set=stage.lower.check-indices=true", text=SOURCE)
    return lambda name, status: program.execute(
        status=status, env={"WAY": f"{[*CASES].index(name)}8", "GPUBUILD_CPU_CHECKS": "all"}
    )


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_reported_with_its_lines(run, name):
    start = SOURCE.index(f"@{name}(")
    marks = re.compile(HERE).finditer(SOURCE, start, SOURCE.index("\nreturn\n", start))
    lines = {str(SOURCE.count("\n", 0, mark.start()) + 1) for mark in marks}
    report = run(name, 1).stderr
    assert re.search(BUGS[name][0], report), report
    assert lines and lines <= set(re.findall(r"main\.mlir:(\d+)", report)), report


@pytest.mark.parametrize("name", RIGHT)
def test_right_code_raises_no_alarm(run, name):
    done = run(name, 0)
    assert done.stderr == "" and "launch" in {event["op"] for event in done.trace}
