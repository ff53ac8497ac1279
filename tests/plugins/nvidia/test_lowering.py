import re

import pytest

from support.projects import CUOBJDUMP, Project

VALUES = {
    "i1": ("true", "1"),
    "i4": ("-3", "-3"),
    "i8": ("-100", "-100"),
    "i24": ("-70000", "-70000"),
    "i16": ("-300", "-300"),
    "i48": ("-5000000000", "-5000000000"),
    "f16": ("1.5", "1.5"),
    "bf16": ("-2.5", "-2.5"),
    "f8E5M2": ("0.75", "0.75"),
    "f64": ("0.125", "0.125"),
    "index": ("77", "77"),
    "vector<3xi1>": ("dense<[true, false, true]>", "( 1, 0, 1 )"),
    "vector<9xi1>": (f"dense<[{'false, true, ' * 4}true]>", f"( {'0, 1, ' * 4}1 )"),
    "vector<3xi4>": ("dense<[1, -2, 3]>", "( 1, -2, 3 )"),
    "vector<3xi8>": ("dense<[1, -2, 3]>", "( 1, -2, 3 )"),
    "vector<3xf32>": ("dense<[1.0, 2.0, 3.0]>", "( 1, 2, 3 )"),
    "vector<5xf64>": ("dense<[1.0, 2.0, 3.0, 4.0, 5.0]>", "( 1, 2, 3, 4, 5 )"),
    "vector<2x3xf16>": ("dense<[[1., 2., 3.], [4., 5., 6.]]>", "( ( 1, 2, 3 ), ( 4, 5, 6 ) )"),
    "vector<2x2xi1>": ("dense<[[true, false], [false, true]]>", "( ( 1, 0 ), ( 0, 1 ) )"),
    "vector<f32>": ("dense<9.0>", "( 9 )"),
    "vector<2xindex>": ("dense<[8, 9]>", "( 8, 9 )"),
    "complex<f32>": ("[1.0 : f32, 2.0 : f32]", "( 1, 2 )"),
    "complex<f64>": ("[3.0, 4.0]", "( 3, 4 )"),
}
PASSED = "".join(f"{printed}\n" for _, printed in VALUES.values()) + "5\n1\n1.5\n1.5\n2\n1.5\n1.5\n"


def printing(name, type):
    if "complex" not in type:
        return f"vector.print {name} : {type}"
    pair = type.replace("complex<", "vector<2x")
    parts = "".join(f"{name}.{part} = complex.{part} {name} : {type}\n" for part in ("re", "im"))
    parts += f"{name}.pair = vector.from_elements {name}.re, {name}.im : {pair}\n"
    return parts + printing(f"{name}.pair", pair)


def passing_program():
    constants = "\n".join(
        f"%v{n} = {'complex' if 'complex' in type else 'arith'}.constant {value}"
        + ("" if type == "i1" else f" : {type}")
        for n, (type, (value, _)) in enumerate(VALUES.items())
    )
    parameters = ", ".join(f"%v{n} : {type}" for n, type in enumerate(VALUES))
    parameters += ", %wide : i128, %cell : memref<f32>, %any : memref<*xf32>"
    parameters += ", %rows : memref<?x?xf32>, %pointer : !llvm.ptr"
    prints = "\n".join(printing(f"%v{n}", type) for n, type in enumerate(VALUES))
    return f"""module attributes {{gpu.container_module}} {{
      gpu.module @kernels {{
        gpu.func @show({parameters}) kernel {{
          {prints}
          %c64 = arith.constant 64 : i128
          %high = arith.shrui %wide, %c64 : i128
          %low.word = arith.trunci %wide : i128 to i64
          %high.word = arith.trunci %high : i128 to i64
          %c1 = arith.constant 1 : index
          %a = memref.load %cell[] : memref<f32>
          %ranked = memref.cast %any : memref<*xf32> to memref<?x?xf32>
          %b = memref.load %ranked[%c1, %c1] : memref<?x?xf32>
          %rank = memref.rank %any : memref<*xf32>
          %c = memref.load %rows[%c1, %c1] : memref<?x?xf32>
          %d = llvm.load %pointer : !llvm.ptr -> f32
          gpu.printf "%ld\\n%ld\\n%g\\n%g\\n%ld\\n%g\\n%g\\n",
              %low.word, %high.word, %a, %b, %rank, %c, %d
              : i64, i64, f32, f32, index, f32, f32
          gpu.return
        }}
      }}
      func.func @main() {{
        {constants}
        %wide = arith.constant {2**64 + 5} : i128
        %x = arith.constant 1.5 : f32
        %one = arith.constant 1 : index
        %cell = gpu.alloc () : memref<f32>
        %both = gpu.alloc () : memref<2x2xf32>
        %start = gpu.wait async
        %first = gpu.memset async [%start] %cell, %x : memref<f32>, f32
        %second = gpu.memset async [%start] %both, %x : memref<2x2xf32>, f32
        %any = memref.cast %both : memref<2x2xf32> to memref<*xf32>
        %rows = memref.cast %both : memref<2x2xf32> to memref<?x?xf32>
        %address = memref.extract_aligned_pointer_as_index %cell : memref<f32> -> index
        %word = arith.index_cast %address : index to i64
        %pointer = llvm.inttoptr %word : i64 to !llvm.ptr
        %done = gpu.launch_func async [%first, %second, %start] @kernels::@show
            blocks in (%one, %one, %one) threads in (%one, %one, %one) args({parameters})
        gpu.wait [%done, %first]
        return
      }}
    }}"""


def launching(body, above="", launch=""):
    return f"""{above}
        func.func @main() {{
          %one = arith.constant 1 : index
          %two = arith.constant 2 : index
          %m = gpu.alloc () : memref<4xf32>
          gpu.launch {launch} blocks(%a, %b, %c) in (%d = %two, %e = %one, %f = %one)
                     threads(%i, %j, %k) in (%g = %one, %h = %one, %l = %one) {{
            %x = memref.load %m[%i] : memref<4xf32>
            {body}
            gpu.terminator
          }}
          return
        }}"""


KEEP = "\nmemref.store %y, %m[%i] : memref<4xf32>"


def ptx_of(project, source, *flags):
    project.compile(source, *flags, output="out.ptx", targets=("sm_80",))
    return (project / "out.ptx").read_text()


def test_arguments_of_every_type_reach_a_kernel(project):
    assert project.run(passing_program(), targets=("cpu", "sm_80")).stdout == PASSED


def test_each_parameter_in_ptx_is_as_large_as_in_the_pack(project):
    entry = ptx_of(project, passing_program()).partition(".entry show(")[2].partition(")")[0]
    found = re.findall(
        r"\.[buf](\d+) (?:\.ptr \.\w+ (?:\.align \d+ |\d+ ))?\w+(?:\[(\d+)\])?", entry
    )
    sizes = [int(bits) // 8 * int(count or 1) for bits, count in found]
    scalars = [1, 1, 1, 4, 2, 8, 2, 2, 1, 8, 8, 1, 2, 2, 4, 16, 64, 16, 2, 4, 16, 8, 16, 16]
    assert sizes == scalars + [8] * (3 + 2 + 7 + 1)


@pytest.mark.parametrize("profile", ["release", "debug"])
def test_floats_are_ieee_unless_flags_ask_otherwise(project, profile):
    body = "%root = math.sqrt %x FLAGS : f32\n%y = arith.divf %root, %x FLAGS : f32" + KEEP
    exact = ptx_of(project, launching(body.replace("FLAGS", "")), f"--profile={profile}")
    assert "sqrt.rn.f32" in exact and "div.rn.f32" in exact
    assert "approx" not in exact and "ftz" not in exact
    assert "approx" in ptx_of(project, launching(body.replace("FLAGS", "fastmath<fast>")))


@pytest.mark.parametrize(
    ("body", "target", "message"),
    [
        ('%n = gpu.cluster_id x // HERE\ngpu.printf "%ld", %n : index', "sm_80", "needs sm_90 or"),
        ("nvvm.wgmma.fence.aligned // HERE", "sm_90", "needs sm_90a"),
        ("nvvm.cp.async.commit.group // HERE", "sm_75", "needs sm_80 or later"),
        ("rocdl.s.barrier // HERE", "sm_80", "another vendor"),
        ("amdgpu.lds_barrier // HERE", "cpu", "another vendor"),
        (
            "%w = arith.extf %x : f32 to f128 // HERE\n%s = arith.mulf %w, %w : f128\n"
            "%y = arith.truncf %s : f128 to f32" + KEEP,
            "sm_80",
            "works on f128",
        ),
        (
            "%y = gpu.subgroup_reduce add %x cluster(size = 64) : (f32) -> f32 // HERE" + KEEP,
            "sm_80",
            "span 64 lanes",
        ),
    ],
)
def test_an_op_that_the_target_lacks_is_refused_at_its_line(project, body, target, message):
    refusal = project.refusal(launching(body), targets=(target,))
    assert message in refusal and target in refusal


@pytest.mark.parametrize("target", ["cpu", "sm_80"])
@pytest.mark.parametrize("name", ["elsewhere", "__nv_nothing"])
def test_check_finds_an_undefined_device_function(project, target, name):
    call = f"%y = func.call @{name}(%x) : (f32) -> f32"
    project.write("main.mlir", launching(call + KEEP, f"func.func private @{name}(f32) -> f32"))
    project.write("gpubuild.toml", '[project]\nname = "p"\n[executable.p]\nsources = ["main.mlir"]')
    errors = project.gpubuild("check", f"--target={target}", status=1).stderr
    assert re.search(rf"main.mlir:9:\d+: error: .*{name}", errors)


def test_a_kernel_can_declare_and_call_libdevice(project):
    body = """%n = arith.index_cast %d : index to i32
        %real = arith.sitofp %n : i32 to f32
        %y = func.call @__nv_exp10f(%real) : (f32) -> f32
        vector.print %y : f32"""
    source = launching(body, "func.func private @__nv_exp10f(f32) -> f32")
    assert project.run(source, targets=("cpu", "sm_80")).stdout == "100\n100\n"


def test_a_launch_keeps_its_clusters(project):
    body = """%rank = gpu.cluster_block_id x
        %size = gpu.cluster_dim_blocks x
        gpu.printf "%ld %ld %ld %ld\\n", %rank, %size, %cx, %sx : index, index, index, index"""
    clusters = "clusters(%cx, %cy, %cz) in (%sx = %two, %sy = %one, %sz = %one)"
    printed = project.run(launching(body, launch=clusters), targets=("cpu", "sm_90")).stdout
    assert sorted(printed.splitlines()) == ["0 2 0 2", "1 2 0 2"]


LOWERED = """
    module attributes {gpu.container_module} {
      gpu.module @kernels {
        llvm.func @lowered(%x: f32, %odd: i1) attributes {gpu.kernel, nvvm.kernel} {
          %lane = nvvm.read.ptx.sreg.ntid.x : i32
          %root = llvm.intr.sqrt(%x) : (f32) -> f32
          %power = llvm.intr.exp2(%root) : (f32) -> f32
          gpu.printf "%d %g %d\\n", %lane, %power, %odd : i32, f32, i1
          llvm.return
        }
        func.func @plain(%x: f32, %odd: i1) attributes {gpu.kernel} {
          %sum = gpu.subgroup_reduce add %x : (f32) -> f32
          gpu.printf "%g %d\\n", %sum, %odd : f32, i1
          return
        }
      }
      func.func @main() {
        %n = arith.constant 1 : index
        %x = arith.constant 9.0 : f32
        %t = arith.constant true
        gpu.launch_func @kernels::@lowered blocks in (%n, %n, %n) threads in (%n, %n, %n)
            args(%x : f32, %t : i1)
        gpu.launch_func @kernels::@plain blocks in (%n, %n, %n) threads in (%n, %n, %n)
            args(%x : f32, %t : i1)
        return
      }
    }
"""


def test_kernels_may_arrive_as_other_functions(project):
    assert project.run(LOWERED, targets=("cpu", "sm_80")).stdout == "1 8 1\n9 1\n"


def test_the_debug_profile_records_lines_but_not_the_folder(project, tmp_path):
    body = '%y = math.exp %x : f32\n%ok = arith.cmpf ord, %y, %y : f32\ncf.assert %ok, "no"' + KEEP
    source, other = launching(body), Project(tmp_path / "elsewhere")
    other.env["GPUBUILD_CACHE_DIR"] = str(tmp_path / "cache")
    ptx = ptx_of(project, source, "--profile=debug")
    assert re.findall(r'\.file\s+\d+ "(.*)"', ptx) == ["main.mlir"]
    assert re.search(r"\.loc\s+1 8 ", ptx) and ".loc" not in ptx_of(project, source)
    assert ptx == ptx_of(other, source, "--profile=debug")

    project.compile(source, "--profile=debug", targets=("cpu", "sm_80"))
    assert ".debug_line" in project.call(CUOBJDUMP, "-elf", "program").stdout
    table = project.call("readelf", "--debug-dump=decodedline", "program").stdout
    assert "4" in re.findall(r"main.mlir +(\d+)", table)  # the host's line
    assert b"main.mlir:8" in (project / "program").read_bytes()  # for the cpu device's reports
    assert str(tmp_path).encode() not in (project / "program").read_bytes()
