"""What the shared lowering is tested with, on vulkan; and what SPIR-V cannot do."""

import numpy as np
import pytest

from plugins.lower import test_expansion
from plugins.lower.arithmetic import test_math_functions
from plugins.lower.subgroups import test_collectives
from support.sheets import Sheet
from support.vulkan import launch, validate


def test_vectors_match_numpy(vulkan):
    vulkan.check(test_expansion.vectors())


def test_views_and_loops_match_numpy(vulkan):
    vulkan.check(test_expansion.views_and_loops(), without=["recursion"])


def test_atomics_match_numpy(vulkan):
    vulkan.check(test_expansion.atomics(), targets=["vulkan"])


def test_each_thread_gets_its_own_old_value_from_a_loop_of_swaps(vulkan):
    body = """%one = arith.constant 1.0 : f32
      %old = memref.atomic_rmw addf %one, %total[] : (f32, memref<f32>) -> f32
      gpu.printf "%g\\n", %old : f32"""
    before = """%total = memref.alloc() : memref<f32>
      %zero = arith.constant 0.0 : f32
      memref.store %zero, %total[] : memref<f32>"""
    printed = vulkan.run(launch(body, threads=20, blocks=3, before=before)).stdout
    assert sorted(map(int, printed.split())) == list(range(60))


def test_opencl_has_atomics_of_up_to_32_bits(project):
    sheet = test_expansion.atomics()
    project.write("main.mlir", sheet.source)
    assert (
        "atomic update of 64 bits"
        in project.gpubuild(
            "compile", "main.mlir", "-o", "all.spv", "--target=opencl", status=1
        ).stderr
    )
    sheet.cases = [case for case in sheet.cases if case.type in ("i8", "i32", "f32")]
    project.write("main.mlir", sheet.source)
    validate(project, targets=["opencl"])


def test_reductions_cover_a_block_that_ends_within_a_subgroup(vulkan):
    sheet = test_collectives.reductions((5, 3, 5), known=False)
    sheet.cases = [case for case in sheet.cases if case.name.endswith((" add", "region", "4 2"))]
    vulkan.check(sheet)


def test_lanes_may_part_within_one_subgroup_of_the_device(vulkan):
    sheet = test_collectives.reductions((7, 1, 1), known=True)
    vulkan.check(sheet, without=["all_reduce", "clusters"], targets=["vulkan"])


def test_one_file_holds_one_kind_of_spirv(project):
    done = project.compile(launch(""), output="k.spv", targets=["vulkan", "opencl"], status=2)
    assert "a .spv file is for one target" in done.stderr


def test_integers_match_numpy(vulkan):
    vulkan.check(test_math_functions.integers(), without=["i128"])


def test_a_division_by_a_constant_zero_is_infinite(vulkan):
    numbers = np.array([1.5, -2.0, 0.0, np.inf], np.float32)
    sheet = Sheet((len(numbers), 1, 1))
    for zero in (0.0, -0.0):
        code = sheet.value("a", numbers, "f32")
        code += f"%zero = arith.constant {zero} : f32\n %r = arith.divf %a, %zero : f32"
        with np.errstate(all="ignore"):
            sheet.add(f"by {zero}", code, "f32", numbers / np.float32(zero))
    vulkan.check(sheet)


def test_extended_products_of_64_bits_are_exact(vulkan):
    numbers = [0, -1, 2**32 - 1, 2**63 - 1, -(2**63), 0x123456789ABCDEF, -0x7EDCBA9876543211]
    pairs = [(a, b) for a in numbers for b in numbers]
    sheet = Sheet((len(pairs), 1, 1))
    for op, type in (("mului", "i64"), ("mulsi", "i64"), ("mului", "index")):
        products = [a * b if op == "mulsi" else (a % 2**64) * (b % 2**64) for a, b in pairs]
        words = [[(p >> at) % 2**32 for at in (0, 32, 64, 96)] for p in products]
        code = "".join(map(sheet.value, "ab", zip(*pairs, strict=True), [type] * 2))
        cast = "index_cast" if type == "index" else "bitcast"
        code += f"""%low, %high = arith.{op}_extended %a, %b : {type}
          %pair = vector.from_elements %low, %high : vector<2x{type}>
          %whole = arith.{cast} %pair : vector<2x{type}> to vector<2xi64>
          %r = vector.bitcast %whole : vector<2xi64> to vector<4xi32>"""
        sheet.add(f"{op} {type}", code, "vector<4xi32>", np.array(words).astype(np.int32))
    vulkan.check(sheet)


def test_half_floats_match_numpy(vulkan):
    vulkan.check(
        test_math_functions.floats("f16", "bf16"), without=["math.a", "math.log", "math.e"]
    )


def test_values_move_between_lanes_of_different_subgroups_of_the_device(vulkan):
    vulkan.check(test_collectives.shuffles(), without=["i128"])


def test_every_kind_of_half_is_converted_exactly(vulkan):
    sheet = Sheet((256, 1, 1))
    halves = np.r_[np.arange(0, 65536, 263), 1, 0x3FF, 0x400, 0x7BFF, 0x7C00, 0x8000]
    exact = halves.astype(np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        ties = (exact.astype(float) + np.nextafter(exact, np.float16(np.inf))) / 2
        for name, x in {"exact": exact, "ties": ties, "past": ties * (1 + 2**-40)}.items():
            code = f"{sheet.value('x', x.astype(float), 'f64')} %r = arith.truncf %x : f64 to f16"
            sheet.add(name, code, "f16", x.astype(np.float16))
    vulkan.check(sheet, targets=())


def test_a_pointer_may_lead_to_any_kind_of_memory(vulkan, project):
    body = """
      %i = arith.index_cast %tx : index to i32
      %own = memref.alloca() : memref<3xi32>
      %bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
      %c4 = arith.constant 4 : index
      %words = memref.view %bytes[%c4][] : memref<?xi8, #gpu.address_space<workgroup>>
          to memref<3xi32, #gpu.address_space<workgroup>>
      %shared = memref.memory_space_cast %words : memref<3xi32, #gpu.address_space<workgroup>>
          to memref<3xi32>
      %first = arith.cmpi eq, %tx, %c0 : index
      %second = arith.cmpi eq, %tx, %c1 : index
      %other = arith.select %second, %shared, %data : memref<3xi32>
      %chosen = arith.select %first, %own, %other : memref<3xi32>
      %big = arith.constant 770 : i32
      %value = arith.addi %i, %big : i32
      memref.store %value, %chosen[%tx] : memref<3xi32>
      gpu.barrier
      scf.if %first {
        %c2 = arith.constant 2 : index
        %c9 = arith.constant 9 : index
        %a = memref.load %own[%c0] : memref<3xi32>
        %b = memref.load %bytes[%c9] : memref<?xi8, #gpu.address_space<workgroup>>
        %c = memref.load %data[%c2] : memref<3xi32>
        gpu.printf "%d %d %d\\n", %a, %b, %c : i32, i8, i32
      }"""
    before = "%data = memref.alloc() : memref<3xi32>\n%size = arith.constant 16 : i32"
    source = launch(body, threads=3, before=before, more="dynamic_shared_memory_size %size")
    assert vulkan.run(source).stdout == "770 3 772\n"
    validate(project, targets=["vulkan"])


SIZED = "%n = memref.load %data[] : memref<index>\n"
LACKING = {
    "a value of type i128": """
        %wide = arith.index_cast %n : index to i128 // HERE
        %square = arith.muli %wide, %wide : i128
        %third = arith.divui %square, %wide : i128
        %r = arith.index_cast %third : i128 to index""",
    "a stack buffer whose size has no known bound": """
        %own = memref.alloca(%n) : memref<?xindex> // HERE
        memref.store %n, %own[%tx] : memref<?xindex>
        %r = memref.load %own[%bx] : memref<?xindex>""",
    "a call of the undefined function outside": """
        %r = func.call @outside(%n) : (index) -> index // HERE""",
    "`nvvm.read.ptx.sreg.clock`": """
        %time = nvvm.read.ptx.sreg.clock : i32 // HERE
        %r = arith.index_cast %time : i32 to index""",
    "`%s` in a format": """
        gpu.printf "100%% %-8s", %n : index // HERE
        %r = arith.addi %n, %n : index""",
}


@pytest.mark.parametrize(
    ("what", "target"), [*zip(LACKING, ["vulkan", "opencl"] * 3, strict=False)]
)
def test_what_the_target_lacks_is_refused_at_its_line(project, what, target):
    source = launch(
        f"{SIZED}{LACKING[what]}\nmemref.store %r, %data[] : memref<index>",
        threads=2,
        before="%data = memref.alloc() : memref<index>",
        symbols="func.func private @outside(index) -> index",
    )
    message = project.refusal(source, output="kernels.spv", targets=[target])
    assert message == f"{what} cannot be lowered in a kernel for {target}"
