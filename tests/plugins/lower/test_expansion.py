import numpy as np
import pytest

from support.sheets import Sheet

M = np.arange(24.0).reshape(4, 6) * 3 - 20
MATRIX = "memref<4x6xf32>"


def vectors():
    sheet = Sheet((2, 1, 1))
    generator = np.random.default_rng(1)
    a, b = generator.integers(-9, 9, (2, 2, 3)), generator.integers(-9, 9, (2, 3, 2))
    wide, tall, square = "vector<2x3xf32>", "vector<3x2xf32>", "vector<2x2xf32>"
    row, column, flags = "vector<3xf32>", "vector<2xf32>", "vector<2x3xi1>"
    given = f"""{sheet.value("a", a, wide)}{sheet.value("b", b, tall)}{sheet.buffer("m", M, "f32")}
        {sheet.buffer("line", M.ravel(), "f32")}
        %pad = arith.constant 7.0 : f32
        %row = vector.extract %a[0] : {row} from {wide}
        %column = vector.extract %b[1] : {column} from {tall}
        %ones = arith.constant dense<1.0> : {square}
        %mask = vector.create_mask %c2, %i : {flags}
        %where = arith.constant dense<[[5, 1, 3], [0, 4, 2]]> : vector<2x3xi32>
        %own = memref.alloca() : memref<2x3xf32>
        vector.transfer_write %a, %own[%c0, %c0] : {wide}, memref<2x3xf32>\n"""
    reread = f"\n%r = vector.transfer_read %own[%c0, %c0], %pad : memref<2x3xf32>, {wide}"
    mask = np.broadcast_to(np.arange(3) < np.arange(2)[:, None, None], (2, 2, 3))
    padded, where = np.pad(M, (0, 3), constant_values=7), np.array([[5, 1, 3], [0, 4, 2]])
    maps = "affine_map<(i,j,k)->(i,k)>, affine_map<(i,j,k)->(k,j)>, affine_map<(i,j,k)->(i,j)>"
    contract = f"""vector.contract {{indexing_maps = [{maps}], kind = #vector.kind<KIND>,
        iterator_types = ["parallel", "parallel", "reduction"]}} %a, %b, %ones
        : {wide}, {tall} into {square}"""
    read = "vector.transfer_read %m[%i, %c4], %pad"
    swap = "{permutation_map = affine_map<(i, j) -> (j, i)>}"
    corner = np.array([padded[i : i + 2, 4:7] for i in range(2)])
    multi = f"vector.multi_reduction <add>, %a, %column [1] : {wide} to {column}"
    written = a.copy()
    written[:, 1, 1:] = b[:, :2, 0]
    for code, type, expected in [
        (contract.replace("KIND", "add"), square, a @ b + 1),
        (
            contract.replace("KIND", "maxnumf"),
            square,
            np.maximum((a[..., None] * b[:, None]).max(2), 1),
        ),
        (
            f"%h = arith.truncf %a : {wide} to vector<2x3xf16>\n"
            f"%k = arith.truncf %b : {tall} to vector<3x2xf16>\n%r = "
            + contract.replace("KIND", "add")
            .replace("%a, %b", "%h, %k")
            .replace(f"{wide}, {tall}", "vector<2x3xf16>, vector<3x2xf16>"),
            square,
            a @ b + 1,
        ),
        (f"vector.transpose %a, [1, 0] : {wide} to {tall}", tall, a.transpose(0, 2, 1)),
        (f"vector.shape_cast %a : {wide} to {tall}", tall, a),
        (f"vector.outerproduct %column, %row : {column}, {row}", wide, b[:, 1, :, None] * a[:, :1]),
        (multi, column, a.sum(2) + b[:, 1]),
        (f"vector.multi_reduction <minimumf>, %a, %row [0] : {wide} to {row}", row, a.min(1)),
        (
            f"vector.multi_reduction <add>, %a, %pad [0, 1] : {wide} to f32",
            "f32",
            a.sum((1, 2)) + 7,
        ),
        (f"vector.reduction <mul>, %row : {row} into f32", "f32", a[:, 0].prod(1)),
        (f"vector.reduction <maximumf>, %row : {row} into f32", "f32", a[:, 0].max(1)),
        (
            f"vector.mask %mask {{ {multi} }} : {flags} -> {column}",
            column,
            (a * mask).sum(2) + b[:, 1],
        ),
        (
            "%r, %end = vector.scan <add>, %a, %column {inclusive = true, reduction_dim = 1}"
            f" : {wide}, {column}",
            wide,
            a.cumsum(2),
        ),
        (f"{read} : {MATRIX}, {wide}", wide, corner),
        (f"{read} {swap} : {MATRIX}, {tall}", tall, corner.transpose(0, 2, 1)),
        (f"{read}, %mask : {MATRIX}, {wide}", wide, np.where(mask, corner, 7)),
        (
            f"vector.mask %mask {{ {read} : {MATRIX}, {wide} }} : {flags} -> {wide}",
            wide,
            np.where(mask, corner, 7),
        ),
        (
            f"{read} {{permutation_map = affine_map<(i, j) -> (0, i)>, in_bounds = [true, false]}}"
            f" : {MATRIX}, {wide}",
            wide,
            [np.tile(M[i : i + 3, 4], 2) for i in range(2)],
        ),
        (f"vector.load %m[%i, %c1] : {MATRIX}, {wide}", wide, [M[:2, 1:4], M[1:3, 1:4]]),
        (f"vector.store %a, %own[%c0, %c0] : memref<2x3xf32>, {wide}{reread}", wide, a),
        (
            f"vector.maskedload %m[%c1, %c2], %mask, %a : {MATRIX}, {flags}, {wide} into {wide}",
            wide,
            np.where(mask, M[1:3, 2:5], a),
        ),
        (
            f"%zeros = arith.subf %a, %a : {wide}\nvector.mask %mask {{ vector.transfer_write"
            f" %zeros, %own[%c0, %c0] : {wide}, memref<2x3xf32> }} : {flags}{reread}",
            wide,
            np.where(mask, 0, a),
        ),
        (f"affine.vector_load %m[1, 2] : {MATRIX}, {row}", row, [M[1, 2:5]] * 2),
        (
            f"%t = vector.transpose %b, [1, 0] : {tall} to {wide}\n"
            f"vector.transfer_write %t, %own[%c1, %c1] : {wide}, memref<2x3xf32>{reread}",
            wide,
            written,
        ),
        (
            f"vector.gather %line[%i][%where], %mask, %a : memref<24xf32>, vector<2x3xi32>,"
            f" {flags}, {wide} into {wide}",
            wide,
            np.where(mask, [M[0][where], M.ravel()[where + 1]], a),
        ),
        (
            f"%all = vector.constant_mask [2, 3] : {flags}\n"
            "%flatter = memref.collapse_shape %own [[0, 1]] : memref<2x3xf32> into memref<6xf32>\n"
            "vector.scatter %flatter[%c0][%where], %all, %a"
            f" : memref<6xf32>, vector<2x3xi32>, {flags}, {wide}{reread}",
            wide,
            a.reshape(2, 6)[:, np.argsort(where.ravel())],
        ),
        (
            "%odd = arith.constant dense<[true, false, true]> : vector<3xi1>\n"
            f"%r = vector.expandload %line[%i], %odd, %row : memref<24xf32>, vector<3xi1>, {row}"
            f" into {row}",
            row,
            [[M[0, i], a[i, 0, 1], M[0, i + 1]] for i in range(2)],
        ),
        (
            f"%e:6 = vector.to_elements %a : {wide}\n"
            f"%r = vector.from_elements %e#5, %e#0, %e#3, %pad : {square}",
            square,
            np.c_[a.reshape(2, 6)[:, [5, 0, 3]], [7, 7]],
        ),
        (f"vector.extract %a[%i, %i] : f32 from {wide}", "f32", [a[0, 0, 0], a[1, 1, 1]]),
        (f"vector.insert %row, %a[%i] : {row} into {wide}", wide, [a[0], a[1, [0, 0]]]),
        (f"vector.shuffle %a, %a [1, 2] : {wide}, {wide}", wide, a[:, ::-1]),
        (
            f"vector.interleave %a, %a : {wide} -> vector<2x6xf32>",
            "vector<2x6xf32>",
            a.repeat(2, 2),
        ),
        (
            f"%e, %r = vector.deinterleave %b : {tall} -> vector<3x1xf32>",
            "vector<3x1xf32>",
            b[..., 1],
        ),
        (f"vector.fma %a, %a, %a : {wide}", wide, a * a + a),
        (
            "vector.extract_strided_slice %a {offsets = [0, 1], sizes = [2, 2], strides = [1, 1]}"
            f" : {wide} to {square}",
            square,
            a[..., 1:],
        ),
        (
            f"vector.bitcast %a : {wide} to vector<2x6xi16>",
            "vector<2x6xi16>",
            a.astype(np.float32).view(np.int16),
        ),
        ("vector.step : vector<3xindex>", "vector<3xindex>", [0, 1, 2] * 2),
    ]:
        sheet.add(
            code,
            given + (code if "%r" in code.replace("%row", "") else f"%r = {code}"),
            type,
            expected,
        )
    return sheet


def views_and_loops():
    sheet, i = Sheet((3, 1, 1)), np.arange(3)
    given = sheet.buffer("m", M, "f32") + "%zero = arith.constant 0.0 : f32\n"
    given += f"%any = memref.cast %m : {MATRIX} to memref<?x?xf32>\n"

    def view(op, type, place, expected):
        code = f"{given}{op} {type}\n%r = memref.load %v[{place}] : {type}"
        sheet.add(op, code, "f32", expected)

    strided = "memref<3xf32, strided<[2], offset: ?>>"
    view(f"%v = memref.subview %m[%i, 1][1, 3][1, 2] : {MATRIX} to", strided, "%c2", M[i, 5])
    view(
        "%v = memref.collapse_shape %any [[0, 1]] : memref<?x?xf32> into",
        "memref<?xf32>",
        "%i",
        M[0, i],
    )
    op = f"%v = memref.expand_shape %m [[0], [1, 2]] output_shape [4, 2, 3] : {MATRIX} into"
    view(op, "memref<4x2x3xf32>", "%i, %c1, %i", M[i, 3 + i])
    empty = "memref<4x0x?xf32, strided<[?, ?, 1]>>"
    code = f"""{given}%size = arith.divui %i, %c4 : index
        %none = memref.subview %any[0, 0][4, %size][1, 1]
            : memref<?x?xf32> to memref<4x?xf32, strided<[?, 1]>>
        %v = memref.expand_shape %none [[0], [1, 2]] output_shape [4, 0, %i]
            : memref<4x?xf32, strided<[?, 1]>> into {empty}
        %axis = arith.addi %size, %c2 : index
        %r = memref.dim %v, %axis : {empty}"""
    sheet.add("a dynamic size beside a static 0", code, "index", i)
    op = f"%v = memref.transpose %m (i, j) -> (j, i) : {MATRIX} to"
    view(op, "memref<6x4xf32, strided<[1, 6]>>", "%c5, %i", M[i, 5])
    op = f"%v = memref.reinterpret_cast %m to offset: [%i], sizes: [3], strides: [2] : {MATRIX} to"
    view(op, strided, "%c2", M.ravel()[i + 4])
    shape = sheet.buffer("shape", [8, 3], "i32")
    op = f"{shape}%v = memref.reshape %m(%shape) : ({MATRIX}, memref<2xi32>) ->"
    view(op, "memref<?x?xf32>", "%c4, %i", M.reshape(8, 3)[4, i])
    op = sheet.buffer("bytes", M.astype(np.float32).view(np.int8).ravel(), "i8")
    op += "%v = memref.view %bytes[%c8][%c3] : memref<96xi8> to"
    view(op, "memref<?xf32>", "%i", M[0, i + 2])
    sheet.symbols.append("""
        func.func private @corner(%u: memref<*xf32>, %i: index) -> (f32, index) {
          %rank = memref.rank %u : memref<*xf32>
          %odd = index.remu %i, %rank
          %size = memref.dim %u, %odd : memref<*xf32>
          %m = memref.cast %u : memref<*xf32> to memref<?x?xf32>
          %x = memref.load %m[%rank, %i] : memref<?x?xf32>
          return %x, %size : f32, index
        }
        func.func private @fibonacci(%n: index) -> index {
          %c1 = arith.constant 1 : index
          %small = arith.cmpi ule, %n, %c1 : index
          %r = scf.if %small -> index {
            scf.yield %n : index
          } else {
            %a = arith.subi %n, %c1 : index
            %b = arith.subi %a, %c1 : index
            %x = func.call @fibonacci(%a) : (index) -> index
            %y = func.call @fibonacci(%b) : (index) -> index
            %sum = arith.addi %x, %y : index
            scf.yield %sum : index
          }
          return %r : index
        }
        func.func private @same(%n: index) -> index { return %n : index }""")
    unranked = f"""{given} %u = memref.cast %m : {MATRIX} to memref<*xf32>
        RESULTS = func.call @corner(%u, %i) : (memref<*xf32>, index) -> (f32, index)"""
    sheet.add("unranked", unranked.replace("RESULTS", "%r, %size"), "f32", M[2, i])
    sheet.add("unranked size", unranked.replace("RESULTS", "%x, %r"), "index", [4, 6, 4])
    indirect = """%odd = arith.index_cast %i : index to i1
        %f = func.constant @fibonacci : (index) -> index
        %g = func.constant @same : (index) -> index
        %h = arith.select %odd, %f, %g : (index) -> index
        %n = arith.addi %i, %c8 : index
        %r = func.call_indirect %h(%n) : (index) -> index"""
    sheet.add("recursion and indirect calls", indirect, "index", [8, 34, 10])

    def loop(name, code, expected):
        code = f"""{given} %r = memref.alloca_scope -> f32 {{
              %own = memref.alloca() : {MATRIX}
              linalg.fill ins(%zero : f32) outs(%own : {MATRIX})
              {code}
              %x = memref.load %own[%i, %c1] : {MATRIX}
              memref.alloca_scope.return %x : f32
            }}"""
        sheet.add(name, code, "f32", expected[i, 1])

    copy = f"%x = memref.load %m[%j, %k] : {MATRIX}\nmemref.store %x, %own[%j, %k] : {MATRIX}"
    loop("linalg", f"linalg.mul ins(%m, %m : {MATRIX}, {MATRIX}) outs(%own : {MATRIX})", M * M)
    loop("forall", f"scf.forall (%j, %k) in (4, 6) {{ {copy} }}", M)
    loop("affine.parallel", f"affine.parallel (%j, %k) = (0, 0) to (4, 6) {{ {copy} }}", M)
    branch = f"affine.if affine_set<(j, k) : (j - k >= 0)>(%j, %k) {{ {copy} }}"
    loop(
        "affine", f"affine.for %j = 0 to 4 {{ affine.for %k = 0 to 6 {{ {branch} }} }}", np.tril(M)
    )
    total = f"""{given} %r = scf.parallel (%k) = (%c0) to (%c6) step (%c1) init (%zero) -> f32 {{
          %x = memref.load %m[%i, %k] : {MATRIX}
          scf.reduce(%x : f32) {{
          ^bb0(%p: f32, %q: f32):
            %sum = arith.addf %p, %q : f32
            scf.reduce.return %sum : f32
          }}
        }}"""
    sheet.add("parallel", total, "f32", M[:3].sum(1))
    switch = """%r = scf.index_switch %i -> index
        case 1 { scf.yield %c7 : index } default { scf.yield %i : index }"""
    sheet.add("switch", switch, "index", [0, 7, 2])
    sheet.add(
        "delinearize",
        "%r, %k = affine.delinearize_index %i into (2, 2) : index, index",
        "index",
        i // 2,
    )
    return sheet


def atomics():
    sheet = Sheet((40, 1, 1), on_host=False)
    x = np.where(np.arange(40) % 13, 1, 2) * np.where(np.arange(40) == 7, -1, 1)
    results = {"add": 3 + x.sum(), "mul": 3 * x.prod(), "max": 3, "min": -1}
    whole = {"addi": results["add"], "muli": results["mul"], "maxs": 3, "mins": -1, "maxu": -1}
    whole |= {"minu": 1, "andi": 0, "ori": -1, "xori": np.bitwise_xor.reduce(x) ^ 3}
    names = ("addf", "mulf", "maximumf", "maxnumf", "minimumf", "minnumf")
    real = {name: results[name[:3]] for name in names}
    for type in ("i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"):
        memory, is_whole = f"memref<4x{type}>", type[0] == "i"
        three = "3" if is_whole else "3.0"
        updates = {
            f"memref.atomic_rmw {kind} %x, %cell[%c1] : ({type}, {memory}) -> {type}": expected
            for kind, expected in (whole if is_whole else real).items()
        }
        generic = f"""memref.generic_atomic_rmw %cell[%c1] : {memory} {{
            ^bb0(%now: {type}):
              %less = arith.sub{"i" if is_whole else "f"} %now, %x : {type}
              memref.atomic_yield %less : {type}
            }}"""
        if type in ("i32", "f32"):
            twice = generic.replace(
                f"memref.atomic_yield %less : {type}",
                f"""%both = scf.for %k = %c0 to %c2 step %c1 iter_args(%v = %now) -> {type} {{
                  %next = arith.sub{type[0]} %v, %x : {type}
                  scf.yield %next : {type}
                }}
                memref.atomic_yield %both : {type}""",
            )
            updates[twice] = 3 - 2 * x.sum()
        given = sheet.value("x", x, type)
        symbol = f"@cells_{type} : memref<16x4x{type}>"
        sheet.symbols.append(f'memref.global "private" {symbol} = dense<{three}> {{alignment = 8}}')
        for row, (update, expected) in enumerate((updates | {generic: 3 - x.sum()}).items()):
            place = f"memref<4x{type}, strided<[1], offset: {row * 4}>>"
            code = f"""{given} %cells = memref.get_global {symbol}
                %cell = memref.subview %cells[{row}, 0][1, 4][1, 1] : memref<16x4x{type}> to {place}
                %old = {update.replace(memory, place)}
                gpu.barrier
                %r = memref.load %cell[%c1] : {place}"""
            sheet.add(update, code, type, [expected] * 40)
    return sheet


@pytest.mark.parametrize("make", [vectors, views_and_loops, atomics])
def test_ops_match_numpy(project, make):
    make().check(project)
