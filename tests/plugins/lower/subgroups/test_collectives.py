import numpy as np
import pytest

from support.sheets import Sheet

KINDS = {
    **dict.fromkeys(("minsi", "minnumf", "minimumf"), np.minimum),
    **dict.fromkeys(("maxsi", "maxnumf", "maximumf"), np.maximum),
    "minui": np.minimum,
    "maxui": np.maximum,
    "add": np.add,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
TYPES = {
    "minsi": "i8",
    "maxsi": "i64",
    "minui": "i16",
    "maxui": "i32",
    "and": "i1",
    "or": "i64",
    "xor": "i8",
    "add": "f32",
    "mul": "f64",
    "minnumf": "f16",
    "maxnumf": "bf16",
    "minimumf": "f32",
    "maximumf": "f64",
}
BLOCKS = {"whole": ((16, 4, 2), True), "partial": ((5, 3, 5), True), "dynamic": ((45, 1, 1), False)}


def by_group(function, values, groups):
    return np.array([function.reduce(values[groups == group]) for group in groups])


def reductions(block, known, lanes=32):
    sheet = Sheet(block, on_host=False, known_block=known)
    i = np.arange(sheet.threads)
    warp, lane, x = i // lanes, i % lanes, (i * 37 + 11) % 101
    for kind, type in TYPES.items():
        data = {"mul": 1 + (x % 7 == 0), "and": 1 * (i != 40), "or": x << 33}.get(kind, x)
        for op, tail, groups in (("subgroup_reduce", "", warp), ("all_reduce", "{}", 0 * i)):
            code = f"{sheet.value('x', data, type)} %r = gpu.{op} {kind} %x {tail}"
            code += f" : ({type}) -> {type}"
            sheet.add(f"{op} {kind}", code, type, by_group(KINDS[kind], data, groups))
    given, pair = sheet.value("x", x, "i32"), "vector<2xi16>"
    total = "gpu.subgroup_reduce add %x {} : (i32) -> i32"
    for size, stride in ((1, 1), (4, 1), (4, 2), (2, 16)):
        code = f"{given} %r = {total.format(f'cluster(size = {size}, stride = {stride})')}"
        groups = i & ~((size - 1) * stride)
        sheet.add(f"clusters {size} {stride}", code, "i32", by_group(np.add, x, groups))
    code = f"{sheet.value('x', np.c_[x, -i], pair)} %r = gpu.subgroup_reduce add %x"
    sums = np.c_[by_group(np.add, x, warp), by_group(np.add, -i, warp)]
    sheet.add("vector", f"{code} : ({pair}) -> {pair}", pair, sums)
    first = f"""{given} %r = gpu.all_reduce %x {{
        ^bb0(%left: i32, %right: i32):
          gpu.yield %left : i32
        }} : (i32) -> i32"""
    sheet.add("region", first, "i32", 0 * i + x[0])
    loop = f"""{given} %r = scf.for %k = %c0 to %c3 step %c1 iter_args(%v = %x) -> i32 {{
          %sum = func.call @block_sum(%v) : (i32) -> i32
          scf.yield %sum : i32
        }}"""
    sheet.add("block in a loop in a helper", loop, "i32", 0 * i + x.sum() * sheet.threads**2)
    sheet.symbols.append(f"""
        func.func private @block_sum(%x: i32) -> i32 {{
          %r = gpu.all_reduce add %x {{}} : (i32) -> i32
          return %r : i32
        }}
        func.func private @lanes_sum(%x: i32) -> i32 {{
          %r = {total.format("")}
          return %r : i32
        }}""")

    odd = given + "%odd = arith.trunci %x : i32 to i1\n"
    branch = f"""{odd} %r = scf.if %odd -> i32 {{
          %a = {total.format("")}
          scf.yield %a : i32
        }} else {{
          %b = func.call @lanes_sum(%x) : (i32) -> i32
          scf.yield %b : i32
        }}"""
    sheet.add("branches", branch, "i32", by_group(np.add, x, warp * 2 + x % 2))
    jumps = f"""{odd} %r = func.call @odd_sum(%x, %odd) : (i32, i1) -> i32"""
    sheet.symbols.append(f"""func.func private @odd_sum(%x: i32, %odd: i1) -> i32 {{
          cf.cond_br %odd, ^sum, ^end(%x : i32)
        ^sum:
          %sum = {total.format("")}
          cf.br ^end(%sum : i32)
        ^end(%r: i32):
          return %r : i32
        }}""")
    sheet.add("jumps", jumps, "i32", np.where(x % 2, by_group(np.add, x * (x % 2), warp), x))
    loop = f"""{given}{sheet.value("n", x % 4, "index")}
        %r = scf.for %k = %c0 to %n step %c1 iter_args(%v = %x) -> i32 {{
          %sum = {total.format("")}
          scf.yield %sum : i32
        }}"""
    last = [
        x[(warp == w) & (x % 4 >= v % 4)].sum() if v % 4 else v
        for w, v in zip(warp, x, strict=True)
    ]
    sheet.add("uneven loop", loop, "i32", last)
    until = f"""{given} %limit = arith.constant 4 : i32
        %one = arith.constant 1 : i32
        %start = arith.remui %x, %limit : i32
        %end, %r = scf.while (%n = %start) : (i32) -> (i32, i32) {{
          %sum = {total.format("")}
          %more = arith.cmpi uge, %n, %one : i32
          scf.condition(%more) %n, %sum : i32, i32
        }} do {{
        ^bb0(%n: i32, %sum: i32):
          %less = arith.subi %n, %one : i32
          scf.yield %less : i32
        }}"""
    sheet.add(
        "uneven while", until, "i32", [x[(warp == warp[n]) & (x % 4 >= x[n] % 4)].sum() for n in i]
    )
    switch = f"""{given}{sheet.value("n", x % 3, "index")} %r = scf.index_switch %n -> i32
        case 1 {{
          %sum = {total.format("")}
          scf.yield %sum : i32
        }} default {{
          %sum = func.call @lanes_sum(%x) : (i32) -> i32
          scf.yield %sum : i32
        }}"""
    sheet.add("switch", switch, "i32", by_group(np.add, x, warp * 2 + (x % 3 == 1)))
    lowest = f"""{odd} %r = scf.if %odd -> index {{
          %a = gpu.subgroup_broadcast %i, first_active_lane : index
          scf.yield %a : index
        }} else {{
          scf.yield %c0 : index
        }}"""
    sheet.add("first lane", lowest, "index", x % 2 * by_group(np.minimum, i, warp * 2 + x % 2))
    code = f"{given} %l = arith.constant 3 : i32\n%r = gpu.subgroup_broadcast %x, specific_lane %l"
    sheet.add("broadcast", code + " : i32", "i32", x[warp * lanes + 3])
    for op, expected in {
        "lane_id": lane,
        "global_id x": i % block[0],
        "subgroup_id : index": warp,
        "num_subgroups : index": 0 * i + warp[-1] + 1,
        "subgroup_size : index": 0 * i + lanes,
    }.items():
        sheet.add(op, f"%r = gpu.{op}", "index", expected)
    return sheet


def shuffles(lanes=32):
    sheet = Sheet((2 * lanes, 1, 1), on_host=False)
    i = np.arange(2 * lanes)
    lane, x = i % lanes, (i * 37 + 11) % 101
    sources = {"xor": lane ^ 3, "up": lane - 3, "down": lane + 3, "idx": 0 * i + 3}

    def add(name, op, type, data, source, width):
        valid = (lane < width) & (source >= 0) & (source < width)
        code = f"""{sheet.value("x", data, type)}
            %three = arith.constant 3 : i32
            %width = arith.constant {width} : i32
            %moved, %valid = {op} : {type}
            %r = arith.select %valid, %moved, %x : {type}"""
        sheet.add(f"{name} {type} {width}", code, type, data[np.where(valid, i - lane + source, i)])

    types = {"i1": x % 2, "i8": x, "bf16": x, "f32": x, "f64": x / 3, "i64": x << 35 | i}
    for type, data in (types | {"i128": -x, "vector<3xf16>": np.c_[x, i, -x]}).items():
        add("xor", "gpu.shuffle xor %x, %three, %width", type, data, lane ^ 3, lanes)
    for mode, source in sources.items():
        for width in (lanes, 13):
            add(mode, f"gpu.shuffle {mode} %x, %three, %width", "i16", x, source, width)
    for width in (lanes, 8):
        add("rotate", f"gpu.rotate %x, 3, {width}", "f64", x / 3, (lane + 3) % width, width)
    return sheet


@pytest.mark.parametrize("shape", BLOCKS)
def test_reductions_cover_the_threads_that_take_part(project, shape):
    reductions(*BLOCKS[shape]).check(project)


def test_values_of_any_type_move_between_lanes(project):
    shuffles().check(project)


def test_a_block_reduction_that_some_threads_skip_is_an_error(project):
    source = """
        gpu.module @kernels {
          gpu.func @count() kernel {
            %i = gpu.thread_id x
            %first = arith.constant 40 : index
            %inside = arith.cmpi uge, %i, %first : index
            cf.cond_br %inside, ^count, ^end
          ^count:
            %x = arith.index_cast %i : index to i32
            %sum = gpu.all_reduce add %x {} : (i32) -> i32
            gpu.printf "%d\\n", %sum : i32
            cf.br ^end
          ^end:
            gpu.return
          }
        }
        func.func @main() {
          %one = arith.constant 1 : index
          %n = arith.constant 100 : index
          gpu.launch_func @kernels::@count blocks in (%one, %one, %one) threads in (%n, %one, %one)
          return
        }
    """
    done = project.run(f"module attributes {{gpu.container_module}} {{ {source} }}", status=1)
    assert "kernel count" in done.stderr and "returned without reaching it" in done.stderr
