import json

import pytest


def kernel(attributions="", body="", top=""):
    return f"""
        {top}
        func.func @f(%out: memref<4xi8>) {{
          %c1 = arith.constant 1 : index
          %c4 = arith.constant 4 : index
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) // HERE
                     threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {attributions} {{
            {body}
            gpu.terminator
          }}
          return
        }}
    """


def through(name, type):
    """Keeps the buffer, all of it, from being optimized away."""
    return f"""
        %in_{name} = memref.load %out[%tx] : memref<4xi8>
        %at_{name} = arith.index_castui %in_{name} : i8 to index
        memref.store %in_{name}, %{name}[%tx] : {type}
        gpu.barrier
        %x_{name} = memref.load %{name}[%at_{name}] : {type}
        memref.store %x_{name}, %out[%tx] : memref<4xi8>
    """


def test_inspect_shows_every_buffer_of_a_kernel_and_of_its_helpers(project):
    helper = f"""
        memref.global "private" @table : memref<2048xi8, 3>
        func.func private @helper(%out: memref<4xi8>, %tx: index) {{
          %a = memref.get_global @table : memref<2048xi8, 3> {through("a", "memref<2048xi8, 3>")}
          %b = memref.alloc() : memref<512xi8> {through("b", "memref<512xi8>")}
          return
        }}
    """
    body = f"""
        {through("a", "memref<1024xi8, 3>")} {through("b", "memref<256xi8, 5>")}
        %c = memref.alloc() : memref<4096xi8, 3> {through("c", "memref<4096xi8, 3>")}
        func.call @helper(%out, %tx) : (memref<4xi8>, index) -> ()
    """
    attributions = "workgroup(%a : memref<1024xi8, 3>) private(%b : memref<256xi8, 5>)"
    project.write("f.mlir", kernel(attributions, body, helper))
    project.write(
        "gpubuild.toml",
        """
        [project]
        name = "demo"
        targets = ["sm_80", "cpu"]
        [library.f]
        sources = ["f.mlir"]
        """,
    )
    lines = project.gpubuild("inspect", "--message-format=json").stdout.splitlines()
    rows = {row["target"]: row for row in map(json.loads, lines) if "shared" in row}
    assert [(row["shared"], row["private"]) for row in rows.values()] == [(7168, 768)] * 2


@pytest.mark.parametrize(
    ("type", "message"),
    [
        ("memref<49153xi8, 3>", "needs 49,153 bytes of static shared memory; sm_80 allows 49,152"),
        ("memref<600000xi8>", "needs 600,000 bytes of private memory in each thread"),
    ],
)
def test_an_allocation_past_a_limit_is_refused_at_its_kernel(project, type, message):
    source = kernel(body=f"%a = memref.alloc() : {type} {through('a', type)}")
    assert message in project.refusal(source, output="lib.o", targets=["sm_80"])
