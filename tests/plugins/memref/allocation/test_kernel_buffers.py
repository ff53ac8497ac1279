from pathlib import Path

import pytest

SHARED = "#gpu.address_space<workgroup>"


def launching(body, host="", attributions="", top=""):
    return f"""
        {top}
        func.func @f(%n: index, %out: memref<4xf32>) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          {host}
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) \
threads(%tx, %ty, %tz) in (%sx = %n, %sy = %c1, %sz = %c1) {attributions} {{ {body}
            gpu.terminator
          }}
          return
        }}
    """


def reading(type):
    return f"""
        %x = memref.load %m[%tx] : {type}
        memref.store %x, %out[%tx] : memref<4xf32>
    """


@pytest.mark.parametrize("profile", ["release", "debug"])
def test_kernels_allocate_copy_and_view_in_every_space(project, profile):
    program = Path(__file__).with_name("kernel_buffers.mlir")
    done = project.gpubuild("test", program, "--target=sm_80", f"--profile={profile}")
    assert done.stderr.count("warning: each thread calls malloc") == 1
    assert "bound its size with arith.minsi or affine.min" in done.stderr


def test_narrow_integers_take_a_byte_each(project):
    project.gpubuild("test", Path(__file__).with_name("narrow.mlir"), "--target=sm_80")


REFUSALS = {
    "the host has no workgroup memory": launching(
        reading("memref<4xf32, 3>"), host="%m = memref.alloc() : memref<4xf32, 3> // HERE"
    ),
    "the host has no private memory": launching(
        reading("memref<4xf32, 5>"), host="%m = memref.alloca() : memref<4xf32, 5> // HERE"
    ),
    "`memref.load` cannot use it here": launching(
        "",
        top='memref.global "private" @g : memref<4xf32, 3>',
        host="""%m = memref.get_global @g : memref<4xf32, 3>
                %x = memref.load %m[%c0] : memref<4xf32, 3> // HERE
                vector.print %x : f32""",
    ),
    "gpu.alloc cannot allocate workgroup memory": launching(
        reading(f"memref<4xf32, {SHARED}>"),
        host=f"%m = gpu.alloc () : memref<4xf32, {SHARED}> // HERE",
    ),
    "a memory space that gpubuild does not know": launching(
        "\n%m = memref.alloca() : memref<4xf32, 42> // HERE" + reading("memref<4xf32, 42>")
    ),
    "a workgroup attribution cannot be in private memory": launching(
        "// HERE" + reading("memref<4xf32, 5>"), attributions="workgroup(%m : memref<4xf32, 5>)"
    ),
    "cannot have an initial value": launching(
        "%m = memref.get_global @g : memref<4xf32, 3>" + reading("memref<4xf32, 3>"),
        top='memref.global "private" @g : memref<4xf32, 3> = dense<1.0> // HERE',
    ),
    "private memory cannot be cast to workgroup memory": launching(
        """%own = memref.alloca() : memref<4xf32, 5>
           %m = memref.memory_space_cast %own : memref<4xf32, 5> to memref<4xf32, 3> // HERE
           memref.copy %out, %m : memref<4xf32> to memref<4xf32, 3>"""
    ),
    "workgroup buffer has no known bound": launching(
        "\n%m = memref.alloc(%n) : memref<?xf32, 3> // HERE" + reading("memref<?xf32, 3>")
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_memory_that_cannot_be_where_it_is_put_is_refused_at_its_line(project, message):
    assert message in project.refusal(REFUSALS[message], output="lib.o")
