"""One library with every product, whose formats and modes are chosen at run time."""

FORMATS = ("coo", "coo_aos", "csr", "csc", "bsr")
MODES = ("NON_TRANSPOSE", "TRANSPOSE", "CONJUGATE_TRANSPOSE")
PRUNINGS = ("NONE", "PRUNE_ONLY", "PRUNE_AND_CHECK")
UNIFORM = [(type, type) for type in ("f32", "f64", "c64", "c128")]
HALVES = [("f16", "f16"), ("bf16", "bf16")]

# The types of the factors and of the result, which is also the one to compute in.
TYPINGS = {
    "spmv": [*UNIFORM, *HALVES, ("f16", "f32"), ("bf16", "f32"), ("i8", "i32"), ("i8", "f32")],
    "sddmm": [*UNIFORM, ("f16", "f16"), ("f16", "f32")],
    "spgemm": [*UNIFORM, *HALVES],
    "spmm_2to4": [*HALVES, ("i8", "i32")],
}
TYPINGS["spmm"] = TYPINGS["spmv"]
REFUSED = ("f64", "f32")

SPARSE, DENSE = "!gpu.sparse.spmat_handle", "!gpu.sparse.dntensor_handle"


def element(type):
    return {"c64": "complex<f32>", "c128": "complex<f64>"}.get(type, type)


def row(type):
    return f"memref<?x{element(type)}, strided<[?], offset: ?>>"


def grid(type):
    return f"memref<?x?x{element(type)}, strided<[?, ?], offset: ?>>"


def switch(choice, bodies, result=None):
    cases = [f"case {number} {{ {body} }}" for number, body in enumerate(bodies[:-1])]
    arrow = f"-> {result}" if result else ""
    return f"scf.index_switch {choice} {arrow} {' '.join(cases)} default {{ {bodies[-1]} }}"


def matrix_parts(name, type):
    """A sparse matrix is its format, sizes, index arrays in both widths, and values."""
    parts = dict.fromkeys(("format", "rows", "columns", "entries", "block"), "index")
    parts |= {f"{array}{bits}": row(f"i{bits}") for bits in (32, 64) for array in ("pos", "crd")}
    return {f"%{name}_{part}": spelled for part, spelled in (parts | {"values": row(type)}).items()}


def declared(parts):
    return ", ".join(f"{name}: {type}" for name, type in parts.items())


def describer(type):
    bodies = []
    for bits in (32, 64):
        for format in FORMATS:
            arrays = [f"%m_pos{bits}", f"%m_crd{bits}"][format == "coo_aos" :]
            blocks = "%m_block, %m_block," if format == "bsr" else ""
            bodies.append(f"""
                %made = gpu.create_{format} %m_rows, %m_columns, %m_entries, {blocks}
                    {", ".join(arrays)}, %m_values
                    : {f"{row(f'i{bits}')}, " * len(arrays)} {row(type)}
                scf.yield %made : {SPARSE}""")
    return f"""
        func.func private @describe_{type}({declared(matrix_parts("m", type))}) -> {SPARSE} {{
          %handle = {switch("%m_format", bodies, SPARSE)}
          return %handle : {SPARSE}
        }}"""


def sparse(name, type):
    parts = matrix_parts(name, type)
    call = f"@describe_{type}({', '.join(parts)}) : ({', '.join(parts.values())}) -> {SPARSE}"
    return declared(parts), f"%{name} = func.call {call}", f"gpu.destroy_sp_mat %{name}"


def dense(name, type, rank=2):
    memref, axes = (row(type), grid(type))[rank - 1], range(rank)
    sizes = [f"%{name}_{axis} = memref.dim %{name}_data, %c{axis} : {memref}" for axis in axes]
    operands = ", ".join(f"%{name}_{part}" for part in ("data", *axes))
    types = ", ".join(["index"] * rank)
    create = f"%{name} = gpu.create_dn_tensor {operands} : {types} into {memref}"
    return f"%{name}_data: {memref}", "\n".join([*sizes, create]), f"gpu.destroy_dn_tensor %{name}"


def structured(type):
    memref = grid(type)
    bodies = [
        f"""%made = gpu.create_2to4_spmat {{{flag}}} %a0, %a1, %a_data : {memref}
            scf.yield %made : {SPARSE}"""
        for flag in PRUNINGS
    ]
    sizes = "".join(f"%a{axis} = memref.dim %a_data, %c{axis} : {memref}\n" for axis in (0, 1))
    create = f"{sizes} %a = {switch('%pruning', bodies, SPARSE)}"
    return f"%pruning: index, %a_data: {memref}", create, "gpu.destroy_sp_mat %a"


def function(name, operands, body, result=None):
    parameters, creations, destructions = ("\n".join(part) for part in zip(*operands, strict=True))
    return f"""
        func.func @{name}(%modes: index, {parameters.replace(chr(10), ", ")})
            {"-> index" if result else ""} {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %none = memref.alloca() : memref<0xi8>
          {creations}
          {body}
          {destructions}
          return {f"{result} : index" if result else ""}
        }}"""


def product(kind, factor, result):
    op = f"gpu.{kind.removesuffix('_2to4')} %a{{A}}, %b{{B}}, %c, %none : memref<0xi8>"
    if kind == "spmv":
        op = op.replace("{B}", "")
        operands = [sparse("a", factor), dense("b", factor, 1), dense("c", result, 1)]
    elif kind == "sddmm":
        operands = [dense("a", factor), dense("b", factor), sparse("c", result)]
    else:
        a = sparse("a", factor) if kind == "spmm" else structured(factor)
        operands = [a, dense("b", factor), dense("c", result)]
    bodies = [
        f"{op.format(A=f'{{{a}}}', B=f'{{{b}}}')} into {element(result)}\n scf.yield"
        for b in (MODES[:1] if kind == "spmv" else MODES)
        for a in MODES
    ]
    return function(f"{kind}_{factor}_{result}", operands, switch("%modes", bodies))


def spgemm(type):
    """`%modes` is the workspace that COMPUTE is offered."""
    phase = "gpu.spgemm_work_estimation_or_compute {{{}}} %a, %b, %c, %work, {}, %none : {} into {}"
    arrays = f"%c_pos32, %c_crd32, %c_values : {row('i32')}, {row('i32')}, {row(type)}"
    body = f"""
        %work = gpu.spgemm_create_descr
        %first = {phase.format("WORK_ESTIMATION", "%c0", element(type), "memref<0xi8>")}
        %second = {phase.format("COMPUTE", "%modes", element(type), "memref<0xi8>")}
        %rows, %columns, %entries = gpu.spmat_get_size %c
        gpu.set_csr_pointers %c, {arrays}
        gpu.spgemm_copy %a, %b, %c, %work : {element(type)}
        gpu.spgemm_destroy_descr %work"""
    return function(f"spgemm_{type}_{type}", [sparse(n, type) for n in "abc"], body, "%entries")


def source():
    functions = [describer(type) for type, _ in [*UNIFORM, *HALVES, ("i8", "i32")]]
    for kind, typings in TYPINGS.items():
        functions += [spgemm(a) if kind == "spgemm" else product(kind, a, c) for a, c in typings]
    return "\n".join([*functions, product("spmv", *REFUSED)])


if __name__ == "__main__":
    print(source())
